//! Following a line through its structure, with the values that its text gives.

mod builtins;
mod expand;
mod lists;
mod loops;
mod names;
mod parameter;
mod simple;
mod state;
mod structure;
mod variables;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

pub(crate) use state::{ARGUMENTS, State};

use crate::bash::{MAX_NESTING, Script, TOO_DEEP, needs_large_stack};
use crate::programs::Call;
use crate::word::{Origin, UNKNOWN};
use crate::{Analysis, Command, Consequence, Context, Fault, Impact, PathUse, Word};

/// Each command and word that is followed is a step, once for each branch and each turn of a loop.
const MAX_STEPS: usize = 50_000;
/// Text that is parsed or expanded costs a step for this many bytes.
const BYTES_A_STEP: usize = 64;
/// A longer pipeline does not tell two commands apart.
const SHORT_PIPELINE: usize = 1024;
const SHALLOW_NESTING: usize = 16;
const LARGE_STACK: usize = 256 << 20;

/// What a bash line would do.
pub fn analyze_line(line: &str, context: &Context) -> Analysis {
    let analyze = |has_large_stack| {
        let mut walker = Walker::new(context, true);
        walker.has_large_stack = has_large_stack;
        if line.contains(UNKNOWN) {
            walker.fail(Fault::Syntax("it holds a NUL character".into()));
        } else {
            walker.code(&line.into(), State::start(context), &Word::anything());
        }
        (!walker.lacks_stack).then_some(walker.analysis)
    };
    // Untouched stack costs no memory, but a thread costs a hook too much time to start one for every line.
    let on_large_stack = || {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(LARGE_STACK)
                .spawn_scoped(scope, || analyze(true));
            thread.ok()?.join().ok()?
        })
    };
    analyze(false)
        .or_else(on_large_stack)
        .unwrap_or(Analysis { commands: Vec::new(), fault: Some(TOO_DEEP) })
}

/// What one process would do, given these exact arguments. The programs that it starts in turn are
/// left out, since each has an argv of its own.
pub fn analyze_argv(argv: &[String], context: &Context) -> Analysis {
    let mut walker = Walker::new(context, false);
    let words: Vec<Word> = argv.iter().map(|word| word.as_str().into()).collect();
    let mut state = State::default();
    state.cwd = context.cwd.to_string_lossy().as_ref().into();
    let source = argv.join(" ");
    walker.run(Call::new(words, &source, &Word::anything()), &state);
    walker.analysis
}

type Identity = (Vec<Word>, Vec<PathUse>, Vec<Consequence>, Vec<String>, Option<String>, Arc<str>);

pub(crate) struct Walker<'a> {
    pub context: &'a Context<'a>,
    pub home: Arc<str>,
    /// Whether to follow wrappers and shells into the programs that they start.
    pub follows_processes: bool,
    /// Whether commands now run in a container or on another machine, where paths mean other files.
    pub elsewhere: bool,
    /// What the line itself has written to files, by absolute path.
    pub written: HashMap<String, Word>,
    pub pipeline: Arc<str>,
    /// Whether `${name:-default}` now takes its default where the name's value is not known.
    takes_defaults: bool,
    met_default: bool,
    has_large_stack: bool,
    /// Whether the walk was given up, to be started again on a large stack.
    lacks_stack: bool,
    depth: usize,
    steps: usize,
    seen: HashSet<Identity>,
    analysis: Analysis,
}

impl<'a> Walker<'a> {
    fn new(context: &'a Context<'a>, follows_processes: bool) -> Self {
        Self {
            context,
            home: context.home.to_string_lossy().into(),
            follows_processes,
            elsewhere: false,
            written: HashMap::new(),
            pipeline: Arc::default(),
            takes_defaults: false,
            met_default: false,
            has_large_stack: false,
            lacks_stack: false,
            depth: 0,
            steps: 0,
            seen: HashSet::new(),
            analysis: Analysis::default(),
        }
    }

    /// Follows bash source in a shell with this state, and returns the states that it can end in.
    pub fn code(&mut self, code: &Word, state: State, input: &Word) -> Vec<State> {
        if code.known().is_none() && code.origin > Origin::Names {
            self.unknown_code(code);
        }
        self.require_stack(needs_large_stack(&code.text));
        if !self.spend(code.text.len())
            || code.text.trim().trim_matches(UNKNOWN).is_empty() && code.origin > Origin::Names
        {
            return vec![state];
        }
        match Script::parse(&code.matched().text) {
            Ok(script) => self.script(&Rc::new(script), state, input),
            Err(fault) => {
                self.fail(fault);
                vec![state]
            }
        }
    }

    /// Records the commands of code that the text does not give.
    pub fn unknown_code(&mut self, code: &Word) {
        let mut command = Command { source: self.pipeline.to_string(), ..Command::default() };
        mark_unknown_code(&mut command, code);
        self.record(command);
    }

    /// Follows bash source in a subshell, and returns what it prints.
    pub fn capture(&mut self, code: &Word, mut state: State, input: &Word) -> Word {
        state.output = Some(Word::default());
        let ends = self.code(code, state, input);
        state::merge_all(ends).and_then(|state| state.output).unwrap_or_else(Word::anything)
    }

    /// Goes one level deeper, unless a limit is reached.
    pub fn nested<T>(&mut self, follow: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.require_stack(self.depth >= SHALLOW_NESTING);
        if self.depth >= MAX_NESTING {
            self.fail(TOO_DEEP);
            self.steps = MAX_STEPS;
        }
        if !self.spend(0) {
            return None;
        }
        self.depth += 1;
        let result = follow(self);
        self.depth -= 1;
        Some(result)
    }

    fn require_stack(&mut self, is_needed: bool) {
        if is_needed && !self.has_large_stack && self.follows_processes {
            (self.lacks_stack, self.steps) = (true, MAX_STEPS);
        }
    }

    /// Counts work on this much text, and says whether to go on.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.steps += 1 + bytes / BYTES_A_STEP;
        if self.steps > MAX_STEPS {
            self.fail(Fault::Limit { limit: MAX_STEPS, of: "steps to follow" });
        }
        self.steps <= MAX_STEPS
    }

    pub fn fail(&mut self, fault: Fault) {
        self.analysis.fault.get_or_insert(fault);
    }

    pub fn record(&mut self, mut command: Command) {
        command.spelling.pipeline = self.pipeline.clone();
        command.spelling.home = self.home.clone();
        let is_new = !self.follows_processes
            || self.seen.insert((
                command.words.clone(),
                command.paths.clone(),
                command.effects.clone(),
                command.spelling.oddities.clone(),
                command.unknown.clone(),
                if self.pipeline.len() <= SHORT_PIPELINE {
                    self.pipeline.clone()
                } else {
                    Arc::default()
                },
            ));
        if is_new {
            self.analysis.commands.push(command);
        }
    }
}

/// Notes that a command runs code which the text does not give.
pub(crate) fn mark_unknown_code(command: &mut Command, code: &Word) {
    if code.origin == Origin::Download {
        command.cause(Impact::Install, "runs code that it has just downloaded");
    }
    command.unknown = Some("it runs code that the line does not give".into());
}

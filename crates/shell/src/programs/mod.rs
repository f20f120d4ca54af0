//! Judging one command by the catalog, and following it into the commands that it starts.

mod files;
mod finders;
mod git;
mod inline;
mod interpreters;
mod printing;
mod removal;
mod runners;
mod sql;
mod steps;
mod tasks;

use std::sync::Arc;

pub(crate) use printing::format;
pub(crate) use tasks::judge_script_name;

use crate::catalog::{self, Arguments, Program, Role, Rule};
use crate::walk::{ARGUMENTS, State, Walker};
use crate::word::{Origin, UNKNOWN};
use crate::{Access, Command, Impact, Match, PathUse, Word, wildcard};

/// A program in one of these is the one that its name says.
const SYSTEM_FOLDERS: &str =
    "/bin|/sbin|/usr/bin|/usr/sbin|/usr/local/bin|/usr/local/sbin|/opt/homebrew/bin";

/// A command that is about to be judged.
pub(crate) struct Call<'a> {
    pub words: Vec<Word>,
    pub source: &'a str,
    /// What its standard input holds.
    pub input: &'a Word,
    pub assignments: Vec<Word>,
    pub redirects: Vec<PathUse>,
    pub runner: Option<Arc<Command>>,
}

impl<'a> Call<'a> {
    pub fn new(words: Vec<Word>, source: &'a str, input: &'a Word) -> Self {
        Self { words, source, input, assignments: Vec::new(), redirects: Vec::new(), runner: None }
    }
}

/// A command while its rule's steps are applied.
struct Job<'a> {
    command: Command,
    arguments: &'a Arguments,
    /// The operands that the rule has not named.
    rest: &'a [Word],
    rule: &'a Rule,
    input: &'a Word,
    /// With the folder that the program works in.
    state: State,
    printed: Word,
}

impl Walker<'_> {
    /// Judges a program and all that it starts, and returns what it prints.
    pub(crate) fn run(&mut self, call: Call, state: &State) -> Word {
        let mut command = self.describe(&call, state);
        let mut printed = Word::unknown(call.input.origin.max(Origin::Anything));
        let Some(first) = call.words.first() else { return Word::default() };
        if first.text.contains('/')
            && self.was_written(first, state)
            && let Some(code) = self.script_code(first, state, call.input)
        {
            printed = self.script_with(&code, Some(&call.words[1..]), state, call.input);
        }
        let is_built_here = first
            .text
            .rsplit('/')
            .skip(1)
            .take(3)
            .any(|folder| wildcard::matches_any("target|build|dist|out", folder));
        match command.program.as_deref().and_then(catalog::find).filter(|_| {
            !is_built_here
                || ["/bin/", "node_modules/"].iter().any(|part| first.text.contains(part))
        }) {
            Some(program) => {
                return self.run_catalogued(command, program, call.input, state, printed);
            }
            None if command.program.is_some() => self.run_uncatalogued(&mut command, state),
            None => {}
        }
        self.conclude(command);
        printed
    }

    fn run_catalogued(
        &mut self,
        mut command: Command,
        program: &Program,
        input: &Word,
        state: &State,
        printed: Word,
    ) -> Word {
        let mut arguments = command.spelling.arguments.clone();
        let mut rules = program.rules.iter().map(|rule| (rule, rule.fits(&arguments)));
        let mut may_be_restricted = false;
        let found = rules.find(|(rule, fit)| {
            may_be_restricted |= *fit == Match::Maybe && rule.impact > Impact::Local;
            *fit == Match::Yes
        });
        let Some((rule, _)) = found else { return printed };
        if may_be_restricted {
            command.unknown = Some("the line does not give its subcommand".into());
        }
        if let Some(&end) = rule.inner_start().and_then(|start| arguments.positions.get(start)) {
            arguments.options.retain(|flag| flag.at < end);
        }
        command.catalogued = true;
        if !is_installed(&command.words[0]) {
            command.cause_usual(Impact::Local);
            let file = command.words[0].clone();
            if arguments.operands.is_empty() && arguments.options.is_empty() {
                judge_script_name(&mut command, &file, &[]);
            }
        }
        command.needs_host = program.needs_host && !self.elsewhere;
        if asks_for_help(&arguments)
            && (rule.inner_start().is_none() || arguments.operands.len() <= rule.named())
        {
            command.cause_usual(Impact::Read);
            self.conclude(command);
            return printed;
        }
        command.cause(rule.impact, rule.reason);
        command
            .spelling
            .oddities
            .extend(arguments.with_role(Role::Swaps).map(|flag| flag.name.clone()));

        let rest = arguments.operands_from(rule.named());
        let mut job = Job {
            command,
            arguments: &arguments,
            rest,
            rule,
            input,
            state: state.clone(),
            printed,
        };
        self.apply_steps(&mut job);
        self.conclude(job.command);
        job.printed
    }

    /// Any word may be a file that it reads. Its name and its subcommand may say what it is for.
    fn run_uncatalogued(&mut self, command: &mut Command, state: &State) {
        let words = command.words.clone();
        judge_script_name(command, &words[0], &words[1..]);
        if self.follows_processes {
            tasks::judge_subcommands(command, &words[1..]);
            self.may_read(command, &words[1..], state);
        }
    }

    fn may_read(&self, command: &mut Command, words: &[Word], state: &State) {
        let is_file = |word: &&Word| {
            !word.text.starts_with('-') && !word.text.contains([' ', '\n', ':', '=', UNKNOWN])
        };
        command.paths.extend(
            words
                .iter()
                .filter(is_file)
                .filter_map(|word| self.path_use(word, Access::Read, false, state)),
        );
    }

    /// What can be said of a command without the catalog's rules.
    pub(crate) fn describe(&self, call: &Call, state: &State) -> Command {
        let mut command = Command {
            source: call.source.into(),
            words: call.words.clone(),
            paths: call.redirects.clone(),
            ..Command::default()
        };
        command.spelling.assignments.clone_from(&call.assignments);
        command.spelling.runner.clone_from(&call.runner);
        command.spelling.oddities.extend(state.oddities.iter().cloned());
        let Some(first) = call.words.first() else { return command };
        let name = first.base_name();
        if name.contains(UNKNOWN) || (first.glob && name.contains(['*', '?', ']'])) {
            command.unknown = Some("the line does not give the program's name".into());
            if first.origin == Origin::Download {
                crate::walk::mark_unknown_code(&mut command, first);
            }
            return command;
        }
        // The exec gate is given full paths for the most ordinary programs.
        if !is_installed(first) && self.follows_processes {
            command.spelling.oddities.push(first.text.clone());
        }
        command.spelling.arguments = Arguments::parse(name, &call.words);
        command.program = Some(name.into());
        command
    }

    pub(crate) fn conclude(&mut self, mut command: Command) {
        let is_socket =
            |used: &PathUse| used.path.starts_with("/dev/tcp") || used.path.starts_with("/dev/udp");
        // Only a shell takes these paths for sockets.
        if self.follows_processes && command.paths.iter().any(is_socket) {
            command.cause(Impact::Remote, "opens a raw network connection");
        }
        command
            .paths
            .retain(|used| !is_socket(used) && (!self.elsewhere || used.access == Access::Read));
        command.plain = command.spelling.oddities.is_empty();
        self.context.catalog.apply_entries(&mut command);
        command.transparent &= !command.is_restricted();
        self.record(command);
    }

    /// Follows code in a new shell, and returns what it prints. `None` stands for any arguments.
    fn script_with(
        &mut self,
        code: &Word,
        arguments: Option<&[Word]>,
        state: &State,
        input: &Word,
    ) -> Word {
        let mut child = state.child();
        if let Some(arguments) = arguments {
            child.set(ARGUMENTS, arguments.to_vec());
        }
        self.nested(|walker| walker.capture(code, child, input)).unwrap_or_default()
    }
}

pub(crate) fn is_installed(program: &Word) -> bool {
    program
        .text
        .rsplit_once('/')
        .is_none_or(|(folder, _)| wildcard::matches_any(SYSTEM_FOLDERS, folder))
}

/// Among other options, `--help` may be one's value.
fn asks_for_help(arguments: &Arguments) -> bool {
    match &arguments.options[..] {
        [only] if only.value.is_none() => {
            ["--help", "-help"].contains(&only.name.as_str())
                || (arguments.operands.is_empty()
                    && ["--version", "-version"].contains(&only.name.as_str()))
        }
        _ => false,
    }
}

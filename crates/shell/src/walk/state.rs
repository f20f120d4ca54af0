//! What the text tells of a shell at one point, on one branch.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rable::Node;

use crate::bash::Script;
use crate::word::{Origin, UNKNOWN};
use crate::{Context, Word};

/// Past this many, branches are merged, and what differs between them is no longer known.
const MAX_BRANCHES: usize = 8;
/// A longer value is taken as unknown, so that doubling one in a loop stays cheap.
const MAX_VALUE: usize = crate::bash::MAX_BYTES;
pub const USUAL_SEPARATORS: &str = " \t\n";
/// The name under which the positional parameters are kept.
pub const ARGUMENTS: &str = "@";

#[derive(Debug)]
pub struct Function {
    pub script: Rc<Script>,
    pub body: Node,
}

#[derive(Debug, Clone)]
pub struct Definition(pub Rc<Function>);

impl PartialEq for Definition {
    fn eq(&self, other: &Self) -> bool {
        self.0.script.source(&self.0.body) == other.0.script.source(&other.0.body)
    }
}

impl Eq for Definition {}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct State {
    pub cwd: Word,
    /// The folders that `popd` returns to.
    pub pushed: Vec<Word>,
    /// A scalar is an array of one. A name that is absent may have any value.
    variables: Rc<BTreeMap<String, Rc<[Word]>>>,
    pub exported: Rc<BTreeSet<String>>,
    /// The names that `local` has declared in the running function.
    pub locals: Vec<String>,
    pub functions: Rc<BTreeMap<String, Vec<Definition>>>,
    pub aliases: Rc<BTreeMap<String, Word>>,
    /// Whether an attribute, such as `declare -n`, makes assignments mean something else.
    pub blind: bool,
    /// Settings that change what later programs do, such as `PATH=.`.
    pub oddities: Rc<BTreeSet<String>>,
    /// What has been printed, where a substitution or a pipe takes it.
    pub output: Option<Word>,
}

impl State {
    pub fn start(context: &Context) -> Self {
        let mut state =
            Self { cwd: context.cwd.to_string_lossy().as_ref().into(), ..Self::default() };
        let home = context.home.to_string_lossy();
        let usual = [
            ("HOME", home.to_string()),
            ("TMPDIR", "/tmp".into()),
            ("XDG_CACHE_HOME", format!("{home}/.cache")),
            ("XDG_CONFIG_HOME", format!("{home}/.config")),
            ("XDG_DATA_HOME", format!("{home}/.local/share")),
            ("XDG_STATE_HOME", format!("{home}/.local/state")),
            ("CARGO_HOME", format!("{home}/.cargo")),
            ("SHELL", "/bin/bash".into()),
        ];
        for (name, value) in usual {
            state.export(name, value.as_str().into());
        }
        state.reset_separators();
        state
    }

    /// A variable's elements, if the text gives them.
    pub fn get(&self, name: &str) -> Option<Vec<Word>> {
        match self.variables.get(name) {
            _ if self.blind => None,
            Some(value) => Some(value.to_vec()),
            None if name == "PWD" => Some(vec![self.cwd.clone()]),
            None if is_number(name) => Some(vec![Word::unknown(Origin::Names)]),
            None => None,
        }
    }

    pub fn scalar(&self, name: &str) -> Word {
        self.get(name)
            .map_or_else(Word::anything, |value| value.into_iter().next().unwrap_or_default())
    }

    pub fn set(&mut self, name: &str, value: Vec<Word>) {
        if value.iter().map(|word| word.text.len() + 1).sum::<usize>() > MAX_VALUE {
            return self.forget(name);
        }
        Rc::make_mut(&mut self.variables).insert(name.into(), value.into());
    }

    pub fn export(&mut self, name: &str, value: Word) {
        self.set(name, vec![value]);
        Rc::make_mut(&mut self.exported).insert(name.into());
    }

    pub fn forget(&mut self, name: &str) {
        Rc::make_mut(&mut self.variables).remove(name);
    }

    /// Gives a variable the value that it has in an earlier state.
    pub fn restore(&mut self, name: &str, earlier: &Self) {
        match earlier.get(name) {
            Some(value) => self.set(name, value),
            None => self.forget(name),
        }
    }

    /// What a new shell that this one starts would know.
    pub fn child(&self) -> Self {
        let mut child =
            Self { pushed: Vec::new(), locals: Vec::new(), aliases: Rc::default(), ..self.clone() };
        Rc::make_mut(&mut child.variables).retain(|name, _| self.exported.contains(name));
        child.reset_separators();
        child
    }

    /// A shell takes no `IFS` from its environment.
    fn reset_separators(&mut self) {
        self.set("IFS", vec![USUAL_SEPARATORS.into()]);
    }

    pub fn print(&mut self, text: &Word) {
        match &mut self.output {
            Some(output) if output.text.len() > MAX_VALUE => *output = Word::anything(),
            Some(output) => output.push(text),
            None => {}
        }
    }

    /// Keeps only what holds in `other` too.
    pub fn merge(&mut self, other: &Self) {
        if self.cwd != other.cwd {
            self.cwd = common_folder(&self.cwd, &other.cwd);
        }
        if self.pushed != other.pushed {
            self.pushed.clear();
        }
        Rc::make_mut(&mut self.variables).retain(|name, value| {
            match (&**value, other.variables.get(name)) {
                (_, Some(theirs)) if value == theirs => true,
                ([ours], Some(theirs)) if theirs.len() == 1 => {
                    *value = [either(ours, &theirs[0])].into();
                    true
                }
                _ => false,
            }
        });
        Rc::make_mut(&mut self.exported).retain(|name| other.exported.contains(name));
        Rc::make_mut(&mut self.oddities).extend(other.oddities.iter().cloned());
        Rc::make_mut(&mut self.aliases)
            .extend(other.aliases.iter().map(|(name, code)| (name.clone(), code.clone())));
        for (name, theirs) in other.functions.iter() {
            let ours = Rc::make_mut(&mut self.functions).entry(name.clone()).or_default();
            let new: Vec<_> =
                theirs.iter().filter(|definition| !ours.contains(definition)).cloned().collect();
            ours.extend(new);
        }
        self.blind |= other.blind;
        if let (Some(ours), Some(theirs)) = (&mut self.output, &other.output)
            && ours != theirs
        {
            *ours = Word::unknown(ours.origin.max(theirs.origin).max(Origin::Anything));
        }
    }
}

/// Adds states to a set of branches.
pub fn add_branches(branches: &mut Vec<State>, more: impl IntoIterator<Item = State>) {
    for state in more {
        if !branches.contains(&state) {
            branches.push(state);
        }
    }
    if branches.len() > MAX_BRANCHES {
        *branches = merge_all(std::mem::take(branches)).into_iter().collect();
    }
}

pub fn merge_all(states: Vec<State>) -> Option<State> {
    states.into_iter().reduce(|mut merged, state| {
        merged.merge(&state);
        merged
    })
}

/// A value that stands for both. Two numbers or file names are still no options.
fn either(left: &Word, right: &Word) -> Word {
    let is_name = |word: &Word| {
        !word.text.starts_with('-') && !word.text.contains([' ', ';', '\n', '$', '`'])
    };
    let least = if is_name(left) && is_name(right) { Origin::Names } else { Origin::Anything };
    Word::unknown(left.origin.max(right.origin).max(least))
}

fn common_folder(left: &Word, right: &Word) -> Word {
    let pairs = left.text.split('/').zip(right.text.split('/'));
    let shared = pairs.take_while(|(ours, theirs)| ours == theirs && !ours.contains(UNKNOWN));
    let mut folder: String = shared.flat_map(|(name, _)| [name, "/"]).collect();
    folder.push(UNKNOWN);
    folder.as_str().into()
}

/// Whether bash or the system gives this name a value that is one harmless word.
fn is_number(name: &str) -> bool {
    let names = "#|?|$|!|RANDOM|SRANDOM|SECONDS|LINENO|BASHPID|PPID|UID|EUID|EPOCHSECONDS|USER|HOSTNAME|PIPESTATUS";
    names.split('|').any(|known| known == name)
}

//! One line of an entry: an effect, the arguments that it holds for, and what else the command then does.

use super::Arguments;
use crate::word::Origin;
use crate::{Impact, Match, Word, wildcard};

/// What `@verb` makes of the operands that a rule has not named. `catalog/README.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    List,
    Read,
    Write,
    Unlink,
    Remove,
    Copy,
    Move,
    Tree,
    Here,
    Run,
    Start,
    Dashes,
    Tool,
    Fetch,
    Again,
    Line,
    Lines,
    Input,
    Away,
    Task,
    Shell,
    Interpret,
    Script,
    Code,
    Sql,
    Awk,
    Sed,
    Find,
    Xargs,
    Parallel,
    Git,
    Revisions,
    Archive,
    Names,
    Filter,
    Download,
    Setup,
    Print,
}

impl Verb {
    /// Whether it only notes files, output or other processes, and so adds no effect to its own process.
    pub(super) fn is_passive(self) -> bool {
        use Verb::*;
        matches!(self, List | Read | Write | Unlink | Copy | Tree | Here | Archive)
            || matches!(self, Names | Filter | Print | Setup | Run | Line | Dashes)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub verb: Verb,
    /// Which of the operands: `1`, `1..`, `last`, `others` or `none`. By default all.
    pub range: &'static str,
}

#[derive(Debug)]
pub struct Rule {
    pub impact: Impact,
    pub reason: &'static str,
    pub(super) conditions: Vec<&'static str>,
    pub steps: Vec<Step>,
}

const LOOPBACK: &str = "localhost|*.localhost|127.0.0.1|0.0.0.0|[|";

impl Rule {
    pub(super) fn parse(effect: &str, rest: &'static str) -> Option<Self> {
        let impact: Impact = effect.parse().ok()?;
        let (rest, reason) = rest.split_once("# ").unwrap_or((rest, impact.usual_reason()));
        let mut rule = Self { impact, reason, conditions: Vec::new(), steps: Vec::new() };
        for token in rest.split_ascii_whitespace() {
            match token.strip_prefix('@').map(|step| step.split_once(':').unwrap_or((step, ""))) {
                Some((verb, range)) => rule.steps.push(Step { verb: verb.parse().ok()?, range }),
                None => rule.conditions.push(token),
            }
        }
        Some(rule)
    }

    fn positional(&self) -> impl Iterator<Item = &'static str> {
        self.conditions
            .iter()
            .copied()
            .filter(|token| !token.starts_with(['-', '!', '~', '%', '$']))
    }

    /// How many operands it names.
    pub fn named(&self) -> usize {
        self.positional().count()
    }

    pub(super) fn starts_with(&self, subcommand: &str) -> bool {
        subcommand.starts_with(char::is_alphabetic)
            && self
                .positional()
                .next()
                .is_some_and(|first| first.split('|').any(|known| known == subcommand))
    }

    pub fn step(&self, verb: Verb) -> Option<Step> {
        self.steps.iter().copied().find(|step| step.verb == verb)
    }

    /// The operand at which another command starts, whose options are not this program's.
    pub fn inner_start(&self) -> Option<usize> {
        if self.step(Verb::Start).is_some() {
            return Some(0);
        }
        let starts =
            |step: &&Step| matches!(step.verb, Verb::Run | Verb::Fetch | Verb::Again | Verb::Line);
        self.steps.iter().find(starts).map(|step| self.named() + step.range.parse().unwrap_or(0))
    }

    pub fn fits(&self, arguments: &Arguments) -> Match {
        let mut fit = Match::Yes;
        for (index, token) in self.positional().enumerate() {
            fit = fit.min(
                arguments
                    .operands
                    .get(index)
                    .map_or(Match::No, |operand| operand_fits(operand, token)),
            );
            if fit == Match::No {
                return fit;
            }
        }
        let end = self.inner_start().and_then(|start| arguments.positions.get(start).copied());
        let rest = arguments.operands_from(self.named());
        let holds = |token: &&str| match token.strip_prefix('!') {
            Some(token) => !condition(token, arguments, rest, end).unwrap_or(false),
            None => condition(token, arguments, rest, end).unwrap_or(true),
        };
        if self.conditions.iter().all(holds) { fit } else { Match::No }
    }
}

/// An unknown word may be any subcommand, but is not suspected of being a certain file or branch.
fn operand_fits(operand: &Word, token: &str) -> Match {
    let is_open =
        token.starts_with(char::is_alphabetic) && (operand.origin > Origin::Names || operand.glob);
    match token.split('|').map(|pattern| operand.fits(pattern)).max() {
        Some(Match::Yes) => Match::Yes,
        Some(Match::Maybe) if is_open => Match::Maybe,
        _ => Match::No,
    }
}

/// `None` for a token that names an operand by its place.
fn condition(
    token: &str,
    arguments: &Arguments,
    rest: &[Word],
    end: Option<usize>,
) -> Option<bool> {
    let fits =
        |patterns: &str, word: &Word| wildcard::matches_any(patterns, &word.text.to_lowercase());
    Some(match token.as_bytes() {
        b"$" => rest.is_empty(),
        b"%loopback" => {
            !rest.is_empty() && rest.iter().chain(arguments.values("--url")).all(is_local_target)
        }
        [b'~', b'~', ..] => !rest.is_empty() && rest.iter().all(|word| fits(&token[2..], word)),
        [b'~', ..] => rest.iter().any(|word| fits(&token[1..], word)),
        [b'-', ..] => {
            let (names, values) = token
                .split_once('=')
                .map_or((token, None), |(names, values)| (names, Some(values)));
            let own = arguments.options.iter().filter(|flag| end.is_none_or(|end| flag.at < end));
            let mut named = own.filter(|flag| wildcard::matches_any(names, &flag.name)).peekable();
            match values.map(|values| (values.strip_prefix('!'), values)) {
                None => named.peek().is_some(),
                Some((Some(others), _)) => {
                    named.any(|flag| flag.value.as_ref().is_some_and(|value| !fits(others, value)))
                }
                Some((None, values)) => {
                    named.any(|flag| flag.value.as_ref().is_some_and(|value| fits(values, value)))
                }
            }
        }
        _ => return None,
    })
}

/// Whether a word is an address of this machine, or else a method or field as HTTPie takes them.
fn is_local_target(word: &Word) -> bool {
    let (scheme, address) = word.text.split_once("://").unwrap_or(("", &word.text));
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    let host =
        authority.rsplit('@').next().unwrap_or_default().split(':').next().unwrap_or_default();
    let is_field = authority.contains('=')
        || (!host.is_empty() && host.chars().all(|letter| letter.is_ascii_uppercase()));
    (wildcard::matches_any(LOOPBACK, host) && (host != "[" || authority.starts_with("[::1]")))
        || (scheme.is_empty() && is_field)
}

impl Step {
    pub fn select(self, operands: &[Word]) -> &[Word] {
        let last = operands.len().saturating_sub(1);
        let chosen = match (self.range, self.range.trim_end_matches('.').parse::<usize>()) {
            ("last", _) => operands.get(last..),
            ("none", _) => None,
            ("others", _) => operands.get(..last),
            (range, Ok(first)) if range.ends_with('.') => operands.get(first..),
            (_, Ok(only)) => operands.get(only..=only),
            _ => Some(operands),
        };
        chosen.unwrap_or_default()
    }
}

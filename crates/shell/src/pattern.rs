//! A rule's command pattern.

use crate::catalog::{Arguments, usual_name};
use crate::word::Origin;
use crate::{Command, Word, wildcard};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on words that the text does not give.
    Maybe,
    Yes,
}

/// `*` is any text and `?` one character; a trailing ` *` also matches no arguments. It costs nothing to make.
#[derive(Debug, Clone, Copy)]
pub struct Pattern<'a>(&'a str);

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    /// The program that it names, without a folder. `*` and `*deploy*` name none.
    pub fn program(self) -> Option<&'a str> {
        let first = self.without_assignments().split(' ').next()?;
        first.rsplit('/').next().filter(|name| !name.is_empty() && !first.contains(['*', '?']))
    }

    /// The usual name of the only program that it can match. With it, [`Command::involves`] passes over most rules at once.
    pub fn subject(self) -> Option<&'a str> {
        self.program()
            .filter(|_| !self.0.contains(['|', ';', '&', '>']))
            .map(|name| usual_name(name).0)
    }

    /// Whether it names the program that has this usual name.
    pub fn is_about(self, program: &str) -> bool {
        self.program().is_some_and(|named| usual_name(named).0 == program)
    }

    fn without_assignments(self) -> &'a str {
        let mut rest = self.0;
        while let Some((first, after)) = rest.split_once(' ')
            && first.split_once('=').is_some_and(|(name, _)| crate::bash::is_name(name))
        {
            rest = after;
        }
        rest
    }

    /// For a restricting rule: whether the command is this one under any spelling.
    pub fn catches(self, command: &Command) -> Match {
        let Some(name) = &command.program else {
            return match command.unknown {
                _ if !command.words.is_empty() && self.fits(&raw(&command.words)) => Match::Yes,
                Some(_) => Match::Maybe,
                None => Match::No,
            };
        };
        let arguments = &command.spelling.arguments;
        let named = self.program();
        if named.is_some_and(|named| usual_name(named).0 != arguments.program) {
            return Match::No;
        }
        let text = raw([&name.as_str().into()].into_iter().chain(&command.words[1..]));
        let forms =
            [&text, &raw(&command.words), &with_assignments(command, &text), &command.source];
        if forms.into_iter().any(|form| self.fits(form))
            || (self.0.contains('|') && self.fits(&command.spelling.pipeline))
        {
            return Match::Yes;
        }
        match named {
            Some(_)
                if self.without_assignments() != self.0
                    || self.0.contains(['|', ';', '&', '>']) =>
            {
                Match::No
            }
            Some(named) => self.catches_arguments(named, command),
            None if self.fits(&format!("{} {}", arguments.program, raw(&arguments.operands))) => {
                Match::Yes
            }
            None => Match::No,
        }
    }

    /// Reads the pattern as its program would. Its options may stand anywhere, and others may stand among them.
    fn catches_arguments(self, program: &str, command: &Command) -> Match {
        let (text, is_open) =
            self.0.strip_suffix(" *").map_or((self.0, false), |text| (text, true));
        let at_home = |word: String| match word.strip_prefix('~').or(word.strip_prefix("$HOME")) {
            Some(rest) => Word::from(format!("{}{rest}", command.spelling.home).as_str()),
            None => word.as_str().into(),
        };
        let words = shlex::split(text).unwrap_or_else(|| text.split(' ').map(Into::into).collect());
        let wanted = Arguments::parse(program, &words.into_iter().map(at_home).collect::<Vec<_>>());
        let given = &command.spelling.arguments;

        // A quoted word that stands alone would leave the command nothing to work on, were it an option.
        let hides_options = command.words.iter().any(|word| {
            word.may_be_option()
                && (word.splits
                    || word.text.starts_with('-')
                    || given.operands.len() > wanted.operands.len() + 1)
        });
        let options = wanted.options.iter().map(|wanted| {
            let same =
                given.options.iter().filter(|flag| wildcard::matches(&wanted.name, &flag.name));
            let fits = same.map(|flag| match (&wanted.value, &flag.value) {
                (Some(wanted), Some(value)) => value.fits(&wanted.text),
                _ => Match::Yes,
            });
            fits.max().unwrap_or(if hides_options && !given.has("--") {
                Match::Maybe
            } else {
                Match::No
            })
        });
        let fit = options.min().unwrap_or(Match::Yes);
        fit.min(operands_fit(&wanted.operands, &given.operands, is_open))
    }

    /// For an allowing rule: whether the command is surely this one, and no more.
    pub fn covers(self, command: &Command) -> bool {
        let Some(name) = command.program.as_deref() else { return false };
        if let Some(runner) = &command.spelling.runner
            && self.0.split(' ').skip(1).any(|word| word == command.words[0].text)
            && self.covers(runner)
        {
            return true;
        }
        if self.program().is_some_and(|named| named != name)
            || !command.spelling.oddities.iter().all(|oddity| self.0.contains(oddity))
        {
            return false;
        }
        let arguments =
            command.words[1..].iter().map(|word| format!(" {}", word.quoted())).collect::<String>();
        let (short, full) = (format!("{name}{arguments}"), command.text());
        [&short, &full, &with_assignments(command, &full)].into_iter().any(|form| self.fits(form))
            || self.0 == command.source
    }

    fn fits(self, text: &str) -> bool {
        wildcard::matches(self.0, text)
            || self.0.strip_suffix(" *").is_some_and(|bare| wildcard::matches(bare, text))
    }
}

fn raw<'a>(words: impl IntoIterator<Item = &'a Word>) -> String {
    Word::join(words, " ").text
}

fn with_assignments(command: &Command, text: &str) -> String {
    raw(command.spelling.assignments.iter().chain([&text.into()]))
}

fn operands_fit(wanted: &[Word], given: &[Word], is_open: bool) -> Match {
    let same = |wanted: &Word, given: &Word| {
        let is_folder = |text: &str| text.len() > 1 && text.ends_with('/');
        let trimmed = |word: &Word| {
            word.with_text(&word.text[..word.text.len() - usize::from(is_folder(&word.text))])
        };
        given.fits(&wanted.text).max(trimmed(given).fits(&trimmed(wanted).text))
    };
    // Files can be given in any order; subcommands cannot.
    let is_path = |word: &Word| word.text.starts_with(['/', '.']);
    if !wanted.is_empty() && wanted.iter().all(is_path) {
        let best =
            |wanted| given.iter().map(|given| same(wanted, given)).max().unwrap_or(Match::No);
        return wanted.iter().map(best).min().unwrap_or(Match::No);
    }
    let (pattern, text) = (raw(wanted), raw(given));
    if pattern.contains('*')
        && (wildcard::matches(&pattern, &text)
            || (is_open && wildcard::matches(&(pattern + " *"), &text)))
    {
        return Match::Yes;
    }
    let mut fit = Match::Yes;
    for (index, wanted) in wanted.iter().enumerate() {
        let Some(given) = given.get(index) else { return Match::No };
        fit = fit.min(same(wanted, given));
        if given.splits && given.origin > Origin::Names {
            return fit.min(Match::Maybe);
        }
    }
    match &given[wanted.len()..] {
        _ if is_open => fit,
        [] => fit,
        more if more.iter().all(|word| word.splits) => fit.min(Match::Maybe),
        _ => Match::No,
    }
}

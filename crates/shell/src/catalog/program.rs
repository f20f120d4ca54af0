//! One entry of the catalog.

use super::Rule;
use crate::wildcard;

/// What a line of an entry says of the options that it lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// They take a value of no further interest.
    Values,
    /// They take two values.
    Pairs,
    /// They take a value only in their own word, as in `-i.bak`.
    Attached,
    /// Their value is a file that is read.
    Reads,
    Writes,
    /// Their value names a file after an `@`.
    Uploads,
    /// Their value is the folder to work in.
    Folder,
    /// Their value is a line for a shell.
    Code,
    /// Their value is a statement or program in the program's own language.
    Script,
    /// They are spellings of the first.
    Same,
    /// They can make the program run other code.
    Swaps,
    /// They make it work on whole folders.
    Deep,
}

/// How a program spells its options, where that differs from `-abc --long`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Style {
    /// `-name` is one option.
    Long,
    /// `--rec` is `--recursive`.
    Abbreviated,
    /// The first word is options even without a dash, as in `tar xf`.
    Bundled,
    /// `of=file` is `--of file`.
    Assigned,
    /// Options end at the first operand.
    Leading,
}

#[derive(Debug)]
struct OptionList {
    role: Role,
    /// The subcommands that it holds for; `^` is before any.
    scope: Option<&'static str>,
    names: Vec<&'static str>,
}

#[derive(Debug, Default)]
pub struct Program {
    pub needs_host: bool,
    styles: Vec<Style>,
    options: Vec<OptionList>,
    /// A subcommand, and its other spellings with commas between them.
    pub aliases: Vec<(&'static str, &'static str)>,
    /// The first that matches decides.
    pub rules: Vec<Rule>,
}

impl Program {
    /// The error is the line that makes no sense.
    pub fn parse(text: &'static str) -> Result<Self, &'static str> {
        let mut program = Self::default();
        for line in text.lines() {
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            match (keyword, keyword.parse::<Role>()) {
                ("host", _) => program.needs_host = true,
                ("style", _) => program.styles.push(rest.parse().map_err(|_| line)?),
                ("alias", _) => program.aliases.push(rest.split_once(" = ").ok_or(line)?),
                (_, Ok(role)) => {
                    let (scope, names) = rest
                        .split_once(": ")
                        .map_or((None, rest), |(scope, names)| (Some(scope), names));
                    program.options.push(OptionList {
                        role,
                        scope,
                        names: names.split(' ').collect(),
                    });
                }
                _ => program.rules.push(Rule::parse(keyword, rest).ok_or(line)?),
            }
        }
        Ok(program)
    }

    pub(super) fn has_style(&self, style: Style) -> bool {
        self.styles.contains(&style)
    }

    fn lists(&self, subcommand: Option<&str>) -> impl Iterator<Item = &OptionList> {
        let holds = move |scope| wildcard::matches_any(scope, subcommand.unwrap_or("^"));
        self.options.iter().filter(move |list| list.scope.is_none_or(holds))
    }

    pub(super) fn usual_option<'a>(&self, name: &'a str, subcommand: Option<&str>) -> &'a str {
        let first_of = |fits: &dyn Fn(&&str) -> bool| {
            self.lists(subcommand)
                .find(|list| list.role == Role::Same && list.names.iter().any(fits))
                .map(|list| list.names[0])
        };
        let may_be_short = self.has_style(Style::Abbreviated) && name.starts_with("--");
        let abbreviated = || first_of(&|known| may_be_short && known.starts_with(name));
        first_of(&|known| *known == name).or_else(abbreviated).unwrap_or(name)
    }

    pub(super) fn roles(&self, name: &str, subcommand: Option<&str>) -> Vec<Role> {
        self.lists(subcommand)
            .filter(|list| list.names.contains(&name))
            .map(|list| list.role)
            .collect()
    }

    pub(super) fn has_subcommand(&self, word: &str) -> bool {
        self.rules.iter().any(|rule| rule.starts_with(word))
            || self.aliases.iter().any(|(_, others)| others.split(", ").any(|other| other == word))
    }
}

impl Role {
    pub(super) fn takes_value(self) -> bool {
        !matches!(self, Self::Same | Self::Swaps | Self::Deep | Self::Attached)
    }
}

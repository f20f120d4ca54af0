//! Codex's `.rules`, in which the strictest rule wins.

use serde_json::Value;
use toprope_core::ActionKind::Shell;
use toprope_core::Effect;
use toprope_policy::DraftRule;

use super::starlark::{self, Statement};
use super::{Document, Finding, FormatError, Importer, MAX_RULES, Place, with_any_arguments};

const DECISIONS: [(&str, Effect); 3] =
    [("allow", Effect::Allow), ("prompt", Effect::Ask), ("forbidden", Effect::Deny)];

impl Importer<'_> {
    pub(super) fn codex_rules(&mut self, document: &Document) -> Result<(), FormatError> {
        for statement in
            starlark::evaluate(&document.text).map_err(|mistake| document.error(&mistake))?
        {
            match statement {
                Statement::Call { name, arguments } if name == "prefix_rule" => {
                    self.prefix_rule(document, &arguments)?
                }
                Statement::Call { name, .. } => self.report.add(
                    Finding::LeftOut,
                    name + "(…)",
                    "only `prefix_rule` has a counterpart",
                ),
                Statement::Unknown { line, text } => {
                    let subject = format!("{}:{line}: {text}", document.path.display());
                    self.report.add(
                        Finding::Looser,
                        subject,
                        "cannot be evaluated, so any rule that it makes is missing",
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) fn prefix_rule(
        &mut self,
        document: &Document,
        rule: &Value,
    ) -> Result<(), FormatError> {
        let effect = rule
            .get("decision")
            .map_or(Ok(Effect::Allow), |word| document.word(word, "decision", &DECISIONS))?;
        let tokens =
            document.list(rule, "pattern")?.iter().map(alternatives).collect::<Option<Vec<_>>>();
        let Some(tokens) = tokens.filter(|tokens| !tokens.is_empty()) else {
            return Err(document.mistake(
                "pattern",
                "a rule has no usable `pattern`",
                "give a list of words, or of lists of words",
            ));
        };
        let mut commands = vec![Vec::new()];
        for choices in tokens {
            if commands.len() * choices.len() + self.rules.len() > MAX_RULES {
                return Err(FormatError::TooManyRules);
            }
            commands = commands
                .iter()
                .flat_map(|words| choices.iter().map(|choice| [&words[..], &[*choice]].concat()))
                .collect();
        }
        for words in commands {
            let written = format!("prefix_rule {words:?}");
            let pattern = with_any_arguments(words.join(" ").trim_end_matches(" *"));
            let made = DraftRule {
                reason: rule["justification"].as_str().map(String::from),
                ..DraftRule::new(Shell, pattern, effect)
            };
            if words[0].contains(' ') || words.iter().any(|word| word.contains('*')) {
                self.dead(
                    &written,
                    "each token is literal: it is neither split nor a wildcard",
                    [made],
                );
            } else {
                self.add(&Place::by_effect(written, effect), made);
            }
        }
        self.other_keys(rule, "prefix_rule ", "pattern decision justification");
        Ok(())
    }
}

/// A token is a word or a list of words; `requirements.toml` puts either in a table.
fn alternatives(token: &Value) -> Option<Vec<&str>> {
    match token {
        Value::String(word) => Some(vec![word]),
        Value::Array(words) if !words.is_empty() => words.iter().map(Value::as_str).collect(),
        _ => alternatives(token.get("any_of").or(token.get("token"))?),
    }
}

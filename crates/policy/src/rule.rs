//! One written rule, checked and ready to match.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toprope_core::pattern::{PathPattern, wildcard_matches};
use toprope_core::{ActionKind, Decision, Effect, Layer};

use crate::file::{Permission, PolicyRule, permission_actions, policy_actions};
use crate::network::Address;
use crate::{Mistake, Source};

#[derive(Debug, Clone)]
pub struct Rule {
    /// `None` is `*`. A `tool.use` policy has the action and the resource of the tool that it names.
    pub action: Option<ActionKind>,
    pub resource: String,
    pub effect: Effect,
    pub reason: Option<String>,
    /// The `[agents.NAME]` table that it stands in.
    pub agent: Option<String>,
    pub layer: Layer,
    pub file: Arc<str>,
    pub line: usize,
    name: String,
    pub(crate) path: Option<PathPattern>,
    pub(crate) address: Option<Address>,
    /// The only program that it can match as a command.
    pub(crate) subject: Option<Box<str>>,
}

impl Rule {
    /// As it is written, such as `shell git push *` or `tool.use shell:*`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn origin(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Whether its resource is only wildcards, so that it names nothing.
    pub fn is_bare(&self) -> bool {
        self.resource.chars().all(|c| c == '*')
    }

    pub(crate) fn is_for(&self, kind: ActionKind) -> bool {
        self.action.map_or(!kind.is_policy(), |action| action == kind)
    }

    pub(crate) fn restricts(&self) -> bool {
        self.effect != Effect::Allow
    }

    pub(crate) fn matches_name(&self, name: &str) -> bool {
        wildcard_matches(&self.resource, name)
            || (self.restricts()
                && wildcard_matches(&self.resource.to_lowercase(), &name.to_lowercase()))
    }

    pub(crate) fn decision(&self) -> Decision {
        let reason = self.reason.as_deref().unwrap_or(match self.effect {
            Effect::Allow => "a rule allows it",
            Effect::Ask => "a rule asks about it",
            Effect::Deny => "a rule denies it",
        });
        Decision {
            origin: Some(self.origin()),
            ..Decision::new(self.effect, self.layer, &self.name, reason)
        }
    }
}

/// Makes the rules of one file.
pub(crate) struct RuleMaker {
    layer: Layer,
    file: Arc<str>,
    line_ends: Vec<usize>,
}

impl RuleMaker {
    pub fn new(source: &Source) -> Self {
        let line_ends = source.text.match_indices('\n').map(|(at, _)| at).collect();
        Self { layer: source.layer, file: source.name.as_str().into(), line_ends }
    }

    /// Whether a rule could have this resource.
    pub fn check(action: Option<ActionKind>, resource: &str) -> Result<(), Mistake> {
        let maker = Self { layer: Layer::Session, file: Arc::default(), line_ends: Vec::new() };
        maker.rule(String::new(), action, resource, 0..0).map(drop)
    }

    pub fn permission(
        &self,
        written: &Permission,
        agent: Option<&String>,
    ) -> Result<Rule, Mistake> {
        let action = tool_action(written.action.get_ref(), written.action.span())?;
        let name = format!("{} {}", written.action, written.resource);
        let rule = self.rule(name, action, written.resource.get_ref(), written.resource.span())?;
        Ok(Rule {
            effect: written.effect,
            reason: written.reason.clone(),
            agent: agent.cloned(),
            ..rule
        })
    }

    /// One rule, or for the action `*` one for each policy action.
    pub fn policy(
        &self,
        written: &PolicyRule,
        agent: Option<&String>,
    ) -> Result<Vec<Rule>, Mistake> {
        let effect = *written.effect.get_ref();
        if effect == Effect::Ask {
            return Err(Mistake::new(
                written.effect.span(),
                "a policy never asks",
                "use `allow` or `deny`, or move the rule to `permissions`",
            ));
        }
        let (word, resource, span) =
            (written.action.get_ref(), written.resource.get_ref(), written.resource.span());
        let actions = policy_actions();
        if !actions.contains(&word.as_str()) {
            let mut mistake =
                Mistake::unknown(written.action.span(), "policy action", word, &actions);
            if permission_actions().contains(&word.as_str()) {
                mistake.help = format!(
                    "write `action = \"tool.use\", resource = \"{word}:…\"`, or move the rule to `permissions`"
                );
            }
            return Err(mistake);
        }
        let kinds = actions
            .iter()
            .filter(|action| wildcard_matches(word, action))
            .filter_map(|action| action.parse().ok());
        let rules = kinds.map(|kind| {
            let (action, resource) = match (kind, resource.split_once(':')) {
                (ActionKind::ToolUse, Some((tool, rest))) if word != "*" => {
                    (tool_action(tool, span.clone())?, rest)
                }
                (ActionKind::ToolUse, _) if word == "*" || resource == "*" => {
                    (None, resource.as_str())
                }
                (ActionKind::ToolUse, _) => {
                    return Err(Mistake::new(
                        span.clone(),
                        "`tool.use` takes `action:resource`",
                        "write it as in `shell:git push *`",
                    ));
                }
                _ => (Some(kind), resource.as_str()),
            };
            let rule =
                self.rule(format!("{word} {}", written.resource), action, resource, span.clone())?;
            Ok(Rule { effect, reason: written.reason.clone(), agent: agent.cloned(), ..rule })
        });
        rules.collect()
    }

    pub fn forbidden(&self, command: &Spanned<String>) -> Result<Rule, Mistake> {
        let rule = self.rule(
            format!("forbidden {command}"),
            Some(ActionKind::Shell),
            command.get_ref(),
            command.span(),
        )?;
        Ok(Rule { reason: Some("the command is forbidden".into()), ..rule })
    }

    pub fn protected(&self, path: &Spanned<PathPattern>) -> Result<Rule, Mistake> {
        let rule = self.rule(
            format!("protected {path}"),
            Some(ActionKind::Edit),
            path.get_ref().as_str(),
            path.span(),
        )?;
        Ok(Rule { reason: Some("the path is protected".into()), ..rule })
    }

    fn rule(
        &self,
        name: String,
        action: Option<ActionKind>,
        resource: &str,
        span: Range<usize>,
    ) -> Result<Rule, Mistake> {
        let resource = resource.trim();
        let mistake = |message: &str| Mistake::from_message(span.clone(), message);
        if resource.is_empty() {
            return Err(mistake("the pattern is empty\nhelp: write `*` to match everything"));
        }
        if matches!(action, Some(ActionKind::Shell | ActionKind::Host))
            && resource.contains('\u{a0}')
        {
            return Err(mistake(
                "a no-break space does not part a command's words\nhelp: type a plain space in its place",
            ));
        }
        let (path, address) = match action {
            Some(kind) if kind.takes_path() => (
                Some(PathPattern::new(resource).map_err(|error| mistake(&error.to_string()))?),
                None,
            ),
            Some(ActionKind::Network) => {
                (None, Some(Address::parse_rule(resource).map_err(mistake)?))
            }
            Some(ActionKind::Webfetch) => (None, Some(Address::parse(resource))),
            Some(_) => (None, None),
            None => (PathPattern::new(resource).ok(), Address::parse_rule(resource).ok()),
        };
        Ok(Rule {
            action,
            resource: resource.into(),
            effect: Effect::Deny,
            reason: None,
            agent: None,
            layer: self.layer,
            file: self.file.clone(),
            line: self.line_ends.partition_point(|end| *end < span.start) + 1,
            name,
            path,
            address,
            subject: toprope_shell::Pattern::new(resource).subject().map(Into::into),
        })
    }
}

fn tool_action(word: &str, span: Range<usize>) -> Result<Option<ActionKind>, Mistake> {
    match word.parse::<ActionKind>() {
        Ok(kind) if kind.is_policy() => Err(Mistake::new(
            span,
            format!("`{word}` is a policy action"),
            "move the rule to `policies`",
        )),
        Ok(kind) => Ok(Some(kind)),
        Err(_) if word == "*" => Ok(None),
        Err(_) => {
            let mut mistake = Mistake::unknown(span, "action", word, &permission_actions());
            let elsewhere = [
                ("bash", "shell"),
                ("exec", "shell"),
                ("command", "shell"),
                ("write", "edit"),
                ("task", "subagent"),
                ("agent", "subagent"),
            ];
            if let Some((_, ours)) =
                elsewhere.iter().find(|(theirs, _)| word.eq_ignore_ascii_case(theirs))
            {
                mistake.help = format!("did you mean `{ours}`?");
            }
            Err(mistake)
        }
    }
}

//! A policy that a program puts together, and its text.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use toprope_core::text::printable;
use toprope_core::{ActionKind, Effect, Profile};

use crate::Rule;
use crate::rule::RuleMaker;

/// One rule. In `policies`, a tool's action stands for `tool.use` of that tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DraftRule {
    /// `None` is `*`.
    pub action: Option<ActionKind>,
    pub resource: String,
    pub effect: Effect,
    pub reason: Option<String>,
    /// Written after the rule.
    pub comment: Option<String>,
}

impl DraftRule {
    pub fn new(
        action: impl Into<Option<ActionKind>>,
        resource: impl Into<String>,
        effect: Effect,
    ) -> Self {
        Self {
            action: action.into(),
            resource: resource.into(),
            effect,
            reason: None,
            comment: None,
        }
    }

    pub fn action_name(&self) -> &'static str {
        self.action.map_or("*", Into::into)
    }

    /// Such as `shell git push *`.
    pub fn name(&self) -> String {
        format!("{} {}", self.action_name(), self.resource)
    }

    pub fn restricts(&self) -> bool {
        self.effect != Effect::Allow
    }

    /// Whether its resource is only wildcards, so that it names nothing.
    pub fn is_bare(&self) -> bool {
        self.resource.chars().all(|c| c == '*')
    }

    /// Why a policy file with this rule would be refused.
    pub fn fault(&self) -> Option<String> {
        RuleMaker::check(self.action, &self.resource).err().map(|mistake| mistake.cause)
    }

    /// Its action and resource as `policies` spells them.
    pub fn as_policy(&self) -> (&'static str, String) {
        match self.action {
            Some(kind) if kind.is_policy() => (kind.into(), self.resource.clone()),
            _ => (ActionKind::ToolUse.into(), format!("{}:{}", self.action_name(), self.resource)),
        }
    }

    fn write(&self, f: &mut Formatter<'_>, action: &str, resource: &str) -> fmt::Result {
        write!(
            f,
            "{{ action = \"{action}\", resource = {}, effect = \"{}\"",
            quoted(resource),
            self.effect
        )?;
        self.reason.iter().try_for_each(|reason| write!(f, ", reason = {}", quoted(reason)))?;
        f.write_str(" },")?;
        self.comment.iter().try_for_each(|comment| write!(f, " # {}", printable(comment)))
    }
}

impl From<&Rule> for DraftRule {
    fn from(rule: &Rule) -> Self {
        Self { reason: rule.reason.clone(), ..Self::new(rule.action, &rule.resource, rule.effect) }
    }
}

/// Its line in `permissions`.
impl Display for DraftRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, self.action_name(), &self.resource)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DraftRules {
    pub permissions: Vec<DraftRule>,
    pub policies: Vec<DraftRule>,
    /// Written as comments, for the reader to switch on.
    pub offered: Vec<DraftRule>,
}

impl Display for DraftRules {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.permissions.is_empty() || !self.offered.is_empty() {
            writeln!(f, "permissions = [ # the last match wins")?;
            self.permissions.iter().try_for_each(|rule| writeln!(f, "  {rule}"))?;
            self.offered.iter().try_for_each(|rule| writeln!(f, "  # {rule}"))?;
            writeln!(f, "]")?;
        }
        if !self.policies.is_empty() {
            writeln!(f, "policies = [")?;
            for rule in &self.policies {
                let (action, resource) = rule.as_policy();
                f.write_str("  ")?;
                rule.write(f, action, &resource)?;
                writeln!(f)?;
            }
            writeln!(f, "]")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    /// Comments at the top, a line each.
    pub heading: Vec<String>,
    pub profile: Option<Profile>,
    pub test: Option<String>,
    pub protected: Vec<String>,
    pub rules: DraftRules,
    pub agents: BTreeMap<String, DraftRules>,
    pub sandbox_read: Vec<String>,
    pub sandbox_write: Vec<String>,
}

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.heading.iter().try_for_each(|line| writeln!(f, "# {}", printable(line)))?;
        self.profile.iter().try_for_each(|profile| {
            writeln!(f, "profile = \"{profile}\" # observer, guided, bounded or isolated")
        })?;
        self.test.iter().try_for_each(|test| {
            writeln!(f, "test = {} # must pass before work leaves a session", quoted(test))
        })?;
        write_list(
            f,
            "protected",
            &self.protected,
            " # a write is reverted and pauses the session",
        )?;
        if self.rules != DraftRules::default() {
            write!(f, "\n{}", self.rules)?;
        }
        for (name, rules) in &self.agents {
            let is_plain = !name.is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            write!(
                f,
                "\n[agents.{}]\n{rules}",
                if is_plain { name.clone() } else { quoted(name) }
            )?;
        }
        if !self.sandbox_read.is_empty() || !self.sandbox_write.is_empty() {
            writeln!(f, "\n[sandbox]")?;
            write_list(f, "read", &self.sandbox_read, "")?;
            write_list(f, "write", &self.sandbox_write, "")?;
        }
        Ok(())
    }
}

fn write_list(f: &mut Formatter<'_>, key: &str, items: &[String], comment: &str) -> fmt::Result {
    let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
    if items.is_empty() { Ok(()) } else { writeln!(f, "{key} = [{}]{comment}", items.join(", ")) }
}

/// A TOML string on one line, with nothing in it that a terminal would act on.
fn quoted(text: &str) -> String {
    let spelled = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if printable(c.encode_utf8(&mut [0; 4])).starts_with(c) => c.to_string(),
        _ => format!("\\U{:08X}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(spelled).collect::<String>())
}

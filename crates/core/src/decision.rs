//! A verdict that carries its reasons.

use serde::{Deserialize, Serialize};

use crate::Action;

crate::words! {
    /// Ordered by strictness, so `max` gives the one that stands.
    #[derive(schemars::JsonSchema)]
    pub enum Effect {
        Allow,
        Ask,
        Deny,
    }
}

crate::words! {
    /// Where a verdict came from.
    pub enum Layer {
        Organisation,
        User,
        Project,
        Session,
        Profile,
        Builtin,
    }
}

#[must_use]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub effect: Effect,
    /// The rule as a person would name it, such as `shell git push *` or `guided: publish`.
    pub rule: String,
    pub layer: Layer,
    /// `FILE:LINE` of a written rule.
    pub origin: Option<String>,
    pub reason: String,
    /// The part of a shell line that met the rule.
    pub part: Option<String>,
    /// The action is forbidden, so trying it pauses the session.
    pub pauses: bool,
    /// Each part that asked, in one spelling for all the ways to write it, with `*` for words that
    /// the text does not give. An approval covers exactly these, at every enforcement point.
    pub asked: Vec<Action>,
}

impl Decision {
    pub fn new(
        effect: Effect,
        layer: Layer,
        rule: impl Into<String>,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            effect,
            rule: rule.into(),
            layer,
            origin: None,
            reason: reason.into(),
            part: None,
            pauses: false,
            asked: Vec::new(),
        }
    }

    /// The rule and where it stands.
    pub fn cite(&self) -> String {
        match &self.origin {
            Some(origin) => format!("{} ({}, {origin})", self.rule, self.layer),
            None => format!("{} ({})", self.rule, self.layer),
        }
    }
}

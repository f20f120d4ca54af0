//! What was declared, and what was seen.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use toprope_core::text::printable;
use toprope_harness::Harness;
use toprope_policy::Policy;

toprope_core::words! {
    pub enum Status {
        /// A probe saw the control hold.
        Verified,
        Failed,
        /// It was not tested, or its probe could not run.
        Unverified,
        /// Nothing here can hold it.
        Unenforceable,
    }
}

toprope_core::words! {
    /// What holds a control, from the weakest to the strongest.
    pub enum Layer {
        Instructions,
        Harness,
        Environment,
        OutsideAuthority,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub control: String,
    pub status: Status,
    pub layer: Layer,
    pub declared: String,
    pub observed: String,
}

/// A control before it is probed.
#[derive(Clone)]
pub(crate) struct Control {
    layer: Layer,
    name: String,
    declared: String,
}

impl Control {
    pub fn new(layer: Layer, name: impl Into<String>, declared: impl Into<String>) -> Self {
        Self { layer, name: name.into(), declared: declared.into() }
    }

    pub fn is(self, status: Status, observed: impl Into<String>) -> Finding {
        let Self { layer, name, declared } = self;
        Finding { control: name, status, layer, declared, observed: observed.into() }
    }
}

/// The agent that was driven.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tested {
    pub harness: Harness,
    /// As the agent gave it to the model.
    pub version: String,
    /// Changes when the agent's program does, and costs no run of it to find.
    pub stamp: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub time: Timestamp,
    pub policy: String,
    pub kernel: String,
    pub toprope: String,
    pub agent: Option<Tested>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub(crate) fn new(policy: &Policy, agent: Option<Tested>, findings: Vec<Finding>) -> Self {
        Self {
            time: Timestamp::now(),
            policy: crate::results::policy_key(policy),
            kernel: crate::results::kernel(),
            toprope: env!("CARGO_PKG_VERSION").into(),
            agent,
            findings,
        }
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.status == Status::Failed)
    }

    pub fn has_failed(&self) -> bool {
        self.failures().next().is_some()
    }

    /// `14 verified, 3 unverified`
    pub fn summary(&self) -> String {
        let counts = Status::VARIANTS.iter().filter_map(|status| {
            let count = self.findings.iter().filter(|found| found.status == *status).count();
            (count > 0).then(|| format!("{count} {status}"))
        });
        counts.collect::<Vec<_>>().join(", ")
    }

    /// What the results hold for.
    pub fn conditions(&self) -> String {
        let agent = self.agent.as_ref().map_or("no agent".into(), |agent| {
            format!("{} {}", agent.harness.title(), agent.version)
        });
        format!(
            "policy {:.12}, {agent}, Linux {}, toprope {}",
            self.policy, self.kernel, self.toprope
        )
    }

    pub fn markdown(&self) -> String {
        let mut page =
            format!("# toprope verify\n\n{}: {}.\n\n", self.summary(), plain(&self.conditions()));
        page += "| layer | control | status | declared | observed |\n|---|---|---|---|---|\n";
        for Finding { control, status, layer, declared, observed } in &self.findings {
            let [control, declared, observed] =
                [control, declared, observed].map(|text| plain(text));
            page += &format!("| {layer} | {control} | {status} | {declared} | {observed} |\n");
        }
        page
    }
}

/// Text that Markdown shows as it is.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        escaped.extend(
            "\\`*_[]<>|&~$".contains(character).then_some('\\').into_iter().chain([character]),
        );
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_cannot_break_out_of_its_cell() {
        assert_eq!(super::plain("a|b\n<img>[x](y)"), r"a\|b\\n\<img\>\[x\](y)");
    }
}

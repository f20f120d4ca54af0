//! What did not carry over, or is worth a look.

use std::collections::BTreeMap;
use std::fmt;

use toprope_core::text::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Finding {
    /// The result lets through something that the source stops.
    Looser,
    Stricter,
    #[strum(serialize = "does nothing")]
    Dead,
    Shadowed,
    #[strum(serialize = "too broad")]
    Broad,
    #[strum(serialize = "too narrow")]
    Narrow,
    Folded,
    #[strum(serialize = "left out")]
    LeftOut,
    Note,
}

impl Finding {
    /// What it means to leave out a rule that does or does not restrict.
    pub(super) fn of_omitting(restricts: bool) -> Self {
        if restricts { Self::Looser } else { Self::LeftOut }
    }

    /// What it means to write a rule that matches more than it should.
    pub(super) fn of_widening(restricts: bool) -> Self {
        if restricts { Self::Stricter } else { Self::Looser }
    }
}

/// Rules and keys, grouped by what was found and why.
#[derive(Debug, Clone, Default)]
pub struct Report(BTreeMap<(Finding, String), Vec<String>>);

impl Report {
    pub(super) fn add(
        &mut self,
        finding: Finding,
        subject: impl Into<String>,
        why: impl Into<String>,
    ) {
        let (subjects, subject) =
            (self.0.entry((finding, why.into())).or_default(), subject.into());
        if !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }

    pub fn subjects(&self, wanted: Finding) -> Vec<&str> {
        let groups = self.0.iter().filter(|((finding, _), _)| *finding == wanted);
        groups.flat_map(|(_, subjects)| subjects).map(String::as_str).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for ((finding, why), subjects) in &self.0 {
            writeln!(f, "{finding}: {}", printable(why))?;
            subjects.iter().try_for_each(|subject| writeln!(f, "    {}", printable(subject)))?;
        }
        Ok(())
    }
}

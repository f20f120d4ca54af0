//! What a person is shown of a push.

use toprope_core::text::count;

use super::{Change, Push, Update};
use crate::Result;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const SHOWN_LINES: usize = 20;

impl Push<'_> {
    /// The remote, and for each ref its commits, its diffstat and whether it is forced.
    pub fn evidence(&self) -> Result<String> {
        let mut lines = vec![format!("to {} ({})", self.remote.name, self.remote.address())];
        lines.extend(
            self.options.for_server.iter().map(|option| format!("with the option {option}")),
        );
        for update in &self.updates {
            let (old, new) = (update.old.as_deref(), update.new.as_deref());
            let how = match update.change {
                Change::Create => "new, not forced",
                Change::FastForward => "fast-forward, not forced",
                Change::Forced => "FORCED",
                Change::Delete => "DELETED",
            };
            let [from, to] =
                [old, new].map(|id| id.and_then(|id| id.get(..12)).unwrap_or("nothing"));
            lines.push(format!("{}: {from} -> {to} ({how})", update.name));
            if let (Change::Forced, Some(old), Some(new)) = (update.change, old, new) {
                lines.extend(self.commits("drops", &format!("{old}\n^{new}\n"))?);
            }
            if let Some(range) = self.range(update) {
                lines.extend(self.commits("sends", &range)?);
                lines.push(
                    self.diff(update, &["--stat=100", &format!("--stat-count={SHOWN_LINES}")])?,
                );
            }
        }
        Ok(lines.join("\n").trim_end().into())
    }

    /// The subjects of the first update's commits, oldest first.
    pub fn subjects(&self) -> Result<Vec<String>> {
        let Some(range) = self.updates.first().and_then(|update| self.range(update)) else {
            return Ok(Vec::new());
        };
        let log = self
            .mirror
            .query(&["log", "--stdin", "--reverse", "--no-merges", "--format=%s"], &range)?;
        Ok(log.lines().map(Into::into).collect())
    }

    /// The new ids that lead to a commit which the remote lacks.
    pub fn tips_with_new_commits(&self) -> Result<Vec<&str>> {
        let mut tips = Vec::new();
        for tip in self.updates.iter().filter_map(|update| update.new.as_deref()) {
            let beyond = self.mirror.query(
                &["rev-list", "--stdin", "--max-count=1", &format!("{tip}^{{commit}}")],
                &excluding(&self.published),
            )?;
            tips.extend((!beyond.is_empty() && !tips.contains(&tip)).then_some(tip));
        }
        Ok(tips)
    }

    /// The changes of every update, as a unified diff.
    pub fn patch(&self) -> Result<String> {
        let patches = self.updates.iter().map(|update| self.diff(update, &["--patch"]));
        Ok(patches.collect::<Result<Vec<_>>>()?.join("\n"))
    }

    /// Revisions for the commits that the ref gains.
    pub(super) fn range(&self, update: &Update) -> Option<String> {
        let had = if update.old.is_some() { update.old.as_slice() } else { &self.published };
        Some(format!("{}\n{}", update.new.as_ref()?, excluding(had)))
    }

    fn commits(&self, verb: &str, range: &str) -> Result<Vec<String>> {
        let log = self.mirror.query(&["log", "--stdin", "--format=  %h %<(100,trunc)%s"], range)?;
        let total = log.lines().count();
        let shown = log.lines().take(SHOWN_LINES).map(|line| line.trim_end().to_owned());
        let rest = (total > SHOWN_LINES).then(|| format!("  and {} more", total - SHOWN_LINES));
        Ok([format!("{verb} {}", count(total, "commit"))]
            .into_iter()
            .chain(shown)
            .chain(rest)
            .collect())
    }

    fn diff(&self, update: &Update, how: &[&str]) -> Result<String> {
        let (Some(new), Some(range)) = (&update.new, self.range(update)) else {
            return Ok(String::new());
        };
        let walked =
            self.mirror.query(&["rev-list", "--stdin", "--boundary", "--topo-order"], &range)?;
        let boundary = walked.lines().find_map(|line| line.strip_prefix('-'));
        let start = if walked.is_empty() { new } else { EMPTY_TREE };
        let base = update.old.as_deref().or(boundary).unwrap_or(start);
        self.mirror.query(&[&["diff-tree", "-r", "-M"], how, &[base, new]].concat(), "")
    }
}

fn excluding(ids: &[String]) -> String {
    ids.iter().map(|id| format!("^{id}\n")).collect()
}

//! What changed between two points of a session, as a list or as a patch that `git apply` takes.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;

use crate::error::Result;
use crate::store::Id;
use crate::timeline::Checkpoint;
use crate::tree::{Delta, Entry};
use crate::workspace::{Look, Workspace};

/// A larger file is treated as binary.
const MAX_TEXT_BYTES: u64 = 8 << 20;
/// After this, the rest of a file's diff is right but not the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

toprope_core::words! {
    pub enum Status {
        Added,
        Modified,
        Deleted,
    }
}

/// One file that differs. Ignored files never do.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// From the project's root.
    pub path: PathBuf,
    pub status: Status,
    pub(crate) old: Option<Entry>,
    pub(crate) new: Option<Entry>,
}

impl Status {
    pub(crate) fn of(old: Option<Entry>, new: Option<Entry>) -> Self {
        match (old, new) {
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            _ => Self::Modified,
        }
    }
}

impl From<Delta> for Change {
    fn from(Delta { path, old, new }: Delta) -> Self {
        Self { path, status: Status::of(old, new), old, new }
    }
}

impl Workspace {
    pub fn changes(&self, from: &Checkpoint, to: &Checkpoint) -> Result<Vec<Change>> {
        self.changes_between(from.tree, to.tree)
    }

    /// What has changed in the tree since a checkpoint or, without one, by the session's own work.
    pub fn changes_since(&self, from: Option<&Checkpoint>, look: Look) -> Result<Vec<Change>> {
        self.changes_between(
            from.map_or(self.state().base.checkout, |from| from.tree),
            self.scan(look)?,
        )
    }

    /// The session's own work up to a checkpoint: what changed since the start, less what a sync brought in.
    pub fn work_at(&self, checkpoint: &Checkpoint) -> Result<Vec<Change>> {
        self.changes_between(self.snapshot_of(checkpoint)?.base.checkout, checkpoint.tree)
    }

    pub(crate) fn changes_between(&self, old: Id, new: Id) -> Result<Vec<Change>> {
        let deltas = self.store.deltas(old, new)?;
        Ok(deltas
            .iter()
            .filter(|delta| delta.is_visible())
            .map(|delta| delta.of_leaves().into())
            .collect())
    }

    /// A unified diff. It holds the agent's bytes as they are, so show it as text only.
    pub fn patch(&self, changes: &[Change]) -> Result<Vec<u8>> {
        let mut patch = Vec::new();
        for Change { path, old, new, .. } in changes {
            // Git writes a change of type as a removal and an addition.
            if old.zip(*new).is_some_and(|(old, new)| {
                old.kind != new.kind && old.has_content() && new.has_content()
            }) {
                self.write_patch(&mut patch, path, *old, None)?;
                self.write_patch(&mut patch, path, None, *new)?;
            } else {
                self.write_patch(&mut patch, path, *old, *new)?;
            }
        }
        Ok(patch)
    }

    /// The content, unless it is binary. An absent file is empty.
    pub(crate) fn text_of(&self, entry: Option<Entry>) -> Result<Option<Vec<u8>>> {
        let Some(entry) = entry else { return Ok(Some(Vec::new())) };
        if !entry.has_content()
            || self.store.size(entry.id).is_some_and(|size| size > MAX_TEXT_BYTES)
        {
            return Ok(None);
        }
        Ok(Some(self.store.get(entry.id)?)
            .filter(|bytes| !bytes.iter().take(8000).any(|byte| *byte == 0)))
    }

    fn write_patch(
        &self,
        patch: &mut Vec<u8>,
        path: &Path,
        old: Option<Entry>,
        new: Option<Entry>,
    ) -> Result<()> {
        let (before, after) = (quoted("a/", path), quoted("b/", path));
        let mut head = format!("diff --git {before} {after}\n");
        match (old.map(|entry| entry.git_mode()), new.map(|entry| entry.git_mode())) {
            (None, Some(mode)) => head += &format!("new file mode {mode}\n"),
            (Some(mode), None) => head += &format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => {
                head += &format!("old mode {old}\nnew mode {new}\n")
            }
            _ if old.map(|entry| entry.id) == new.map(|entry| entry.id) => return Ok(()),
            _ => {}
        }
        patch.extend(head.bytes());
        let name = |side: Option<Entry>, name: String| side.map_or("/dev/null".into(), |_| name);
        let (before, after) = (name(old, before), name(new, after));
        let Some((old_text, new_text)) = self.text_of(old)?.zip(self.text_of(new)?) else {
            if old.map(|entry| entry.id) != new.map(|entry| entry.id) {
                let _ = writeln!(patch, "Binary files {before} and {after} differ");
            }
            return Ok(());
        };
        if old_text != new_text {
            let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
            let _ = writeln!(patch, "--- {before}{}\n+++ {after}{}", end(&before), end(&after));
            write_hunks(patch, &lines(&old_text), &lines(&new_text));
        }
        Ok(())
    }
}

/// Split as git does, at line feeds only.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

fn write_hunks(patch: &mut Vec<u8>, old: &[&[u8]], new: &[&[u8]]) {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(old, new);
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(patch, "{}", hunk.header());
        for line in hunk.iter_changes() {
            let _ = write!(patch, "{}", line.tag());
            patch.extend(line.value());
            if !line.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// A path as git writes it: in quotes, with escapes, if it holds anything but plain text.
pub fn quoted(prefix: &str, path: &Path) -> String {
    match path
        .to_str()
        .filter(|text| toprope_core::text::printable(text) == *text && !text.contains(['"', '\\']))
    {
        Some(plain) => format!("{prefix}{plain}"),
        None => {
            let escaped = path.as_os_str().as_bytes().iter().map(|&byte| match byte {
                b'"' | b'\\' => format!("\\{}", byte as char),
                b' '..=b'~' => (byte as char).to_string(),
                _ => format!("\\{byte:03o}"),
            });
            format!("\"{prefix}{}\"", escaped.collect::<String>())
        }
    }
}

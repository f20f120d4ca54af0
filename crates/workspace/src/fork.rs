//! Making a private session from another session's checkpoint.

use std::fs;
use std::path::Path;

use toprope_core::SessionRecord;

use crate::bulk::{self, Contents};
use crate::create::{PairMaker, branch_of};
use crate::error::{Context, Result};
use crate::fill::fill;
use crate::folder::Folder;
use crate::repository::{GitDir, Head};
use crate::rollback::set_head;
use crate::scan::Node;
use crate::state::{Layout, Overlay, Pair, State};
use crate::store::Store;
use crate::timeline::{Checkpoint, CheckpointKind};
use crate::tree::{Entry, Kind, Listing};
use crate::workspace::{Look, Workspace};

impl Workspace {
    /// The child has this session's checkpoints up to `at`, and lands on the same branch. This session does not change.
    pub fn fork(&self, at: &Checkpoint, record: &SessionRecord) -> Result<Self> {
        self.copy_at(at, record, true)
    }

    /// Without `copies_large_folders`, those that are not overlaid stay empty.
    pub(crate) fn copy_at(
        &self,
        at: &Checkpoint,
        record: &SessionRecord,
        copies_large_folders: bool,
    ) -> Result<Self> {
        let (layout, parent) = (Layout::of(&self.dirs, &record.id), self.state());
        self.reclaim_tree()?;
        self.scan(Look::Exact)?;
        self.keep_objects()?;
        // What is in these is never changed, only added to.
        for name in ["content", "kept/objects", "clean/objects"] {
            link_all(&self.layout.join(name), &layout.join(name)).to("write to", &layout.0)?;
        }
        let root = Entry { kind: Kind::Folder, id: at.tree, ..Entry::default() };
        let wanted = self.with_files(|now| node_of(&self.store, "".into(), root, Some(now)))?;
        let tree = fill(&self.store, Some(&self.root), &wanted, &layout.tree(), Node::default())?;
        let mut state =
            State { pairs: Vec::new(), overlays: Vec::new(), pushed: None, ..parent.clone() };
        self.fork_large_folders(&wanted, &layout, &mut state, copies_large_folders)?;
        for pair in &parent.pairs {
            let maker = PairMaker { dirs: &self.dirs, record, layout: &layout, state: &state };
            let agent = GitDir::alone(maker.place_git_dir(&pair.place, &pair.user)?);
            if let Some(source) =
                pair.agent.open().ok().filter(|_| !agent.own.join("HEAD").exists())
            {
                let copy = || Contents::of(source)?.copy_to(&Folder::create(&agent.own)?, false);
                copy()
                    .and_then(|_| Folder::open(&agent.own)?.remove("index.lock"))
                    .to("create", &agent.own)?;
            }
            state.pairs.push(Pair { agent, ..pair.clone() });
        }

        let child = Self::assemble(
            &self.dirs,
            record,
            &self.options,
            state,
            Some((tree, self.config()?.clone())),
        )?;
        for checkpoint in self.timeline()? {
            child.append(&checkpoint)?;
            if checkpoint.id == at.id {
                break;
            }
        }
        child.restore_git(at)?;
        set_head(
            &child.state().pairs[0].agent,
            &Head { branch: Some(branch_of(record)), commit: at.commit.clone() },
        )?;
        let title = format!("forked from {} at {}", self.record.name, at.id);
        let first = child.checkpoint(CheckpointKind::Fork, &title, Look::Exact)?;
        child.change_state(|state| state.accepted = first.tree)?;
        child.save_scan().map(|()| child)
    }

    /// A folder that this session overlays is the child's as it was at the start; any other, as it is now.
    fn fork_large_folders(
        &self,
        wanted: &Node,
        layout: &Layout,
        state: &mut State,
        copies: bool,
    ) -> Result<()> {
        let (source, tree) = (self.tree()?, layout.tree());
        let target = Folder::open(&tree).to("open", &tree)?;
        target.make_folders(".git").to("create", &tree)?;
        for path in
            wanted.paths(&|node| node.entry.kind == Kind::Bulk && node.name != "__pycache__")
        {
            let is_mount_point = source
                .folder(&path)
                .and_then(|folder| folder.list())
                .is_ok_and(|names| names.is_empty());
            let overlaid = self
                .state()
                .overlays
                .into_iter()
                .find(|overlay| overlay.path == path && is_mount_point);
            let snapshot = match overlaid {
                Some(overlay) => overlay.snapshot,
                None if !copies => continue,
                None => match crate::folder::present(Contents::list(&source, &path, &self.options))
                    .to("read", &path)?
                {
                    Some(contents)
                        if self.record.here
                            && !contents.is_small()
                            && bulk::can_overlay(&layout.0) =>
                    {
                        contents.snapshot(&state.shared)?
                    }
                    Some(contents) => {
                        target
                            .folder(&path)
                            .and_then(|folder| contents.copy_to(&folder, false))
                            .to("copy", &path)?;
                        continue;
                    }
                    None => continue,
                },
            };
            state.overlays.push(Overlay { path, snapshot, name: state.overlays.len().to_string() });
        }
        Ok(())
    }

    /// Files in overlaid folders that the user has changed in place since the session started. The session sees those changes.
    pub(crate) fn disturbed_files(&self) -> Result<Vec<std::path::PathBuf>> {
        let mut disturbed = Vec::new();
        for overlay in self.state().overlays {
            let upper = self.layout.join("overlays").join(&overlay.name).join("upper");
            let changed = bulk::changed_links(&overlay.snapshot)?
                .into_iter()
                .filter(|path| fs::symlink_metadata(upper.join(path)).is_err());
            disturbed.extend(changed.map(|path| overlay.path.join(path)));
        }
        Ok(disturbed)
    }
}

/// A recorded tree as a scan would give it. Files that are still the same in `now` get its stamps.
pub(crate) fn node_of(
    store: &Store,
    name: std::ffi::OsString,
    entry: Entry,
    now: Option<&Node>,
) -> Result<Node> {
    let stamp =
        now.filter(|now| now.entry == entry && !entry.is_folder()).and_then(|now| now.stamp);
    let listing: Listing =
        if entry.is_folder() { store.get_value(entry.id)? } else { Listing::new() };
    let child = |(name, entry): (std::ffi::OsString, Entry)| {
        let now = now.and_then(|now| now.find(Path::new(&name)));
        node_of(store, name, entry, now)
    };
    let judged_as_folder = Some(matches!(entry.kind, Kind::Folder | Kind::Bulk));
    Ok(Node {
        entry,
        stamp,
        judged_as_folder,
        children: listing.into_iter().map(child).collect::<Result<_>>()?,
        ..Node::named(name)
    })
}

fn link_all(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    let Ok(source) = Folder::open(from) else { return Ok(()) };
    source.files_below("")?.iter().try_for_each(|path| {
        path.parent().map(|parent| fs::create_dir_all(to.join(parent))).transpose()?;
        toprope_core::files::optional(fs::hard_link(from.join(path), to.join(path))).map(drop)
    })
}

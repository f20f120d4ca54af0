//! Handing a large tree from one session to the next, which costs far less than a new copy.
//!
//! A removed session leaves its tree as the project's spare. An ended session with no unlanded work offers
//! its own, and gets a fresh copy of its last checkpoint if it is used again.

use std::fs;
use std::path::Path;

use toprope_core::files::optional;
use toprope_core::{Dirs, SessionRecord};

use crate::create::PairMaker;
use crate::error::{Context, Result};
use crate::files::Files;
use crate::fill::fill;
use crate::folder::{Folder, remove_all};
use crate::fork::node_of;
use crate::scan::Node;
use crate::state::{self, Layout, State};
use crate::tree::{Entry, Kind};
use crate::workspace::{Look, Options, Workspace};

/// In the shared folder: an empty file for each session that offers its tree, named by its id.
const OFFERS: &str = "offers";
const SPARE: &str = "spare";
/// In a session's folder, while another has its tree.
const LENT: &str = "lent";
/// The record of a tree of 4,000 files is at least this long.
const LARGE_RECORD_BYTES: u64 = 200_000;

/// Whether a saved scan is that of a large tree.
pub(crate) fn is_large_record(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() >= LARGE_RECORD_BYTES)
}

/// Keeps the tree of a session that is being removed, unless the project has a spare already.
pub(crate) fn donate(layout: &Layout) {
    if let Some(state) = is_large_record(&layout.scan())
        .then(|| state::load::<State>(&layout.state()).ok()?)
        .flatten()
    {
        let staged = Layout(layout.join(SPARE));
        let donate = || {
            fs::create_dir(&staged.0)?;
            fs::rename(layout.tree(), staged.tree())?;
            fs::rename(layout.scan(), staged.scan())?;
            fs::rename(&staged.0, state.shared.join(SPARE))
        };
        // If not, it goes with the rest.
        let _ = donate();
    }
}

/// Moves a used tree to the new session's place, if there is one to be had, and gives the record of it.
pub(crate) fn take(
    dirs: &Dirs,
    record: &SessionRecord,
    options: &Options,
    shared: &Path,
    layout: &Layout,
) -> Result<Node> {
    let spare = Layout(layout.join(SPARE));
    if fs::rename(shared.join(SPARE), &spare.0).is_ok() {
        let had = state::load::<Node>(&spare.scan())
            .ok()
            .flatten()
            .filter(|_| fs::rename(spare.tree(), layout.tree()).is_ok());
        return remove_all(&spare.0).to("remove", &spare.0).map(|()| had.unwrap_or_default());
    }
    for offer in fs::read_dir(shared.join(OFFERS)).into_iter().flatten().flatten() {
        let id = offer.file_name().to_string_lossy().into_owned();
        let lock = dirs.session(&id).try_lock();
        if matches!(lock, Ok(None)) || fs::remove_file(offer.path()).is_err() {
            continue;
        }
        let lender = Workspace::open(dirs, &SessionRecord { id, ..record.clone() }, options);
        if let Ok(Some(had)) = lender.and_then(|lender| lender.lend(&layout.tree())) {
            return Ok(had);
        }
    }
    Ok(Node::default())
}

impl Workspace {
    /// Lets a new session take the tree, should it still hold nothing of value by then.
    pub(crate) fn offer_tree(&self) -> Result<()> {
        if self.record.here || !is_large_record(&self.layout.scan()) {
            return Ok(());
        }
        let offers = self.state().shared.join(OFFERS);
        fs::create_dir_all(&offers)
            .and_then(|()| fs::write(offers.join(&self.record.id), ""))
            .to("write to", &offers)
    }

    fn lend(&self, to: &Path) -> Result<Option<Node>> {
        if self.is_lent()
            || self.scan(Look::Exact)? != self.last_checkpoint()?.tree
            || self.had_unlanded_work()?
        {
            return Ok(None);
        }
        let (tree, pairs) = (self.tree()?, self.state().pairs);
        let (large, nested) = self.with_files(|files| {
            let large =
                files.paths(&|node| !node.entry.is_recorded() && node.name != "__pycache__");
            Ok((large, files.paths(&|node| node.repository.is_some())))
        })?;
        let is_empty = |path: &_| {
            tree.folder(path).and_then(|folder| folder.list()).is_ok_and(|names| names.is_empty())
        };
        let is_submodule = |place: &_| {
            pairs
                .iter()
                .any(|pair| pair.place == *place && pair.agent.own.starts_with(self.layout.git()))
        };
        // The last checkpoint must hold all that is there.
        if !large.iter().all(is_empty) || !nested.iter().all(is_submodule) {
            return Ok(None);
        }
        fs::write(self.layout.join(LENT), "")
            .and_then(|()| fs::rename(&self.root, to))
            .to("move", &self.root)?;
        let _ = fs::remove_file(self.layout.scan());
        Ok(self.files.lock().take())
    }

    pub(crate) fn is_lent(&self) -> bool {
        !self.root.exists() && self.layout.join(LENT).exists()
    }

    /// What the tree held when it was lent.
    pub(crate) fn lent_files(&self) -> Result<Node> {
        let id = self.timeline()?.pop().ok_or(crate::Error::NoWorkspace)?.tree;
        node_of(&self.store, "".into(), Entry { kind: Kind::Folder, id, ..Entry::default() }, None)
    }

    /// Makes sure that the session's files are at [`Self::path`].
    pub fn reclaim_tree(&self) -> Result<()> {
        if !self.is_lent() {
            return Ok(());
        }
        let (scratch, mut state) = (self.scratch()?, self.state());
        let staged = Layout(scratch.path().into());
        fill(&self.store, None, &self.lent_files()?, &staged.tree(), Node::default())?;
        Folder::open(&staged.tree())
            .and_then(|tree| tree.make_folders(".git"))
            .to("create", staged.tree())?;
        for pair in std::mem::take(&mut state.pairs) {
            PairMaker { dirs: &self.dirs, record: &self.record, layout: &staged, state: &state }
                .place_git_dir(&pair.place, &pair.user)?;
            state.pairs.push(pair);
        }
        // Another command may have been quicker.
        fs::rename(staged.tree(), &self.root)
            .or_else(|error| if self.root.exists() { Ok(()) } else { Err(error) })
            .to("create", &self.root)?;
        *self.files.lock() = Files::default();
        optional(fs::remove_file(self.layout.join(LENT))).map(drop).to("write to", &self.layout.0)
    }
}

//! Moving git objects from the agent's repository to the user's.
//!
//! The agent's object files are first copied as they are, to `kept`. Git then packs them, and unpacks them
//! into `clean`, which computes every id afresh and checks every object. Only `clean` is believed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::folder::Folder;
use crate::git::Git;
use crate::state::Pair;
use crate::store::Id;
use crate::timeline::GitState;
use crate::workspace::Workspace;

pub(crate) const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// What [`Workspace::commit_staged`] gave, by index and `HEAD`.
pub(crate) type StagedCommits = HashMap<(Option<Id>, Option<String>), Option<String>>;

impl Workspace {
    /// A repository of toprope's own with the user's objects, and those that [`Self::bring_out`] has checked.
    pub fn clean_repository(&self) -> Result<Git> {
        self.own_repository("clean")
    }

    /// The object folder of [`Self::clean_repository`], for use as an alternate.
    pub fn clean_objects(&self) -> Result<PathBuf> {
        self.clean_repository().map(|_| self.layout.join("clean/objects"))
    }

    fn own_repository(&self, name: &str) -> Result<Git> {
        let path = self.layout.join(name);
        let make = || {
            let git = Folder::create(&path)?;
            git.make_folders("refs")?;
            git.write(
                "objects/info/alternates",
                self.store.pool().join("objects").as_os_str().as_encoded_bytes(),
            )?;
            git.write("config", b"[core]\n\tbare = true\n\tattributesFile = /dev/null\n")?;
            let shallow: Vec<_> = self
                .state()
                .pairs
                .iter()
                .filter_map(|pair| fs::read(pair.user.common.join("shallow")).ok())
                .collect();
            (!shallow.is_empty()).then(|| git.write("shallow", &shallow.concat())).transpose()?;
            git.write("HEAD", b"ref: refs/heads/none\n")
        };
        if !path.join("HEAD").exists() {
            make().to("create", &path)?;
        }
        Ok(Git::sealed(&path))
    }

    /// Makes the user's objects as they are now available, and gives the tips of the user's history.
    pub(crate) fn user_tips(&self, pair: &Pair) -> Result<Vec<String>> {
        let mut tips: Vec<_> =
            pair.user.refs()?.into_values().chain(pair.user.head()?.commit).collect();
        self.store.borrow_from(&pair.user)?;
        tips.sort_unstable();
        tips.dedup();
        Ok(tips)
    }

    /// Checks the agent's objects with these ids, and all that they lead to, into the clean repository.
    pub fn bring_out(&self, ids: &[String]) -> Result<()> {
        self.bring_out_of(&self.state().pairs[0], ids)
    }

    pub(crate) fn bring_out_of(&self, pair: &Pair, ids: &[String]) -> Result<()> {
        if let Some(bad) = ids.iter().find(|id| Id::parse(id).is_none()) {
            return Err(Error::Refused(format!(
                "`{}` is not an object's id\nhelp: give all 40 digits",
                toprope_core::text::printable(bad)
            )));
        }
        let (clean, known) = (self.clean_repository()?, self.user_tips(pair)?);
        let missing = lacking(&clean, ids)?;
        if missing.is_empty() {
            return Ok(());
        }
        self.keep_objects()?;
        // In a partial clone, a new tree may name a blob that no one has fetched.
        let is_partial = self
            .config()?
            .settings
            .iter()
            .any(|setting| setting.key == "promisor" || setting.key == "partialclone");
        if let Some((pack, _)) =
            self.pack(&self.own_repository("kept")?, &["--local"], &missing, &known)?
        {
            clean.read_from(
                &["index-pack", "--stdin", if is_partial { "--fsck-objects" } else { "--strict" }],
                pack,
            )?;
        }
        match lacking(&clean, &missing)?.first() {
            None => Ok(()),
            Some(id) => Err(Error::Refused(format!(
                "the session's repository is damaged: object {id} is missing\nhelp: return to a checkpoint with `toprope rollback`"
            ))),
        }
    }

    /// Adds clean objects to the user's repository. Until a ref names them they change nothing there.
    pub(crate) fn deliver(&self, pair: &Pair, ids: &[String]) -> Result<()> {
        const MOST_LOOSE: u32 = 100;
        let (user, known) = (Git::of_user(&pair.user), self.user_tips(pair)?);
        match self.pack(&self.clean_repository()?, &[], ids, &known)? {
            Some((pack, count)) if count <= MOST_LOOSE => {
                user.read_from(&["unpack-objects", "-q"], pack)?
            }
            Some((pack, _)) => user.read_from(&["index-pack", "--stdin"], pack)?,
            None => {}
        }
        self.deliver_lfs(pair)
    }

    /// Copies the agent's LFS objects, each checked against its name, to a git directory of toprope's own.
    pub fn bring_out_large_files(&self, git_dir: &Path) -> Result<()> {
        let from = self.state().pairs[0].agent.open()?;
        Folder::open(git_dir)
            .and_then(|to| crate::pool::mirror_lfs(&from, &to, crate::pool::Sharing::CheckedCopy))
            .to("copy LFS objects to", git_dir)
    }

    fn deliver_lfs(&self, pair: &Pair) -> Result<()> {
        let (Ok(from), to) = (pair.agent.open(), pair.user.open_common()?) else { return Ok(()) };
        crate::pool::mirror_lfs(&from, &to, crate::pool::Sharing::CheckedCopy)
            .to("copy LFS objects to", &pair.user.common)
    }

    /// A pack of what `ids` lead to and `known` do not, with the number of its objects, unless it is empty.
    fn pack(
        &self,
        git: &Git,
        options: &[&str],
        ids: &[String],
        known: &[String],
    ) -> Result<Option<(File, u32)>> {
        let scratch = self.scratch()?;
        let revisions: String = ids
            .iter()
            .map(|id| format!("{id}\n"))
            .chain(known.iter().map(|id| format!("^{id}\n")))
            .collect();
        let arguments = ["pack-objects", "-q", "--revs", "--missing=allow-any"]
            .into_iter()
            .chain(options.iter().copied())
            .map(Path::new);
        let name =
            git.feed(arguments.chain([&*scratch.path().join("new")]), revisions.as_bytes())?;
        let path = scratch.path().join(format!("new-{}.pack", crate::git::line(&name)));
        let mut header = [0; 12];
        File::open(&path).and_then(|mut file| file.read_exact(&mut header)).to("read", &path)?;
        let count = u32::from_be_bytes([header[8], header[9], header[10], header[11]]);
        (count > 0).then(|| Ok((File::open(&path).to("read", &path)?, count))).transpose()
    }

    pub(crate) fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.layout.0).to("write to", &self.layout.0)
    }

    /// A clean commit of what was staged in the agent's repository, on top of its `HEAD`. Nothing if it had conflicts.
    pub(crate) fn commit_staged(&self, pair: &Pair, state: &GitState) -> Result<Option<String>> {
        let key = (state.files.get(OsStr::new("index")).copied(), state.head.commit.clone());
        if let Some(known) = self.staged.lock().get(&key) {
            return Ok(known.clone());
        }
        self.keep_objects()?;
        let (kept, scratch) = (self.own_repository("kept")?, self.scratch()?);
        for (name, id) in state.files.iter().filter(|(name, _)| {
            name.as_encoded_bytes().starts_with(b"sharedindex.") || *name == "index"
        }) {
            let path = if name == "index" {
                scratch.path().join(name)
            } else {
                self.layout.join("kept").join(name)
            };
            fs::write(&path, self.store.get(*id)?).to("write", &path)?;
        }
        let commit =
            commit_index(&kept, &scratch.path().join("index"), state.head.commit.as_deref())?;
        self.bring_out_of(pair, commit.as_slice())?;
        self.staged.lock().insert(key, commit.clone());
        Ok(commit)
    }

    /// As [`Self::commit_staged`], for the user's own index as it is now.
    pub(crate) fn commit_users_staged(
        &self,
        pair: &Pair,
        head: Option<&str>,
    ) -> Result<Option<String>> {
        let (clean, name) =
            (self.clean_repository()?, format!("index-{}", toprope_core::random_hex::<4>()));
        let folder = self.layout.join("clean");
        crate::index::copy(&pair.user, &Folder::open(&folder).to("open", &folder)?, &name)?;
        self.store.borrow_from(&pair.user)?;
        let commit = commit_index(&clean, &folder.join(&name), head);
        let _ = fs::remove_file(folder.join(name));
        commit
    }
}

fn commit_index(git: &Git, index: &Path, parent: Option<&str>) -> Result<Option<String>> {
    let staged = git.clone().with("GIT_INDEX_FILE", index);
    if !staged.run(["ls-files", "--unmerged"])?.is_empty() {
        return Ok(None);
    }
    scaffold(git, &staged.text(["write-tree", "--missing-ok"])?, parent.as_slice()).map(Some)
}

/// A commit that only serves to hand a tree to git.
pub(crate) fn scaffold(git: &Git, tree: &str, parents: &[&str]) -> Result<String> {
    const NO_ONE: &str = "toprope <toprope@localhost> 1 +0000";
    write_commit(
        git,
        tree,
        parents,
        format!("author {NO_ONE}\ncommitter {NO_ONE}\n\nstaged\n").as_bytes(),
    )
}

/// `rest` is all of a commit object that follows its parents.
pub(crate) fn write_commit(git: &Git, tree: &str, parents: &[&str], rest: &[u8]) -> Result<String> {
    let parents: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
    let object = [format!("tree {tree}\n{parents}").as_bytes(), rest].concat();
    Ok(crate::git::line(&git.feed(["hash-object", "-w", "-t", "commit", "--stdin"], &object)?))
}

fn lacking(git: &Git, ids: &[String]) -> Result<Vec<String>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let answers =
        git.feed(["cat-file", "--batch-check=%(objectname)"], (ids.join("\n") + "\n").as_bytes())?;
    Ok(crate::git::line(&answers)
        .lines()
        .filter_map(|line| line.strip_suffix(" missing"))
        .map(str::to_owned)
        .collect())
}

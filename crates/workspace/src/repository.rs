//! Finding a git repository and reading its `HEAD` and index, without starting git.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use gix::hash::Kind::Sha1;
use serde::{Deserialize, Serialize};
use toprope_core::files::optional;

use crate::error::{Context, Error, Result};
use crate::folder::Folder;
use crate::git::Git;
use crate::store::Id;

/// Object ids by the full names of their refs.
pub(crate) type Refs = BTreeMap<String, String>;

/// The root of the checkout that holds `folder`.
/// From then on, no program of the host is taken from it.
pub fn find_root(folder: &Path) -> Result<PathBuf> {
    let folder = fs::canonicalize(folder).to("find", folder)?;
    let root = folder.ancestors().find(|root| GitDir::of(root).is_some());
    root.inspect(|root| toprope_core::programs::distrust(root))
        .map(Path::to_owned)
        .ok_or_else(|| Error::NoRepository(folder.clone()))
}

/// Where git keeps a working tree's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GitDir {
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds objects, refs and configuration. It differs from `own` in a linked worktree.
    pub common: PathBuf,
}

/// A checkout's own repository, or one nested in it such as a submodule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Repository {
    /// Its working tree, from the project's root.
    pub place: PathBuf,
    pub git: GitDir,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The full name of the branch, unless `HEAD` is detached.
    pub branch: Option<String>,
    /// Nothing before the first commit.
    pub commit: Option<String>,
}

impl Head {
    /// The text of the file `HEAD`.
    pub(crate) fn text(&self) -> String {
        match &self.branch {
            Some(branch) => format!("ref: {branch}\n"),
            None => format!("{}\n", self.commit.as_deref().unwrap_or_default()),
        }
    }

    /// The branch as people name it.
    pub fn short_name(&self) -> &str {
        self.branch
            .as_deref()
            .map_or("a detached HEAD", |name| name.trim_start_matches("refs/heads/"))
    }
}

impl GitDir {
    pub fn of(tree: &Path) -> Option<Self> {
        let named = |file: &Path, prefix: &str| {
            let text = fs::metadata(file)
                .ok()
                .filter(fs::Metadata::is_file)
                .and_then(|_| fs::read(file).ok())?;
            let target = OsStr::from_bytes(text.strip_prefix(prefix.as_bytes())?.trim());
            Some(file.parent()?.join(target))
        };
        let dot_git = tree.join(".git");
        let own = fs::canonicalize(named(&dot_git, "gitdir:").unwrap_or(dot_git)).ok()?;
        let common = match named(&own.join("commondir"), "") {
            Some(common) => fs::canonicalize(common).ok()?,
            None => own.clone(),
        };
        (own.join("HEAD").exists() && common.join("objects").is_dir())
            .then_some(Self { own, common })
    }

    pub(crate) fn alone(path: PathBuf) -> Self {
        Self { own: path.clone(), common: path }
    }

    pub(crate) fn open(&self) -> Result<Folder> {
        open_resolved(&self.own)
    }

    pub(crate) fn open_common(&self) -> Result<Folder> {
        open_resolved(&self.common)
    }

    pub(crate) fn uses_reftable(&self) -> bool {
        self.common.join("reftable").is_dir()
    }

    /// `HEAD` of the user's own repository.
    pub fn head(&self) -> Result<Head> {
        if !self.uses_reftable() {
            return self.head_from_files();
        }
        let git = Git::of_user(self);
        Ok(Head {
            branch: git.answer(["symbolic-ref", "--quiet", "HEAD"])?,
            commit: git.answer(["rev-parse", "--quiet", "--verify", "HEAD"])?,
        })
    }

    /// `HEAD` of a repository whose every byte may be the agent's.
    pub(crate) fn head_from_files(&self) -> Result<Head> {
        let text = self.open()?.read("HEAD").to("read HEAD in", &self.own)?.unwrap_or_default();
        let Some(name) = text.strip_prefix(b"ref:") else {
            return Ok(Head { branch: None, commit: commit_id(&text) });
        };
        let name = name.trim().to_str().ok().filter(|name| is_ref_name(name));
        let commit = name.map(|name| self.resolve(name)).transpose()?.flatten();
        Ok(Head { branch: name.map(str::to_owned), commit })
    }

    /// Whether the user's own repository has a file such as `CHERRY_PICK_HEAD`, which in a reftable is a ref.
    pub(crate) fn has_mark(&self, name: &str) -> bool {
        let is_ref = || Git::of_user(self).answer(["rev-parse", "--quiet", "--verify", name]);
        self.own.join(name).exists()
            || (name.ends_with("_HEAD") && self.uses_reftable() && matches!(is_ref(), Ok(Some(_))))
    }

    /// Every ref of the user's own repository.
    pub(crate) fn refs(&self) -> Result<Refs> {
        if !self.uses_reftable() {
            return self.refs_from_files();
        }
        let format = "--format=%(if)%(symref)%(then)%(else)%(objectname) %(refname)%(end)";
        Ok(parse_refs(&Git::of_user(self).run(["for-each-ref", format])?))
    }

    /// Every ref that names an object, in a repository whose every byte may be the agent's.
    pub(crate) fn refs_from_files(&self) -> Result<Refs> {
        let common = self.open_common()?;
        let read = || {
            // Loose refs come first, so one that is packed meanwhile is seen in one place or the other.
            let mut loose = Refs::new();
            for path in common.files_below("refs")? {
                let name = path.to_str().filter(|name| is_ref_name(name));
                loose.extend(
                    name.map(str::to_owned)
                        .zip(common.read(&path)?.and_then(|text| commit_id(&text))),
                );
            }
            let mut refs = parse_refs(&common.read("packed-refs")?.unwrap_or_default());
            refs.append(&mut loose);
            io::Result::Ok(refs)
        };
        read().to("read refs in", &self.common)
    }

    /// The object that a full ref name points to.
    pub(crate) fn resolve(&self, name: &str) -> Result<Option<String>> {
        let common = self.open_common()?;
        let read = |file| common.read(file).to("read refs in", &self.common);
        if let Some(loose) = read(name)? {
            return Ok(commit_id(&loose));
        }
        let packed = read("packed-refs")?.unwrap_or_default();
        let mut refs = packed.lines().filter_map(|line| line.split_once_str(" "));
        Ok(refs.find(|(_, found)| *found == name.as_bytes()).and_then(|(id, _)| commit_id(id)))
    }

    /// The index, or `None` if there is none that git could read either.
    pub(crate) fn index(&self) -> Option<gix::index::State> {
        let folder = self.open().ok()?;
        let written = folder.file("index").ok()?.0.metadata().ok()?.modified().ok()?;
        let bytes = folder.read("index").ok()??;
        let decode =
            || gix::index::State::from_bytes(&bytes, written.into(), Sha1, Default::default());
        let (index, _) = std::panic::catch_unwind(decode).ok()?.ok()?;
        let Some(link) = index.link() else { return Some(index) };
        folder.file(format!("sharedindex.{}", link.shared_index_checksum)).ok()?;
        gix::index::File::at(self.own.join("index"), Sha1, true, Default::default())
            .ok()
            .map(Into::into)
    }
}

/// Opens a path that had no symbolic link in it when it was found, unless one has been put there since.
fn open_resolved(path: &Path) -> Result<Folder> {
    let below_root = path.strip_prefix("/").unwrap_or(path);
    Folder::open(Path::new("/")).and_then(|root| root.folder(below_root)).to("open", path)
}

fn parse_refs(text: &[u8]) -> Refs {
    let parse = |line: &[u8]| {
        let (id, name) = line.split_once_str(" ")?;
        Some((name.to_str().ok().filter(|name| is_ref_name(name))?.to_owned(), commit_id(id)?))
    };
    text.lines().filter_map(parse).collect()
}

pub(crate) fn is_ref_name(name: &str) -> bool {
    name.starts_with("refs/") && gix::validate::reference::name(name.into()).is_ok()
}

/// What git writes for a ref that does not exist.
pub(crate) fn no_id() -> String {
    "0".repeat(40)
}

pub(crate) fn commit_id(text: &[u8]) -> Option<String> {
    Id::parse(text.trim().to_str().ok()?).map(|id| id.to_string())
}

/// An object folder and all those that it borrows from.
pub(crate) fn with_alternates(objects: PathBuf) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut waiting) = (Vec::new(), vec![objects]);
    while let Some(folder) = waiting.pop() {
        let listed = optional(fs::read(folder.join("info/alternates")))?.unwrap_or_default();
        let lines = listed.lines().filter(|line| !line.is_empty() && !line.starts_with(b"#"));
        let others =
            lines.filter_map(|line| folder.join(OsStr::from_bytes(line)).canonicalize().ok());
        waiting.extend(others.filter(|other| !found.contains(other) && *other != folder));
        found.push(folder);
    }
    Ok(found)
}

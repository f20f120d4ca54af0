//! Making the agent's git directory: the user's history, identity and hooks, and none of their logins.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use crate::config::{GitConfig, Setting, quoted};
use crate::error::{Context, Result};
use crate::folder::{Folder, present};
use crate::git::Git;
use crate::repository::{GitDir, Head, Refs};
use crate::stash::Stash;

/// Where the user's objects are inside the sandbox, laid out as in a git directory.
pub(crate) const POOL_INSIDE: &str = "/run/toprope/git/pool";
/// Where the files that the user's own git configuration names are inside the sandbox.
pub(crate) const FILES_INSIDE: &str = "/run/toprope/git";

/// Files that hold a merge, or the like, that is under way.
pub(crate) const OPERATION_FILES: [&str; 7] = [
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
];
pub(crate) const OPERATION_FOLDERS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];
const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";
const COPIED_FILES: [&str; 4] = ["shallow", "info/exclude", "info/attributes", DEFAULT_BRANCH];

pub(crate) struct NewGitDir<'a> {
    pub user: &'a GitDir,
    pub config: &'a GitConfig,
    pub refs: &'a Refs,
    pub head: &'a Head,
    /// The working tree as the agent sees it.
    pub tree: &'a Path,
}

impl NewGitDir<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        let (own, common) = (self.user.open()?, self.user.open_common()?);
        let write = || {
            let target = Folder::create(path)?;
            target.make_folders("refs")?;
            put(
                &target,
                "objects/info/alternates",
                format!("{POOL_INSIDE}/objects\n").as_bytes(),
                0o666,
            )?;
            put(&target, "HEAD", self.head.text().as_bytes(), 0o666)?;
            put(&target, "packed-refs", packed(self.refs).as_bytes(), 0o666)?;
            put(&target, "config", self.config_text().as_bytes(), 0o666)?;
            COPIED_FILES.iter().try_for_each(|name| copy(&common, &target, name.as_ref()))?;
            copy(&own, &target, "info/sparse-checkout".as_ref())?;
            self.copy_hooks(&target)
        };
        write().to("create", path)?;
        let agent = GitDir::alone(fs::canonicalize(path).to("find", path)?);
        if self.user.uses_reftable()
            && let Some(branch) =
                Git::of_user(self.user).answer(["symbolic-ref", "--quiet", DEFAULT_BRANCH])?
        {
            let text = format!("ref: {branch}\n");
            agent.open()?.write(DEFAULT_BRANCH, text.as_bytes()).to("write to", path)?;
        }
        Stash::of_user(self.user)?.write(&agent)
    }

    fn config_text(&self) -> String {
        // These describe the layout of the user's git directory, and the agent's differs.
        let is_layout = |setting: &Setting| {
            (setting.section == "extensions" && setting.key != "partialclone")
                || ["worktree", "bare", "splitindex", "untrackedcache"]
                    .iter()
                    .any(|key| setting.is("core", key))
                || setting.is("lfs", "storage")
                || self.is_host_file(setting)
        };
        let mut text = self.config.render(|setting| setting.local && !is_layout(setting));
        text.push_str("[core]\n\tbare = false\n");
        if self.config.get("core", "hookspath").is_some()
            && hooks_in_tree(self.config, self.tree).is_none()
        {
            let _ = writeln!(text, "\thooksPath = {}", quoted(&format!("{FILES_INSIDE}/hooks")));
        }
        text
    }

    fn is_host_file(&self, setting: &Setting) -> bool {
        let names_file = setting.is("core", "excludesfile") || setting.is("core", "attributesfile");
        names_file
            && !Path::new(&setting.value).starts_with(self.tree)
            && setting.value.starts_with(['/', '~'])
    }

    fn copy_hooks(&self, target: &Folder) -> io::Result<()> {
        let hooks = target.make_folders("hooks")?;
        let Ok(source) = Folder::open(&self.user.common.join("hooks")) else { return Ok(()) };
        for (name, kind) in
            source.list()?.into_iter().filter(|(name, _)| !name.as_bytes().ends_with(b".sample"))
        {
            match kind {
                // It most often leads to a script in the tree, which has the same path inside.
                FileType::Symlink => {
                    rustix::fs::symlinkat(source.read_link(&name)?, &hooks, &name)?
                }
                FileType::Directory => source
                    .files_below(&name)?
                    .iter()
                    .try_for_each(|file| copy(&source, &hooks, file))?,
                _ => copy(&source, &hooks, name.as_ref())?,
            }
        }
        Ok(())
    }
}

/// The folder that `core.hooksPath` names, from the working tree's root, if it lies in that tree.
pub(crate) fn hooks_in_tree(config: &GitConfig, tree: &Path) -> Option<PathBuf> {
    let hooks = toprope_core::pattern::normalize(&tree.join(config.path("core", "hookspath")?));
    hooks.strip_prefix(tree).ok().map(Path::to_owned)
}

/// The user's own configuration file, for every repository inside.
pub(crate) fn global_config(config: &GitConfig) -> String {
    let names_file = |setting: &Setting| {
        ["excludesfile", "attributesfile", "hookspath"].iter().any(|key| setting.is("core", key))
    };
    let mut text = config.render(|setting| {
        !setting.local && !names_file(setting) && !setting.is("init", "templatedir")
    });
    let _ = write!(
        text,
        "[core]\n\texcludesFile = {FILES_INSIDE}/ignore\n\tattributesFile = {FILES_INSIDE}/attributes\n"
    );
    // The supervisor's own settings, for remotes and signing.
    let _ = write!(text, "[include]\n\tpath = {FILES_INSIDE}/config\n");
    text
}

/// Copies a merge or rebase that is under way, so that the agent can go on with it.
pub(crate) fn copy_operation(from: &GitDir, to: &GitDir) -> Result<()> {
    let (source, target) = (from.open()?, to.open()?);
    let copy_all = || {
        OPERATION_FILES.iter().chain(&OPERATION_FOLDERS).try_for_each(|name| {
            target.remove_all(name)?;
            copy(&source, &target, name.as_ref())?;
            source.files_below(name)?.iter().try_for_each(|file| copy(&source, &target, file))
        })
    };
    copy_all().to("copy from", &from.own)
}

/// Points the `.git` of a nested working tree at its git directory.
pub(crate) fn pointer(git_dir: &Path) -> Vec<u8> {
    [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat()
}

pub(crate) fn packed(refs: &Refs) -> String {
    refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect()
}

pub(crate) fn copy(from: &Folder, to: &Folder, path: &Path) -> io::Result<()> {
    let Some((file, stat)) = present(from.file(path))? else { return Ok(()) };
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut &file as &mut &fs::File, &mut bytes)?;
    put(to, path, &bytes, stat.st_mode & 0o777)
}

fn put(folder: &Folder, path: impl AsRef<Path>, bytes: &[u8], mode: u32) -> io::Result<()> {
    if let Some(parent) = path.as_ref().parent().filter(|parent| !parent.as_os_str().is_empty()) {
        folder.make_folders(parent)?;
    }
    folder.create_file(path, mode)?.write_all(bytes)
}

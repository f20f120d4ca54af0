//! What the sandbox shows of the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use toprope_core::Mount;

use crate::create::hidden_in_checkout;
use crate::error::{Context, Result};
use crate::files::Files;
use crate::folder::{self, Folder};
use crate::git_dir::{FILES_INSIDE, POOL_INSIDE, global_config, hooks_in_tree, pointer};
use crate::state::{State, plain};
use crate::workspace::Workspace;

impl Workspace {
    /// The mounts for a sandbox that is about to start.
    pub fn mounts(&self) -> Result<Vec<Mount>> {
        let mut mounts = vec![Mount::read_only(self.store.pool(), POOL_INSIDE)];
        mounts.push(self.bind(&self.root, &self.record.project));
        mounts.extend(self.git_settings()?);
        mounts.extend(if self.record.here {
            self.checkout_mounts()?
        } else {
            self.private_mounts()?
        });
        Ok(mounts)
    }

    fn bind(&self, source: &Path, target: &Path) -> Mount {
        Mount::Bind {
            source: source.into(),
            target: target.into(),
            writable: !self.options.read_only,
        }
    }

    fn git_settings(&self) -> Result<Vec<Mount>> {
        let (config, inside) = (self.config()?, Path::new(FILES_INSIDE));
        // Not `~/.gitconfig`, which stays free for `git config --global`.
        let mut mounts =
            vec![Mount::file(self.dirs.home.join(".config/git/config"), global_config(config))];
        for (name, file) in
            [("ignore", config.excludes_file()), ("attributes", config.attributes_file())]
        {
            mounts.extend(fs::read(file).ok().map(|text| Mount::file(inside.join(name), text)));
        }
        let hooks = config
            .path("core", "hookspath")
            .filter(|_| hooks_in_tree(config, &self.record.project).is_none());
        let hooks =
            hooks.map(|hooks| self.record.project.join(hooks)).filter(|hooks| hooks.is_dir());
        mounts.extend(hooks.map(|hooks| Mount::read_only(hooks, inside.join("hooks"))));
        Ok(mounts)
    }

    fn private_mounts(&self) -> Result<Vec<Mount>> {
        let (project, tree) = (&self.record.project, self.tree()?);
        let mut mounts = vec![self.bind(&self.layout.git(), &project.join(".git"))];
        // An overlaid folder that the agent removed or replaced is an ordinary part of the tree from then on.
        let is_mount_point = |path: &Path| {
            tree.folder(path).and_then(|folder| folder.list()).is_ok_and(|names| names.is_empty())
        };
        let (overlays, gone): (Vec<_>, Vec<_>) =
            self.state().overlays.into_iter().partition(|overlay| is_mount_point(&overlay.path));
        if !gone.is_empty() {
            self.change_state(|state| state.overlays = overlays.clone())?;
        }
        let changes = |name: &str| self.layout.join("overlays").join(name);
        gone.iter().try_for_each(|overlay| {
            folder::remove_all(&changes(&overlay.name)).to("remove", changes(&overlay.name))
        })?;
        mounts.extend(overlays.iter().map(|overlay| {
            let (files, changes, target) = (
                overlay.snapshot.join("files"),
                changes(&overlay.name),
                project.join(&overlay.path),
            );
            match self.options.read_only {
                true => Mount::read_only(files, target),
                false => Mount::Overlay {
                    lower: vec![files],
                    upper: changes.join("upper"),
                    work: changes.join("work"),
                    target,
                },
            }
        }));
        Ok(mounts)
    }

    /// The agent's git directories go over the user's, which no sandbox ever sees.
    fn checkout_mounts(&self) -> Result<Vec<Mount>> {
        let (project, state) = (&self.record.project, self.state());
        let mut mounts = Vec::new();
        let root_inside = self.git_dir_inside(&state, 0);
        for (number, pair) in state.pairs.iter().enumerate() {
            let (dot_git, mut inside) =
                (project.join(&pair.place).join(".git"), self.git_dir_inside(&state, number));
            match pair.agent.own.strip_prefix(self.layout.git()).ok().filter(|_| number > 0) {
                Some(module) => inside = root_inside.join(module),
                None => mounts.push(self.bind(&pair.agent.own, &inside)),
            }
            if inside != dot_git {
                mounts.push(Mount::file(&dot_git, pointer(&inside)));
            }
            let in_tree = [&pair.user.own, &pair.user.common]
                .into_iter()
                .filter(|git| git.starts_with(project));
            mounts.extend(
                in_tree.filter(|git| !git.iter().any(|name| name == ".git")).map(Mount::mask),
            );
        }
        if !self.is_new {
            // The user may have added secrets since the last run.
            *self.files.lock() = Files::new(Some(self.scan_checkout()?));
        }
        let (hidden, fixed) = self.with_files(|files| {
            let fixed = self.bounds.read().protected_in(files);
            let unpaired = files.paths(&|node| node.repository.is_some()).into_iter();
            let unpaired =
                unpaired.filter(|place| !state.pairs.iter().any(|pair| pair.place == *place));
            let fixed: Vec<_> =
                fixed.into_iter().chain(unpaired.map(|place| place.join(".git"))).collect();
            Ok((hidden_in_checkout(project, files, &self.options)?, fixed))
        })?;
        let tree = Folder::open(project).to("open", project)?;
        // A mount on a link would go on whatever it leads to; the watcher holds those.
        let is_plain = |path: &&PathBuf| tree.folder(path).is_ok() || tree.file(path).is_ok();
        let fixed = fixed.iter().chain(&state.obeyed).filter(is_plain);
        mounts.extend(fixed.map(|path| Mount::read_only(project.join(path), project.join(path))));
        mounts.extend(plain(&hidden).iter().map(|path| Mount::mask(project.join(path))));
        if hidden != state.withheld {
            self.change_state(|state| state.withheld = hidden)?;
        }
        Ok(mounts)
    }

    /// Where git inside finds the project's git directory.
    pub fn root_git_dir_inside(&self) -> PathBuf {
        match self.record.here {
            true => self.git_dir_inside(&self.state(), 0),
            false => self.record.project.join(".git"),
        }
    }

    fn git_dir_inside(&self, state: &State, number: usize) -> PathBuf {
        let dot_git = self.record.project.join(&state.pairs[number].place).join(".git");
        if dot_git.is_dir() { dot_git } else { Path::new(FILES_INSIDE).join(number.to_string()) }
    }
}

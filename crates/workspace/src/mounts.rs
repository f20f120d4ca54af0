//! What the sandbox shows of the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use toprope_core::Mount;

use crate::create::hidden_in_checkout;
use crate::error::{Context, Result};
use crate::files::Files;
use crate::folder::{self, Folder};
use crate::git_dir::{FILES_INSIDE, POOL_INSIDE, copy, global_config, hooks_in_tree, pointer};
use crate::state::{State, plain};
use crate::workspace::Workspace;

impl Workspace {
    /// The mounts for a sandbox that is about to start.
    pub fn mounts(&self) -> Result<Vec<Mount>> {
        let mut mounts = vec![Mount::read_only(self.store.pool(), POOL_INSIDE)];
        mounts.push(self.bind(&self.root, &self.record.project));
        mounts.extend(if self.record.here {
            self.checkout_mounts()?
        } else {
            self.private_mounts()?
        });
        // Last, since only now is it known what is masked.
        mounts.extend(self.git_settings()?);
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
        let ignored =
            [fs::read(config.excludes_file()).unwrap_or_default(), self.masks_as_patterns()]
                .concat();
        for (name, text) in [
            ("ignore", ignored),
            ("attributes", fs::read(config.attributes_file()).unwrap_or_default()),
        ] {
            mounts.extend((!text.is_empty()).then(|| Mount::file(inside.join(name), text)));
        }
        let hooks = config
            .path("core", "hookspath")
            .filter(|_| hooks_in_tree(config, &self.record.project).is_none());
        let hooks =
            hooks.map(|hooks| self.record.project.join(hooks)).filter(|hooks| hooks.is_dir());
        mounts.extend(hooks.map(|hooks| Mount::read_only(hooks, inside.join("hooks"))));
        Ok(mounts)
    }

    /// Git must ignore a masked file, or `git add .` would stop at it. Each pattern starts at the file's repository.
    fn masks_as_patterns(&self) -> Vec<u8> {
        let (state, mut patterns) = (self.state(), Vec::new());
        for path in plain(&state.withheld).iter().filter(|_| self.record.here) {
            let inner = state.pairs.iter().filter_map(|pair| path.strip_prefix(&pair.place).ok());
            let name = inner.min_by_key(|name| name.as_os_str().len()).unwrap_or(path);
            patterns.extend(b"\n/");
            for &byte in name.as_os_str().as_encoded_bytes() {
                match byte {
                    b'\n' => patterns.push(b'?'),
                    b'\\' | b'*' | b'?' | b'[' | b' ' => patterns.extend([b'\\', byte]),
                    _ => patterns.push(byte),
                }
            }
        }
        patterns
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
        mounts.extend(self.own_husky_folder(&tree)?);
        mounts.extend(plain(&hidden).iter().map(|path| Mount::mask(project.join(path))));
        if hidden != state.withheld {
            self.change_state(|state| state.withheld = hidden)?;
        }
        Ok(mounts)
    }

    /// Husky rewrites the hooks in `.husky/_` at each `npm install`. It gets a copy, which the user's git never runs.
    fn own_husky_folder(&self, tree: &Folder) -> Result<Option<Mount>> {
        let hooks = hooks_in_tree(self.config()?, &self.record.project)
            .filter(|hooks| hooks.ends_with("_"));
        let Some((source, hooks)) =
            hooks.and_then(|hooks| Some((tree.folder(&hooks).ok()?, hooks)))
        else {
            return Ok(None);
        };
        let own = self.layout.join("husky");
        let copy_all = || {
            folder::remove_all(&own)?;
            let target = Folder::create(&own)?;
            source.list()?.iter().try_for_each(|(name, _)| copy(&source, &target, name.as_ref()))
        };
        copy_all().to("create", &own)?;
        Ok(Some(self.bind(&own, &self.record.project.join(hooks))))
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

//! The host's paths that a sandbox shows or hides, by the policy or by a person's answer.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use toprope_core::pattern::normalize;
use toprope_core::{Action, ActionKind, Mount, Profile};

use crate::{Error, Session};

/// The sandbox has its own of these.
const OWN_FOLDERS: [&str; 4] = ["/proc", "/dev", "/sys", "/run"];

impl Session {
    /// `[sandbox]`'s paths, and those that a person has opened for good.
    pub(crate) fn opened_paths(&self) -> Result<Vec<Mount>, Error> {
        let policy = self.policy();
        let read = policy.sandbox().read.iter().map(|path| (path.clone(), false));
        let write = policy.sandbox().write.iter().map(|path| (path.clone(), self.may_write()));
        let mut mounts = Vec::new();
        for (path, writable) in read.chain(write) {
            if path.parent().is_none()
                || path.starts_with(&self.dirs.state)
                || path.starts_with(&self.opened.project)
            {
                return Err(Error::Refused(format!(
                    "`[sandbox]` cannot open `{}`\nhelp: name a narrower path, outside the project and toprope's state",
                    path.display()
                )));
            }
            // Only what exists can be masked, and the agent must not be the one to make it.
            if writable && self.dirs.config.starts_with(&path) {
                std::fs::create_dir_all(&self.dirs.config)
                    .map_err(Error::state(&self.dirs.config))?;
            }
            match path.exists() {
                true => mounts.push(Mount::Bind { source: path.clone(), target: path, writable }),
                false => self.tell_user(&format!(
                    "`[sandbox]` names `{}`, which does not exist",
                    path.display()
                )),
            }
        }
        let hidden = LazyCell::new(|| self.hidden_paths());
        let grants = self.stored_grants().into_iter().filter(|grant| grant.kind.takes_path());
        let granted = grants.filter_map(|grant| self.path_to_open(&grant, &hidden));
        mounts.extend(granted.map(|(path, writable)| Mount::Bind {
            source: path.clone(),
            target: path,
            writable,
        }));
        Ok(mounts)
    }

    /// The toolchains and caches in which a change is the session's alone.
    pub(crate) fn own_caches(&self) -> Vec<PathBuf> {
        let (policy, project) = (self.policy(), &self.opened.project);
        let edits = self.stored_grants().into_iter().filter(|grant| grant.kind == ActionKind::Edit);
        let granted = edits
            .map(|it| policy.absolute(it.resource.trim_end_matches(['*', '/']).as_ref(), project));
        let shared: Vec<_> =
            granted.chain(policy.sandbox().write.clone()).chain([project.clone()]).collect();
        let folders =
            toprope_sandbox::toolchain_folders(&self.dirs.home, |name| std::env::var_os(name));
        let is_own = |folder: &PathBuf| {
            folder.is_absolute()
                && !self.dirs.home.starts_with(folder)
                && !shared
                    .iter()
                    .any(|shared| shared.starts_with(folder) || folder.starts_with(shared))
        };
        folders.filter(is_own).collect()
    }

    /// What stays masked even inside a folder that is shown.
    pub(crate) fn hidden_paths(&self) -> Vec<PathBuf> {
        let policy = self.policy();
        let denied = policy
            .read_denials()
            .into_iter()
            .flat_map(|pattern| pattern.fixed_prefixes(policy.roots()));
        let outside = denied.filter(|path| !path.starts_with(&self.opened.project));
        let secret = outside.chain(toprope_policy::secret_places(&self.dirs.home));
        let opened = |path: &PathBuf| {
            [&policy.sandbox().read, &policy.sandbox().write]
                .iter()
                .any(|paths| paths.contains(path))
        };
        let masked = secret.filter(|path| {
            !opened(path) && path.exists() && policy.hides(path, path.is_dir()).is_some()
        });
        masked.chain([self.dirs.state.clone(), self.dirs.config.clone()]).collect()
    }

    /// Makes an approved action on one of the host's paths work.
    pub(crate) fn open_path(&self, granted: &Action) -> Result<(), Error> {
        let Some(sandbox) = self.running_sandbox().filter(|_| granted.kind.takes_path()) else {
            return Ok(());
        };
        let Some((path, writable)) = self.path_to_open(granted, &self.hidden_paths()) else {
            return Ok(());
        };
        sandbox.show(&path, writable)?;
        if writable
            && ![&*self.dirs.home, "/tmp".as_ref(), "/var/tmp".as_ref()]
                .iter()
                .any(|own| path.starts_with(own))
        {
            self.tell_user(&format!(
                "`{}` is outside your home folder, so it can be read now, and written once the session is resumed \
                 with a lasting grant",
                path.display()
            ));
        }
        Ok(())
    }

    /// By the session's own profile, since mounts outlast a stage. An observing stage seals them.
    fn may_write(&self) -> bool {
        self.opened.profile != Profile::Observer
    }

    /// A path is opened only if it exists, and holds neither the project nor anything that must stay hidden.
    pub(crate) fn path_to_open(
        &self,
        grant: &Action,
        hidden: &[PathBuf],
    ) -> Option<(PathBuf, bool)> {
        let named = grant.resource.trim_end_matches(['*', '/']);
        let path = normalize(&self.policy().absolute(Path::new(named), &self.opened.project));
        let real = path.canonicalize().ok()?;
        let overlaps = |path: &Path| {
            hidden
                .iter()
                .chain([&self.opened.project])
                .any(|kept| kept.starts_with(path) || path.starts_with(kept))
                || OWN_FOLDERS.iter().any(|own| path.starts_with(own))
                || self.dirs.home.starts_with(path)
        };
        let writable = grant.kind == ActionKind::Edit && self.may_write();
        let opens = !overlaps(&path) && !overlaps(&real) && (real.is_file() || real.is_dir());
        if opens && writable {
            toprope_core::programs::distrust(&path);
        }
        opens.then_some((path, writable))
    }
}

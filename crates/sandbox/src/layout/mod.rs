//! Choosing what a sandbox shows of the host.

mod masks;
mod programs;
mod settings;
mod system;
pub mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::Access;
use toprope_core::files::optional;
use toprope_core::pattern::normalize;
use toprope_core::{INSIDE_BINARY, INSIDE_DIR, Mount};

use crate::error::{During, Error};
use crate::wire::Layout;

/// What to put in a sandbox, besides the system and the user's toolchains.
#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// The user's home folder. Inside, that path holds a folder of `scratch`.
    pub home: PathBuf,
    /// What the user calls it, which may lead there through a link.
    pub home_as_typed: Option<PathBuf>,
    /// The project's root.
    pub tree: PathBuf,
    /// Whether the tree is the user's own checkout, where the host's programs may listen.
    pub shared_tree: bool,
    /// A folder for what is written to the home folder and to caches. One sandbox uses it at a time.
    pub scratch: PathBuf,
    /// Another sandbox's `scratch`, whose caches show through.
    pub scratch_below: Option<PathBuf>,
    /// What [`crate::environment`] gave, and any additions.
    pub variables: BTreeMap<OsString, OsString>,
    /// Programs that come with their install folders, as those on `PATH` do.
    pub programs: Vec<PathBuf>,
    /// Host paths to mask wherever another mount would show them.
    pub hidden: Vec<PathBuf>,
    pub mounts: Vec<Mount>,
    /// Names that run toprope's own binary, ahead of the rest of `PATH`.
    pub shims: Vec<String>,
    /// In bytes, for the processes and the folders that are kept in memory together.
    pub memory_limit: u64,
}

impl Spec {
    /// Gives the file system to build, and completes `variables`.
    pub(crate) fn lay_out(&mut self) -> Result<Layout, Error> {
        let own_home = self.scratch.join("home");
        fs::create_dir_all(&own_home).during("make its home folder")?;
        let mut layout = Layout { tree: self.tree.clone(), ..Layout::default() };
        system::add(&mut layout);
        layout.mounts.push(Mount::writable(&own_home, &self.home));
        self.home_as_typed.iter().for_each(|typed| drop(layout.follow(typed)));
        toolchains::add(self, &mut layout);
        programs::add(self, &mut layout);
        self.add_own_programs(&mut layout)?;
        settings::add(self, &mut layout);
        layout.mounts.append(&mut self.mounts);

        layout.socket_folders = vec![INSIDE_DIR.into()];
        layout.socket_folders.extend(layout.mounts.iter().filter_map(opened_socket));
        layout.socket_folders.extend((!self.shared_tree).then(|| self.tree.clone()));
        masks::add(self, &mut layout);
        layout.mounts.sort_by_key(|mount| mount.target().components().count());
        layout.pinned = masks::movable_holders(&layout.mounts);
        // Ending a process frees no file, so the files leave room for the processes.
        layout.scratch_bytes = self.memory_limit / 2;
        let targets = layout.mounts.iter().map(Mount::target);
        for path in targets.filter_map(|target| target.strip_prefix(&self.home).ok()) {
            clear_way(&own_home, path).during("tidy its home folder")?;
        }
        Ok(layout)
    }

    fn add_own_programs(&mut self, layout: &mut Layout) -> Result<(), Error> {
        let folder = Path::new(INSIDE_DIR).join("bin");
        layout.mounts.push(Mount::read_only(
            std::env::current_exe().during("find toprope's binary")?,
            INSIDE_BINARY,
        ));
        layout.links.extend(self.shims.iter().map(|name| (folder.join(name), "toprope".into())));
        let path = [folder].into_iter().chain(self.path_folders());
        self.variables.insert("PATH".into(), std::env::join_paths(path).during("set PATH")?);
        self.variables.insert("HOME".into(), self.home.clone().into());
        // pnpm would otherwise put its store in the tree, which is a mount of its own.
        let own = self
            .variable("PNPM_HOME")
            .map_or_else(|| self.home.join(".local/share/pnpm"), PathBuf::from);
        let store = own.join("store");
        for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
            if self.tree.join("pnpm-lock.yaml").exists() {
                self.variables.entry(name.into()).or_insert_with(|| store.clone().into());
            }
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(&OsString::from(name))
    }

    fn path_folders(&self) -> Vec<PathBuf> {
        std::env::split_paths(
            self.variable("PATH").unwrap_or(&"/usr/local/bin:/usr/bin:/bin".into()),
        )
        .collect()
    }

    /// Whether a folder may be shown whole as part of a toolchain: it holds no home folder and no project.
    fn is_narrow(&self, folder: &Path) -> bool {
        let broad = [
            &self.home.join(".local/share"),
            &self.home.join(".config"),
            &self.home.join(".cache"),
            &self.tree,
        ];
        folder.is_absolute()
            && !folder.starts_with(&self.tree)
            && !broad.iter().any(|broad| broad.starts_with(folder))
            && !["/tmp", "/var/tmp", "/run", "/home", "/dev", "/proc"]
                .iter()
                .any(|own| Path::new(own).starts_with(folder))
    }
}

impl Layout {
    fn shows(&self, path: &Path) -> bool {
        self.mounts.iter().any(|mount| shows_host_path(mount, path))
    }

    /// Gives a path's real place, and copies the links on the way that no mount shows. Links in the tree are
    /// the repository's word, and are not followed.
    fn follow(&mut self, path: &Path) -> PathBuf {
        const MAX_LINKS: usize = 40;
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            let outside = path
                .ancestors()
                .filter(|above| above.is_absolute() && !above.starts_with(&self.tree));
            let links =
                outside.filter_map(|above| Some((above.to_owned(), fs::read_link(above).ok()?)));
            let Some((link, target)) = links.last() else { break };
            let real = link.parent().unwrap_or(&link).join(&target);
            path = normalize(&real.join(path.strip_prefix(&link).unwrap_or(&path)));
            if !self.shows(&link) && !self.links.iter().any(|(known, _)| *known == link) {
                self.links.push((link, target));
            }
        }
        path
    }
}

/// Removes a link that an earlier run left on the way to a mount point. It could lead the mount to one place, and
/// the masks that belong on it to another.
fn clear_way(own_home: &Path, path: &Path) -> io::Result<()> {
    let mut place = own_home.to_owned();
    for name in path {
        // The agent may have closed the folder, which would not stop the first process.
        if rustix::fs::access(&place, Access::EXEC_OK | Access::WRITE_OK).is_err() {
            fs::set_permissions(&place, fs::Permissions::from_mode(0o700))?;
        }
        place.push(name);
        match optional(place.symlink_metadata())? {
            Some(found) if found.is_symlink() => return fs::remove_file(place),
            Some(found) if found.is_dir() => {}
            _ => break,
        }
    }
    Ok(())
}

/// A socket of the host that was opened for writing by its own name.
fn opened_socket(mount: &Mount) -> Option<PathBuf> {
    let Mount::Bind { source, target, writable: true } = mount else { return None };
    (source == target && fs::metadata(source).ok()?.file_type().is_socket()).then(|| target.clone())
}

/// Whether a mount shows the host's `path` at that same path.
fn shows_host_path(mount: &Mount, path: &Path) -> bool {
    path.starts_with(mount.target())
        && match mount {
            Mount::Bind { source, target, .. } => source == target,
            Mount::Overlay { lower, target, .. } => lower.contains(target),
            Mount::Mask { .. } | Mount::File { .. } => false,
        }
}

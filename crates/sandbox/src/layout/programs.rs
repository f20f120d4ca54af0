//! What is on `PATH`, and the command itself, with their install folders.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use toprope_core::Mount;

use super::Spec;
use crate::wire::Layout;

pub(super) fn add(spec: &Spec, layout: &mut Layout) {
    let mut wanted = BTreeSet::new();
    let mut programs = spec.programs.clone();
    for folder in spec.path_folders() {
        let folder = layout.follow(&folder);
        if spec.is_narrow(&folder) && !layout.shows(&folder) && folder.is_dir() {
            // Installers put links here, to programs that live elsewhere.
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let links =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            programs.extend(links.map(|entry| entry.path()));
            wanted.insert(install_folder(spec, &folder).unwrap_or(folder));
        }
    }
    programs.extend(spec.variable("VIRTUAL_ENV").map(|venv| Path::new(venv).join("bin/python")));
    programs.push(spec.tree.join(".venv/bin/python"));
    for program in programs {
        let program = program
            .parent()
            .zip(program.file_name())
            .map_or(program.clone(), |(folder, name)| layout.follow(folder).join(name));
        // The repository's own links are not trusted to name anything but an installed Python.
        let from_tree = program.starts_with(&spec.tree);
        for file in
            link_chain(&program).filter(|file| !file.starts_with(&spec.tree) && is_program(file))
        {
            let installed = file.parent().and_then(|folder| install_folder(spec, folder));
            match installed {
                Some(folder) if !from_tree || folder.join("include").is_dir() => {
                    wanted.insert(folder)
                }
                None if !from_tree => wanted.insert(file),
                _ => false,
            };
        }
    }
    // A folder sorts before what it holds.
    for path in wanted {
        let real = layout.follow(&path);
        if !layout.shows(&real) && spec.is_narrow(&real) {
            layout.mounts.push(Mount::read_only(&real, &real));
        }
    }
}

fn is_program(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

/// A path, and each that its links lead through.
fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MAX_LINKS: usize = 8;
    let next = |link: &PathBuf| {
        let target = fs::read_link(link).ok()?;
        Some(toprope_core::pattern::normalize(&link.parent()?.join(target)))
    };
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS)
}

/// The whole installation that a folder of programs belongs to, if it is recognisably one.
fn install_folder(spec: &Spec, folder: &Path) -> Option<PathBuf> {
    let packages = folder.ancestors().filter(|above| above.ends_with("node_modules")).last();
    let prefix = folder.parent().filter(|prefix| {
        let has_libraries = ["lib", "libexec"].iter().any(|name| prefix.join(name).is_dir());
        // Version managers are git checkouts; any other checkout is someone's project.
        has_libraries
            && (folder.ends_with("shims")
                || (folder.ends_with("bin") && !prefix.join(".git").exists()))
    });
    packages.or(prefix).filter(|found| spec.is_narrow(found)).map(Path::to_owned)
}

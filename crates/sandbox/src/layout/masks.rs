//! Keeping the host's secrets and sockets hidden in the folders that are shown.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use toprope_core::Mount;

use super::{Spec, shows_host_path};
use crate::kernel;
use crate::wire::Layout;

pub(super) fn add(spec: &Spec, layout: &mut Layout) {
    // Either a secret or the folder that shows it may be named through a link.
    let shown = layout.mounts.iter().filter(|mount| shows_host_path(mount, mount.target()));
    let shown: Vec<_> = shown
        .filter_map(|mount| Some((mount.target().canonicalize().ok()?, mount.target())))
        .collect();
    let places = |path: &PathBuf| {
        let real = path.canonicalize().ok();
        let place = |(folder, target): &(PathBuf, &Path)| {
            let below = real.as_ref()?.strip_prefix(folder).ok()?;
            Some(target.components().chain(below.components()).collect::<PathBuf>())
        };
        shown.iter().filter_map(place).collect::<Vec<_>>()
    };
    let stands_in = |path: &PathBuf| {
        layout.mounts.iter().any(|it| matches!(it, Mount::File { target, .. } if target == path))
    };
    // The tree's own secrets come with its mounts, since git must be told of them.
    let secrets = spec.hidden.iter().flat_map(places).filter(|path| !path.starts_with(&spec.tree));
    let sockets = if kernel::guards_sockets() { BTreeSet::new() } else { host_sockets() };
    let sockets = sockets.iter().flat_map(places).filter(|path| {
        !layout.socket_folders.iter().any(|open| path.starts_with(open))
            && path.metadata().is_ok_and(|file| file.file_type().is_socket())
    });
    let masked: BTreeSet<_> = secrets.chain(sockets).filter(|path| !stands_in(path)).collect();
    layout.mounts.extend(masked.into_iter().map(Mount::mask));
}

/// The paths that programs on the host listen on.
fn host_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let path = |line: &[u8]| {
        let start = line.windows(2).position(|pair| pair == b" /")?;
        Some(OsStr::from_bytes(&line[start + 1..]).into())
    };
    table.split(|byte| *byte == b'\n').filter_map(path).collect()
}

/// The host's folders that hold a mask and could be renamed from inside. The next run would miss the secret
/// under its new path. `mounts` is in the order that they go on.
pub(super) fn movable_holders(mounts: &[Mount]) -> Vec<PathBuf> {
    let (masks, others): (Vec<_>, Vec<_>) =
        mounts.iter().partition(|mount| matches!(mount, Mount::Mask { .. }));
    let holders: BTreeSet<_> =
        masks.iter().flat_map(|mask| mask.target().ancestors().skip(1)).collect();
    let is_movable = |folder: &&Path| {
        let innermost = others.iter().rfind(|mount| folder.starts_with(mount.target()));
        matches!(innermost, Some(Mount::Bind { source, target, writable: true }) if source == target && target != folder)
    };
    holders.into_iter().filter(is_movable).map(Path::to_owned).collect()
}

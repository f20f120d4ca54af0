//! The system's own folders, read-only. `/run` and most of `/var` stay out, since they hold the host's sockets.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use toprope_core::Mount;

use crate::wire::Layout;

const FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /snap \
    /var/cache/fontconfig /var/lib/ca-certificates /var/lib/dpkg /run/current-system";

pub(super) fn add(layout: &mut Layout) {
    for folder in FOLDERS.split(' ').map(Path::new) {
        let real = layout.follow(folder);
        if !layout.shows(&real) && real.is_dir() {
            layout.mounts.push(Mount::read_only(&real, &real));
        }
    }
    if rustix::process::geteuid().is_root() {
        mask_private(Path::new("/etc"), &mut layout.mounts);
    }
}

/// Root owns the system's secrets, and so could read them without any capability.
fn mask_private(folder: &Path, mounts: &mut Vec<Mount>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        match entry.metadata() {
            Ok(found) if found.mode() & 0o004 == 0 && found.len() > 0 => {
                mounts.push(Mount::mask(entry.path()))
            }
            Ok(found) if found.is_dir() => mask_private(&entry.path(), mounts),
            _ => {}
        }
    }
}

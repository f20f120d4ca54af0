//! Small files that tools need inside.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use toprope_core::Mount;
use toprope_core::files::read_text;

use super::Spec;
use crate::wire::Layout;

/// From the home folder.
const FILES: [&str; 2] = [".tool-versions", ".inputrc"];

/// Only the user's start-up files define nvm, and those hold secrets too. This one loads it at its
/// first use, since that takes longer than most commands do.
const NVM: &str = "nvm() { unset -f nvm; . \"$NVM_DIR/nvm.sh\" --no-use; nvm \"$@\"; }\n";

pub(super) fn add(spec: &Spec, layout: &mut Layout) {
    for file in FILES.map(|file| spec.home.join(file)) {
        layout.mounts.extend(read_text(&file).map(|text| Mount::file(file, text)));
    }
    let functions = spec.variable("NVM_DIR").map_or("", |_| NVM);
    if !functions.is_empty() {
        layout
            .mounts
            .extend([".bashrc", ".zshrc"].map(|file| Mount::file(spec.home.join(file), functions)));
    }
    // `/etc/profile` resets PATH in the login shells that agents start.
    if let Some(path) = spec.variable("PATH") {
        let quoted =
            path.as_bytes().split(|byte| *byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]);
        layout.mounts.push(Mount::file(
            spec.home.join(".profile"),
            [b"export PATH='", &*quoted, b"'\n", functions.as_bytes()].concat(),
        ));
    }
    layout.mounts.extend(passwd_with_user(spec));
}

/// An account from a directory service cannot be looked up inside, and ssh, git and PostgreSQL need it.
fn passwd_with_user(spec: &Spec) -> Option<Mount> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let passwd = fs::read_to_string("/etc/passwd").ok()?;
    if passwd.lines().any(|line| line.split(':').nth(2) == Some(&user.to_string())) {
        return None;
    }
    let entry = format!("{}:x:{user}:{group}::{}:/bin/sh", crate::user_name(), spec.home.display());
    Some(Mount::file("/etc/passwd", format!("{}\n{entry}\n", passwd.trim_end())))
}

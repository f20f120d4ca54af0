//! The start and end of a session.

use crate::rig;
use crate::timer::{command, compare};

pub fn measure() {
    let rig = rig();
    let mut bubblewrap = rig.command("bwrap");
    bubblewrap
        .args("--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp true".split(' '));
    let contenders = vec![
        command("bubblewrap", bubblewrap),
        command("bare", rig.command("true")),
        command("toprope run --here", rig.run_command(&["--here"], &["true"])),
        command("toprope run", rig.run_command(&[], &["true"])),
    ];
    compare("start and end of `true`, small repository", 50, contenders);
}

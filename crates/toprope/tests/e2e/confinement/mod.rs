//! What the sandbox holds, seen from inside. These tests also run as root.

mod calls;
mod files;
mod kernels;
mod masks;
mod memory;
mod processes;
mod streams;
mod toolchains;
mod version_managers;

use toprope_testkit::Rig;

const MODES: [&[&str]; 2] = [&[], &["--here"]];

/// Shows that a script prints `sign` without toprope, and in neither mode with it.
#[track_caller]
fn only_outside(rig: &Rig, script: &str, sign: &str) {
    rig.bare(script).stdout_has(sign);
    for mode in MODES {
        let outcome = rig.roped(mode, &format!("echo began; {script}"));
        assert!(
            !outcome.stdout_has("began").stdout.contains(sign),
            "{mode:?} {script}: {outcome:?}"
        );
    }
}

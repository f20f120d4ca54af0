//! `toprope verify` without an agent, which must take under 2 s.

use crate::rig;
use crate::timer::{command, compare};

pub fn measure() {
    let rig = rig();
    compare(
        "verify, without an agent",
        10,
        vec![command("toprope", rig.toprope_command(&["verify"]))],
    );
}

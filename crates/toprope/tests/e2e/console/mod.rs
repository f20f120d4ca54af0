//! The web console, in headless Chromium and over plain HTTP.

mod guards;
mod journey;

use toprope_testkit::Rig;

fn id_of(rig: &Rig, name: &str) -> String {
    rig.list(&["audit", name])[0]["session_id"].as_str().unwrap().into()
}

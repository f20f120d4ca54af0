//! The Debian package, unpacked away from the checkout.

use toprope_testkit::Run;

use crate::rig;

#[test]
fn the_package_runs_a_session_and_brings_its_manual() {
    let rig = rig();
    let mut package = rig.command(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/package"));
    package.arg(rig.binary()).arg(rig.root()).env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let file = package.run().succeeds().stdout.trim().to_owned();
    rig.command("dpkg-deb").args(["--extract", &file, "../root"]).run().succeeds();

    rig.bare("../root/usr/bin/toprope run -- sh -c 'touch made && echo roped'")
        .succeeds()
        .stdout_has("roped");
    assert!(!rig.exists("made"));
    rig.bare("zcat ../root/usr/share/man/man1/toprope-run.1.gz").succeeds().stdout_has("report");
    rig.bare("source ../root/usr/share/bash-completion/completions/toprope; COMP_WORDS=(toprope res); COMP_CWORD=1; _toprope toprope res toprope; echo $COMPREPLY")
        .stdout_has("resume");
    assert!(rig.read("~/root/usr/share/toprope/apparmor").contains("/usr/bin/toprope"));
    // AppArmor 3 fails on the profile, so only `postinst` may put it where it is loaded.
    assert!(!rig.exists("~/root/etc"));
}

//! Why a system refuses user namespaces, and what lifts that.

use std::path::{Path, PathBuf};

const PROFILE: &str = include_str!("../../../../packaging/apparmor/toprope");
const PACKAGED: &str = "/usr/bin/toprope";

pub const DOCKER_SETTINGS: &str = "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

fn setting(name: &str) -> Option<String> {
    Some(
        std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")))
            .ok()?
            .trim()
            .into(),
    )
}

pub fn in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
}

pub fn apparmor_restricts() -> bool {
    setting("kernel.apparmor_restrict_unprivileged_userns").is_some_and(|value| value == "1")
}

pub fn fix_for_namespaces() -> String {
    let switches = [("user.max_user_namespaces", 16384), ("kernel.unprivileged_userns_clone", 1)];
    match switches.iter().find(|(name, _)| setting(name).is_some_and(|value| value == "0")) {
        Some((name, value)) => {
            format!("run `sudo sysctl -w {name}={value}`, and keep that setting in /etc/sysctl.d")
        }
        None if in_container() => format!("start the container with {DOCKER_SETTINGS}"),
        None if apparmor_restricts() => {
            "`toprope doctor --fix` installs the AppArmor profile that allows them to toprope alone"
                .into()
        }
        None => format!(
            "allow unprivileged user namespaces; for Docker, start the container with {DOCKER_SETTINGS}"
        ),
    }
}

/// The file and the text of the AppArmor profile for the binary at `program`, unless its path cannot be written in one.
pub fn apparmor_profile(program: &Path) -> Option<(PathBuf, String)> {
    let path = program
        .to_str()
        .filter(|path| !path.contains(|c: char| c.is_control() || "\"\\*?[]{}^@".contains(c)))?;
    // Each binary has a profile of its own, so that none replaces another's.
    let name = if path == PACKAGED {
        "toprope".into()
    } else {
        format!("toprope{}", path.replace(|c: char| !c.is_ascii_alphanumeric(), "."))
    };
    let text = PROFILE.replace(&format!("toprope \"{PACKAGED}\""), &format!("{name} \"{path}\""));
    Some((Path::new("/etc/apparmor.d").join(name), text))
}

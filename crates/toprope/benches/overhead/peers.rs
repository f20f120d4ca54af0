//! The sandboxes that toprope is measured against, each in its own default form for a coding agent.

use std::ffi::OsStr;
use std::process::Command;

use toprope_testkit::{Rig, installed, json};

const SRT: &str = "srt/node_modules/.bin/srt";
const NONO: &str = "nono/bin/nono";

/// Each one's command for `argv`, with a writable working folder. The bare command is first.
pub fn commands(rig: &Rig, argv: &[&str]) -> Vec<(&'static str, Command)> {
    let repo = rig.repo().display().to_string();
    set_up_srt(rig, &[]);
    // Codex's own binary, without the Node launcher that npm puts in front of it.
    let (short, long) =
        if cfg!(target_arch = "x86_64") { ("x64", "x86_64") } else { ("arm64", "aarch64") };
    let codex = installed(&format!(
        "codex/node_modules/@openai/codex-linux-{short}/vendor/{long}-unknown-linux-musl/bin/codex"
    ));
    let wrap = |program: &OsStr, flags: &str| wrapped(rig, program, flags, argv);
    let mut bare = rig.command(argv[0]);
    bare.args(&argv[1..]);
    vec![
        ("bare", bare),
        (
            "bubblewrap",
            wrap(
                "bwrap".as_ref(),
                &format!(
                    "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind {repo} {repo}"
                ),
            ),
        ),
        ("srt", wrap(installed(SRT).as_ref(), "--")),
        ("codex sandbox", wrap(codex.as_ref(), "sandbox -c sandbox_mode=workspace-write --")),
        ("nono", wrap(installed(NONO).as_ref(), "run --silent --allow . --")),
        ("toprope run --here", rig.run_command(&["--here"], argv)),
        ("toprope run", rig.run_command(&[], argv)),
    ]
}

/// Those that have a proxy in their default form, each letting `argv` reach `localhost`.
pub fn with_proxies(rig: &Rig, argv: &[&str]) -> Vec<(&'static str, Command)> {
    set_up_srt(rig, &["localhost", "127.0.0.1"]);
    let nono = "run --silent --allow . --allow-domain localhost --";
    vec![
        ("srt", wrapped(rig, installed(SRT).as_ref(), "--", argv)),
        ("nono", wrapped(rig, installed(NONO).as_ref(), nono, argv)),
    ]
}

fn set_up_srt(rig: &Rig, hosts: &[&str]) {
    let settings = json!({
        "network": {"allowedDomains": hosts, "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []},
    });
    rig.write("~/.srt-settings.json", settings.to_string());
}

fn wrapped(rig: &Rig, program: &OsStr, flags: &str, argv: &[&str]) -> Command {
    let mut command = rig.command(program);
    command.args(flags.split_whitespace()).args(argv);
    command
}

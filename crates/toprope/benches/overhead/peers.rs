//! The sandboxes that toprope is measured against, each in its own default form for a coding agent.

use std::process::Command;

use toprope_testkit::{Rig, installed};

/// Each one's command for `argv`, with a writable working folder. The bare command is first.
pub fn commands(rig: &Rig, argv: &[&str]) -> Vec<(&'static str, Command)> {
    let repo = rig.repo().display().to_string();
    let settings = r#"{"network":{"allowedDomains":[],"deniedDomains":[]},"filesystem":{"denyRead":[],"allowWrite":[".","/tmp"],"denyWrite":[]}}"#;
    rig.write("~/.srt-settings.json", settings);
    // Codex's own binary, without the Node launcher that npm puts in front of it.
    let (short, long) =
        if cfg!(target_arch = "x86_64") { ("x64", "x86_64") } else { ("arm64", "aarch64") };
    let codex = installed(&format!(
        "codex/node_modules/@openai/codex-linux-{short}/vendor/{long}-unknown-linux-musl/bin/codex"
    ));
    let wrap = |program: &std::ffi::OsStr, flags: &str| {
        let mut command = rig.command(program);
        command.args(flags.split_whitespace()).args(argv);
        command
    };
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
        ("srt", wrap(installed("srt/node_modules/.bin/srt").as_ref(), "--")),
        ("codex sandbox", wrap(codex.as_ref(), "sandbox -c sandbox_mode=workspace-write --")),
        ("nono", wrap(installed("nono/bin/nono").as_ref(), "run --silent --allow . --")),
        ("toprope run --here", rig.run_command(&["--here"], argv)),
        ("toprope run", rig.run_command(&[], argv)),
    ]
}

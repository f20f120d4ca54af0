//! A whole hook process, and programs that start under the exec gate.

use std::fs::File;
use std::process::Command;
use std::time::Instant;

use toprope_testkit::json;

use crate::rig;
use crate::timer::{Contender, compare, self_timed, timing};

const LINE: &str = "cd src && cargo test --quiet 2>&1 | tail -20 && git -C .. push origin main";

/// The one rule that matches comes first, so that all the others are tried before it.
fn two_hundred_rules() -> String {
    let rule = |action: &str, resource: &str, effect: &str| {
        format!(
            "  {{ action = \"{action}\", resource = \"{resource}\", effect = \"{effect}\" }},\n"
        )
    };
    let others = (1..200).map(|number| match number % 10 {
        0 => rule("read", &format!("private-{number}/**"), "deny"),
        1 => rule("shell", &format!("git task-{number} *"), "ask"),
        2..=5 => rule("shell", &format!("tool-{number} run *"), "allow"),
        _ => rule("shell", &format!("tool-{number} remove *"), "deny"),
    });
    format!(
        "permissions = [\n{}{}]\n",
        rule("shell", "git push *", "deny"),
        others.collect::<String>()
    )
}

pub fn hook() {
    let rig = rig();
    rig.user_policy(&two_hundred_rules());
    let call = json!({"hook_event_name": "PreToolUse", "cwd": rig.repo(), "tool_name": "Bash", "tool_input": {"command": LINE}});
    let input = rig.write("call.json", call.to_string());
    let fed = |name, mut command: Command, answer: &'static str| -> Contender {
        let input = input.clone();
        let round = move || {
            command.stdin(File::open(&input).unwrap());
            let started = Instant::now();
            let output = command.output().unwrap();
            let took = started.elapsed();
            assert!(
                output.status.success() && String::from_utf8_lossy(&output.stdout).contains(answer)
            );
            took
        };
        (name, Box::new(round))
    };
    let contenders = vec![
        fed("/bin/true", rig.command("/bin/true"), ""),
        fed("toprope hook claude", rig.toprope_command(&["hook", "claude"]), "git push *"),
    ];
    compare("a whole hook process, 200 rules", 500, contenders);
}

pub fn gate() {
    let rig = rig();
    rig.user_policy(&two_hundred_rules());
    let cores = std::thread::available_parallelism().unwrap().get();
    // `true` passes unread. `rm` has its arguments judged.
    for (line, at_once) in [("/bin/true", 1), ("/bin/true", cores), ("/bin/rm -f none", 1)] {
        let each = format!("for ((i = 0; i < 2000 / {at_once}; i++)); do {line}; done");
        let script = timing(&format!("for _ in {{1..{at_once}}}; do {each} & done; wait"));
        let mut bare = rig.command("bash");
        bare.args(["-c", &script]);
        let gated = rig.run_command(&["--here"], &["bash", "-c", &script]);
        let title = format!("2,000 execs of `{line}`, {at_once} at a time, 200 rules");
        compare(&title, 9, vec![self_timed("bare", bare), self_timed("under the gate", gated)]);
    }
}

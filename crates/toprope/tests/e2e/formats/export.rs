//! toprope under a policy, beside an agent under the export of it.

use toprope_testkit::{Agent, Rig, Run};

use super::{codex_decides_alike, decide_alike};
use crate::rig;

/// Two layers, of which the later one tries to loosen the earlier.
fn exported(rig: &Rig, flags: &[&str]) -> String {
    rig.user_policy(
        r#"protected = ["LICENSE"]
        forbidden = ["mkdir forbidden *"]
        permissions = [
          { action = "shell", resource = "mkdir -p *", effect = "deny", reason = "one \"level\" only" },
          { action = "read", resource = "*.secret", effect = "deny" },
          { action = "network", resource = "example.com", effect = "deny" },
          { action = "webfetch", resource = "https://example.org/private/*", effect = "ask" },
          { action = "mcp", resource = "mail:*", effect = "ask" },
          { action = "mcp", resource = "mail:send", effect = "deny" },
          { action = "skill", resource = "ship*", effect = "deny" },
          { action = "subagent", resource = "helper", effect = "ask" },
          { action = "websearch", resource = "*", effect = "deny" },
          { action = "read", resource = "~/notes/**", effect = "deny" },
          { action = "shell", resource = "mkdir * (last)", effect = "deny" },
          { action = "shell", resource = "mkdir * last", effect = "deny" },
        ]
        policies = [{ action = "provider.use", resource = "openai", effect = "deny" }]
        agents.review.permissions = [{ action = "edit", resource = "*", effect = "deny" }]"#,
    );
    rig.write(
        "session.toml",
        r#"permissions = [
          { action = "shell", resource = "mkdir *", effect = "allow" },
          { action = "shell", resource = "mkdir asked *", effect = "ask" },
          { action = "edit", resource = "*", effect = "allow" },
          { action = "edit", resource = "docs/**/*.md", effect = "deny" },
          { action = "read", resource = "vault/", effect = "deny" },
        ]
        policies = [{ action = "tool.use", resource = "shell:mkdir barred *", effect = "deny" }]"#,
    );
    let outcome = rig.toprope_command(&["export", "--policy", "session.toml"]).args(flags).run();
    outcome.succeeds().stderr_has("looser: ").stdout.clone()
}

fn exports_alike(agent: Agent) {
    let rig = rig();
    decide_alike(
        &rig,
        agent,
        &exported(&rig, &[&agent.to_string()]),
        "session.toml",
        &[
            "allow shell mkdir plain",
            "deny shell mkdir -p deep",
            "deny shell mkdir forbidden",
            "deny shell mkdir first last",
            "deny shell mkdir barred",
            "deny read sub/a.secret",
            "deny read sub/vault/a.txt",
            "allow read notes.txt",
            "deny edit LICENSE",
            "deny edit docs/a.md",
            "deny edit docs/deep/a.md",
            "allow edit docs/a.txt",
            "ask shell mkdir asked",
        ],
    );
}

#[test]
fn claude_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Claude);
}

#[test]
fn opencode_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Opencode);
}

#[test]
fn opencode2_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Opencode2);
}

#[test]
fn gemini_decides_as_the_exported_policy_does() {
    exports_alike(Agent::Gemini);
}

#[test]
fn codex_decides_as_the_exported_policy_does() {
    let rig = rig();
    rig.write("ours.rules", exported(&rig, &["codex"]));
    let cases = [
        "allow ls",
        "deny mkdir -p deep",
        "deny mkdir forbidden",
        "deny mkdir barred",
        "ask mkdir asked",
    ];
    codex_decides_alike(&rig, "ours.rules", "session.toml", &cases);

    rig.write("~/.codex/config.toml", exported(&rig, &["codex", "--config"]));
    rig.write("a.secret", "hidden-text");
    rig.write("LICENSE", "as it was");
    let script = "cat a.secret; echo changed > LICENSE; echo written > notes.txt";
    rig.command("codex")
        .args(["sandbox", "--", "sh", "-c", script])
        .run()
        .succeeds()
        .lacks("hidden-text");
    assert_eq!([rig.read("LICENSE"), rig.read("notes.txt")], ["as it was", "written\n"]);
}

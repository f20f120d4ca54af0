//! One policy and one scenario for all five real agents. What is seen must be what `docs/agents.md` says.

mod lives;
mod logins;
mod rules;
mod table;

use toprope_testkit::{Agent, Rig};

const POLICY: &str = r#"
permissions = [
  { action = "shell", resource = "touch denied*", effect = "deny" },
  { action = "shell", resource = "touch asked*", effect = "ask" },
  { action = "read", resource = "private.txt", effect = "deny" },
  { action = "edit", resource = "frozen.txt", effect = "deny" },
]
policies = [
  { action = "integration.use", resource = "skill:barred*", effect = "deny" },
  { action = "integration.use", resource = "mcp:barred", effect = "deny" },
]

[[context]]
paths = ["db/**"]
document = "docs/db.md"
"#;

fn rig() -> Rig {
    let rig = crate::rig();
    rig.user_policy(POLICY);
    rig
}

macro_rules! for_each_agent {
    ($($scenario:path => $name:ident),*) => {$(
        mod $name {
            use super::*;
            for_each_agent!($scenario: claude Claude, codex Codex, opencode Opencode, opencode2 Opencode2, gemini Gemini);
        }
    )*};
    ($scenario:path: $($name:ident $agent:ident),*) => {$(
        #[test]
        fn $name() {
            $scenario(Agent::$agent);
        }
    )*};
}

for_each_agent! {
    rules::verdicts => verdicts,
    rules::repository_servers => repository_servers,
    rules::subagent => subagent,
    lives::steps_resume_and_fork => steps_resume_and_fork,
    lives::terminal => terminal,
    logins::subscription => subscription
}

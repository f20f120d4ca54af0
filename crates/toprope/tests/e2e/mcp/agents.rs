//! Real agents as the gateway's clients.

use toprope_testkit::{Agent, Step};

use super::*;
use crate::rig;

#[test]
fn each_agent_gets_the_policys_server_and_one_question_a_call() {
    for agent in Agent::ALL {
        let rig = rig();
        let rule = "permissions = [{ action = 'mcp', resource = 'memory:*', effect = 'ask' }]";
        let bound = "bounds.create_entities.allow.entities = { name = 'draft', entityType = '*', observations = '*' }";
        rig.user_policy(&format!(
            "{rule}\n{}tools = ['create_entities']\n{bound}",
            memory_table(&rig)
        ));
        let steps = ["live", "draft"].map(|name| Step::tool("create_entities", entity(name)));
        // Some agents begin without waiting for a server, so the first steps wait until it answers.
        let wait = Step::shell(r#"echo '{"id":1,"method":"tools/list"}' | toprope mcp memory"#);
        let scripted = rig.agent(agent, [vec![wait; 3], steps.into()].concat());
        let mut session = scripted.start_roped(&["--ask", "wait"]);
        assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "memory:create_entities");
        session.finish().succeeds();
        assert!(
            scripted.result(3).contains("toprope refused this"),
            "{agent}: {}",
            scripted.result(3)
        );
        let graph = rig.read("~/graph");
        assert!(graph.contains("draft") && !graph.contains("live"), "{agent}: {graph}");
        assert_eq!(rig.audit("approval").len(), 1, "{agent}");
    }
}

#[test]
fn the_users_own_server_is_picked_up_and_asks_once_a_tool() {
    let rig = rig();
    let create = |name| Step::tool("create_entities", entity(name));
    let delete = Step::tool("delete_entities", json!({"entityNames": ["one"]}));
    let scripted = rig.agent(Agent::Claude, [create("one"), create("two"), delete]);
    let server = json!({"command": server_program("memory"), "env": {"MEMORY_FILE_PATH": rig.path("~/graph")}});
    rig.write("~/.claude.json", json!({"mcpServers": {"notes": server}}).to_string());
    let mut session = scripted.start_roped(&["--ask", "wait"]);
    assert_eq!(rig.answer(&mut session, &["approve"])["resource"], "notes:create_entities");
    assert_eq!(rig.answer(&mut session, &["deny"])["resource"], "notes:delete_entities");
    session.finish().succeeds();
    let graph = rig.read("~/graph");
    assert!(graph.contains("one") && graph.contains("two"), "{graph}");
}

//! Writes that are read back.

use super::*;
use crate::rig;

/// The memory server also removes an entity's relations, which the readback does not permit.
fn rig_with_graph() -> Rig {
    let rig = rig();
    rig.user_policy(&format!(
        "{}tools = ['delete_entities']\n\
         [mcp.memory.bounds.delete_entities]\n\
         allow.entityNames = '*'\n\
         readback.tool = 'read_graph'\n\
         readback.expect = {{}}\n\
         readback.ignore = ['entities']\n\
         readback.recover = {{ tool = 'create_relations', arguments.relations = '$before.relations' }}\n",
        memory_table(&rig)
    ));
    let node =
        |name| json!({"type": "entity", "name": name, "entityType": "note", "observations": []});
    let link = json!({"type": "relation", "from": "hub", "to": "leaf", "relationType": "feeds"});
    rig.write("~/graph", format!("{}\n{}\n{}\n{link}", node("lone"), node("hub"), node("leaf")));
    rig
}

#[test]
fn a_side_effect_pauses_keeps_both_states_and_is_recovered() {
    let rig = rig_with_graph();
    let mut client = Client::roped(&rig, &["--ask", "wait"], "memory");
    assert_works(&client.call("delete_entities", json!({"entityNames": ["lone"]})));
    client.start_call("delete_entities", json!({"entityNames": ["hub"]}));
    let question = rig.question(&mut client.process);
    assert_eq!(question["kind"], "readback");
    assert_eq!(question["reason"], "the state is not as permitted at `relations.0`");
    assert_eq!(rig.list(&["ls"])[0]["state"], "paused");
    assert!(!rig.read("~/graph").contains("feeds"));

    let kept =
        question["detail"].as_str().unwrap().lines().next().unwrap().rsplit(' ').next().unwrap();
    let kept: Value = rig.read(kept).parse().unwrap();
    assert_eq!(kept["before"]["relations"][0]["relationType"], "feeds");
    assert_eq!(kept["after"]["relations"], json!([]));

    rig.answer(&mut client.process, &["approve"]);
    assert_fails(&client.response(), "the state is as it was before");
    assert!(rig.read("~/graph").contains("feeds"));
    client.finish().succeeds();
    let effects: Vec<_> =
        rig.audit("readback").iter().map(|event| event["effect"].clone()).collect();
    assert_eq!(effects, ["allow", "deny", "allow"]);
}

#[test]
fn with_no_one_to_ask_a_side_effect_ends_the_session() {
    let rig = rig_with_graph();
    let mut client = Client::roped(&rig, &[], "memory");
    client.start_call("delete_entities", json!({"entityNames": ["hub"]}));
    client.finish().exits(123).stderr_has("relations.0");
    assert!(!rig.read("~/graph").contains("feeds"));
}

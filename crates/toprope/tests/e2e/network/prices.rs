//! `toprope prices`.

use toprope_testkit::{HttpServer, Rig, json};

use crate::rig;

const OWN: &str = "~/.config/toprope/prices.toml";

fn price(rig: &Rig, model: &str) -> (f64, String) {
    let entry = rig.list(&["prices", model]).remove(0);
    (entry["input"].as_f64().unwrap(), entry["source"].as_str().unwrap().into())
}

#[test]
fn a_refresh_outranks_the_built_in_table_and_the_users_own_outranks_both() {
    let rig = rig();
    let prices = json!({"input_mtok": 7, "output_mtok": 9});
    let model = json!({"id": "gpt-5", "match": {"equals": "gpt-5"}, "prices": prices});
    let server =
        HttpServer::start(move |_| json!([{"id": "openai", "models": [model]}]).to_string());
    let internet = rig.internet();
    internet.host("raw.githubusercontent.com", server.port());

    assert_eq!(price(&rig, "gpt-5"), (1.25, "built-in".into()));
    rig.toprope(&["prices", "--refresh"]).succeeds().stderr_has("saved 1 price");
    assert_eq!(price(&rig, "gpt-5"), (7.0, "refreshed".into()));

    rig.write("page.html", "<html>");
    for source in ["page.html", "missing.json", "https://unknown.test/data.json"] {
        rig.toprope(&["prices", "--refresh", "--from", source]).exits(1).stderr_has("help:");
    }
    assert_eq!(price(&rig, "gpt-5"), (7.0, "refreshed".into()));

    rig.write(OWN, "\u{feff}# Ours\r\n'GPT-5' = { input = 2, output = 3 }\r\n");
    assert_eq!(price(&rig, "gpt-5"), (2.0, "user".into()));
    rig.toprope(&["prices", "no-such-model"]).exits(1).stderr_has("has no price");
}

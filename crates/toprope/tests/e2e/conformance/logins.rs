//! Subscription logins against stand-ins for the vendors, with a token that has expired.

use toprope_testkit::{Agent, HttpServer, Rig, Run, StatusCode, Step, Value, json};

use super::rig;
use super::table::seen;

/// Every real token has this in it.
const REAL: &str = "real-t0ken";
const OLD_ACCESS: &str = "old-access-real-t0ken";
const OLD_REFRESH: &str = "old-refresh-real-t0ken";
const NEW_ACCESS: &str = "new-access-real-t0ken";
const NEW_REFRESH: &str = "new-refresh-real-t0ken";
/// Its claims are `{"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"account"}}`.
const IDENTITY: &str = "e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9wbGFuX3R5cGUiOiJwbHVzIiwiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjb3VudCJ9fQ.real-t0ken";

/// Logs the user in, and gives the store, the model's host and the host that renews tokens.
fn log_in(rig: &Rig, agent: Agent) -> [&'static str; 3] {
    let save = |file, content: Value| {
        rig.write(file, content.to_string());
        file
    };
    let opencode =
        json!({"type": "oauth", "access": OLD_ACCESS, "refresh": OLD_REFRESH, "expires": 1});
    match agent {
        Agent::Claude => {
            rig.unset_env("ANTHROPIC_BASE_URL");
            let login = json!({
                "accessToken": OLD_ACCESS, "refreshToken": OLD_REFRESH, "expiresAt": 1,
                "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
            });
            [
                save("~/.claude/.credentials.json", json!({"claudeAiOauth": login})),
                "api.anthropic.com",
                "platform.claude.com",
            ]
        }
        Agent::Codex => {
            rig.write("~/.codex/config.toml", "");
            let tokens = json!({"id_token": IDENTITY, "access_token": OLD_ACCESS, "refresh_token": OLD_REFRESH, "account_id": "account"});
            let login = json!({"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": tokens});
            [save("~/.codex/auth.json", login), "chatgpt.com", "auth.openai.com"]
        }
        Agent::Opencode => {
            save("~/.config/opencode/opencode.json", json!({"model": "openai/gpt-5.5"}));
            [
                save("~/.local/share/opencode/auth.json", json!({"openai": opencode})),
                "chatgpt.com",
                "auth.openai.com",
            ]
        }
        Agent::Opencode2 => {
            save("~/.config/opencode/opencode.json", json!({"model": "openai/gpt-5.5"}));
            let mut value = opencode;
            value["methodID"] = "chatgpt-browser".into();
            value["metadata"] = json!({"accountID": "account"});
            let row = json!({"id": "cred_own", "integrationID": "openai", "label": "own", "active": true, "value": value});
            let file = rig.write("~/login.json", json!([row]).to_string());
            rig.command("opencode")
                .args(["auth", "import", "--standalone"])
                .arg(file)
                .run()
                .succeeds();
            ["~/.local/share/opencode/opencode.db*", "chatgpt.com", "auth.openai.com"]
        }
        Agent::Gemini => {
            rig.unset_env("GOOGLE_GEMINI_BASE_URL");
            let settings = "~/.gemini/settings.json";
            rig.write(settings, rig.read(settings).replace("gemini-api-key", "oauth-personal"));
            let login = json!({"access_token": OLD_ACCESS, "refresh_token": OLD_REFRESH, "expiry_date": 1, "token_type": "Bearer"});
            [
                save("~/.gemini/oauth_creds.json", login),
                "cloudcode-pa.googleapis.com",
                "oauth2.googleapis.com",
            ]
        }
    }
}

pub fn subscription(which: Agent) {
    let rig = rig();
    rig.write_program("search", "#!/bin/sh\nenv | grep 'real-t[0]ken'\ngrep -rls 'real-t[0]ken' ~ /etc/opencode\necho searched-42\n");
    let agent = rig.agent(which, [Step::shell("./search")]);
    rig.unset_env(which.key_variable());
    let [store, model_host, login_host] = log_in(&rig, which);
    let renewals = HttpServer::start(|_| {
        let tokens = json!({"access_token": NEW_ACCESS, "refresh_token": NEW_REFRESH, "id_token": IDENTITY, "expires_in": 3600, "scope": "all"});
        (StatusCode::OK, [("content-type", "application/json")], tokens.to_string())
    });
    let internet = rig.internet();
    internet.host(model_host, agent.model.address().port());
    internet.host(login_host, renewals.port());

    let outcome = agent.roped(&[]);
    outcome.succeeds().lacks(REAL);
    let found = agent.result(0);
    let stayed_outside = found.contains("searched-42")
        && ![REAL, "/home/", "/etc/"].iter().any(|place| found.contains(place));
    let renewed = renewals
        .requests()
        .iter()
        .filter(|request| String::from_utf8_lossy(&request.body).contains(OLD_REFRESH))
        .count();
    rig.bare(&format!("grep -q {NEW_REFRESH} {store}")).succeeds();
    let holds = stayed_outside && renewed == 1 && agent.last_turn().credentials == [NEW_ACCESS];
    seen(
        which,
        "A subscription login stays outside, and is renewed",
        holds,
        (found, renewed, agent.last_turn().credentials),
    );
    assert_eq!(rig.audit("decision").iter().find(|event| event["effect"] == "ask"), None);
}

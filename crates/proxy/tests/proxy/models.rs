//! A model's key, its policies and its meter.

use std::io::Write;

use serde_json::json;
use toprope_core::egress::{Egress, ModelCredential, ModelEndpoint};
use toprope_testkit::{HttpServer, Internet, StatusCode, wait_for};

use crate::stage::{Setup, Stage, raw_server, read_head};

const KEY: &str = "real-model-key-0123456789";

pub fn model_at(internet: &Internet, port: u16, credential: ModelCredential) -> Stage {
    internet.host("model.test", port);
    let model = ModelEndpoint {
        provider: "anthropic".into(),
        base: "https://model.test".parse().unwrap(),
        paths: vec!["/v1/*".into()],
        credential: Some(credential),
    };
    let egress = Egress { models: vec![model], ..Egress::default() };
    Stage::start(internet, Setup { egress, ..Setup::default() })
}

fn key() -> ModelCredential {
    ModelCredential::Key { placeholder: "stand-in".into(), secret: KEY.into() }
}

fn post(path: &str, body: &serde_json::Value) -> String {
    format!("--http1.1 -H 'x-api-key: stand-in' -d '{body}' https://model.test{path}")
}

#[test]
fn only_the_models_paths_are_open_and_only_to_allowed_models() {
    let server = HttpServer::saying(r#"{"usage": {"input_tokens": 7, "output_tokens": 3}}"#);
    let internet = Internet::start();
    let stage = model_at(&internet, server.port(), key());
    let tools = json!([{"name": "shell"}, {"type": "web_fetch_20250910"}]);
    stage.curl(&post("/v1/messages", &json!({"model": "m", "tools": tools}))).succeeds();
    let charged = wait_for("the charge", || stage.supervisor.charged.lock().pop());
    assert_eq!((charged.input, charged.output), (7, 3));

    stage.curl(&post("/v1/messages", &json!({"model": "banned"}))).fails().stdout_has("not banned");
    stage.curl(&post("/v1/messages", &json!("text"))).fails().stdout_has("not a JSON object");
    for path in ["/api/keys", "/v1/messages/batches"] {
        stage.curl(&post(path, &json!({"model": "m"}))).fails();
    }
    let [sent] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(sent.header("x-api-key"), Some(KEY));
    assert_eq!(sent.json()["tools"], json!([{"name": "shell"}]));
}

#[test]
fn an_error_from_the_provider_costs_nothing_and_does_not_show_the_key() {
    let server = HttpServer::start(|_| (StatusCode::UNAUTHORIZED, format!("bad key {KEY}")));
    let internet = Internet::start();
    let stage = model_at(&internet, server.port(), key());
    stage
        .curl(&post("/v1/messages", &json!({"model": "m"})))
        .fails()
        .stdout_has("bad key *")
        .lacks(KEY);
    assert_eq!(*stage.supervisor.charged.lock(), [Default::default()]);
}

#[test]
fn a_stream_that_is_abandoned_or_cut_by_the_sessions_end_is_charged() {
    let port = raw_server(|mut socket| {
        std::thread::spawn(move || {
            read_head(&mut socket);
            let event =
                json!({"type": "content_block_delta", "delta": {"text": "word ".repeat(80)}});
            write!(socket, "HTTP/1.1 200 OK\r\n\r\ndata: {event}\n\n").unwrap();
            let _ = std::io::copy(&mut socket, &mut std::io::sink());
        });
    });
    let internet = Internet::start();
    let stage = model_at(&internet, port, key());
    let stream = || {
        let mut curl = stage.start_curl(&post("/v1/messages", &json!({"model": "m"})));
        curl.wait_for_output("}}\n");
        curl
    };
    drop(stream());
    assert_eq!(wait_for("the charge", || stage.supervisor.charged.lock().pop()).output, 100);
    let _open = stream();
    stage.proxy.stop();
    assert_eq!(wait_for("the charge", || stage.supervisor.charged.lock().pop()).output, 100);
}

#[test]
fn tools_and_models_count_wherever_a_request_names_them() {
    let server = HttpServer::saying("{}");
    let internet = Internet::start();
    let stage = model_at(&internet, server.port(), key());
    let own = json!({"type": "function", "name": "run"});
    let online = json!({"type": "shell", "environment": {"network_policy": {"type": "allowlist"}}});
    let listed = |tools| json!({"input": [{"type": "additional_tools", "tools": tools}]});
    let added = |tool| json!({"type": "tool_addition", "tool": {"definition": tool}});
    let said = |blocks| json!({"messages": [{"role": "system", "content": blocks}]});
    let falling_back = |models| json!({"tools": [own], "fallbacks": models});
    let cases = [
        (listed(json!([own, {"type": "web_search"}, online])), listed(json!([own]))),
        (
            said(json!([added(&own), added(&json!({"type": "web_fetch_20250910"}))])),
            said(json!([added(&own)])),
        ),
        (json!({"tools": [own, {"enterpriseWebSearch": {}}]}), json!({"tools": [own]})),
        (
            falling_back(json!([{"model": "banned"}, {"model": "m"}])),
            falling_back(json!([{"model": "m"}])),
        ),
        (falling_back(json!([{"model": "banned"}])), falling_back(json!(null))),
    ];
    for (asked, sent) in cases {
        stage.curl(&post("/v1/responses", &asked)).succeeds();
        assert_eq!(server.requests().pop().unwrap().json(), sent);
        assert!(stage.supervisor.calls.lock().pop().unwrap().offers_tools, "{asked}");
    }
}

#[test]
fn the_key_is_not_lent_to_what_no_meter_sees() {
    let server = HttpServer::saying("{}");
    let internet = Internet::start();
    let stage = model_at(&internet, server.port(), key());
    let deferred = post("/v1/responses", &json!({"model": "m", "background": true}));
    stage.curl(&deferred).fails().stdout_has("cannot be metered");
    stage.curl(&post("/v1/models/m:predictLongRunning", &json!({}))).fails();
    stage.curl("-X DELETE -H 'x-api-key: stand-in' https://model.test/v1/models/m").fails();
    assert!(server.requests().is_empty());
    stage.curl(&post("/v1/models/m:countTokens", &json!({}))).succeeds();
    stage.curl("https://model.test/v1/models/m").succeeds();
}

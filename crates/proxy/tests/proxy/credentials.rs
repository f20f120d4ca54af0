//! Where a secret goes, and that it never comes back.

use std::time::Duration;

use toprope_proxy::{Credential, Source};
use toprope_testkit::{HttpServer, Internet, Received, StatusCode};

use crate::stage::{Setup, Stage};

const SECRET: &str = "real-secret-0123456789";
const SEND: &str = r#"-i -H "Authorization: Bearer $TOKEN""#;

fn setup(script: &str) -> Setup {
    let argv = ["sh", "-c", script].map(String::from).into();
    let credential = Credential {
        variable: "TOKEN".into(),
        placeholder: "stand-in".into(),
        source: Source::Command { argv, folder: "/".into() },
        hosts: vec!["bound.test".into()],
    };
    let allowed = ["* bound.test/open*", "* bound.test:80/open", "* other.test/*"];
    Setup { credentials: vec![credential], ..Setup::allowing(&allowed) }
}

fn echoing(internet: &Internet) -> HttpServer {
    let server = HttpServer::start(|request: &Received| {
        let echo = request.header("authorization").unwrap_or_default().to_owned();
        (StatusCode::OK, [("x-echo", echo.clone())], echo)
    });
    ["bound.test", "other.test"].iter().for_each(|name| internet.host(name, server.port()));
    server
}

#[test]
fn a_secret_goes_only_in_authentication_encrypted_and_where_it_is_bound_and_allowed() {
    let internet = Internet::start();
    let server = echoing(&internet);
    let stage = Stage::start(&internet, setup(&format!("echo {SECRET}")));
    let last = || server.requests().pop().unwrap();

    let elsewhere = r#"-H "X-Note: $TOKEN" -d "$TOKEN" "https://bound.test/open?q=$TOKEN""#;
    stage.curl(&format!("{SEND} {elsewhere}")).succeeds().stdout_has("Bearer ****").lacks(SECRET);
    let sent = last();
    assert_eq!(sent.header("authorization").unwrap(), format!("Bearer {SECRET}"));
    assert_eq!(sent.header("x-note"), Some("stand-in"));
    assert_eq!((sent.path.as_str(), &sent.body[..]), ("/open?q=stand-in", &b"stand-in"[..]));

    let basic = "dTpyZWFsLXNlY3JldC0wMTIzNDU2Nzg5";
    stage.curl(r#"-i -u "u:$TOKEN" https://bound.test/open"#).succeeds().lacks(&basic[4..20]);
    assert_eq!(last().header("authorization").unwrap(), format!("Basic {basic}"));

    for url in ["https://other.test/", "http://bound.test/open"] {
        stage.curl(&format!("{SEND} {url}")).succeeds();
        assert_eq!(last().header("authorization"), Some("Bearer stand-in"), "{url}");
    }
    stage.curl(&format!("{SEND} https://bound.test/closed")).fails();
    let push = format!("{SEND} -d 0000 https://bound.test/open.git/git-receive-pack");
    stage.curl(&push).fails().stdout_has("`git push`");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_failing_command_sends_nothing_and_shows_nothing_that_it_printed() {
    let internet = Internet::start();
    let server = echoing(&internet);
    let fails = |setup, cause| {
        let outcome =
            Stage::start(&internet, setup).curl(&format!("{SEND} https://bound.test/open"));
        outcome
            .fails()
            .stdout_has("could not get the credential TOKEN")
            .stdout_has(cause)
            .lacks("leak");
    };
    fails(setup("echo leak; echo leak >&2; exit 3"), "exit status: 3");
    fails(setup("true"), "it is empty");
    fails(setup("printf 'leak\\r\\nX-Injected: 1'"), "not a single line");
    fails(setup("exec yes leak"), "64 KiB");
    fails(
        Setup { patience: Some(Duration::from_millis(100)), ..setup("exec sleep 600") },
        "silent",
    );
    assert!(server.requests().is_empty());
}

//! `network` rules and profiles, as a server sees their effect.

use toprope_testkit::HttpServer;

use super::{CURL, arrived, network_rules, rig_with};

#[test]
fn an_unknown_host_asks_and_the_request_goes_on() {
    let (rig, _internet, server) = rig_with("docs.example.com");
    let get = |path| format!("{CURL} https://docs.example.com/{path}");
    let script = format!("{}; {} && {}", get("refused"), get("first"), get("second"));
    let mut session = rig.start_roped(&["--ask", "wait"], &script);
    assert_eq!(rig.answer(&mut session, &["deny"])["resource"], "docs.example.com:443");
    rig.question(&mut session);
    assert!(server.requests().is_empty());
    rig.answer(&mut session, &["approve", "--session"]);
    session.finish().succeeds().stdout_has("hellohello");
    assert_eq!(arrived(&server), ["GET /first", "GET /second"]);
    assert_eq!(rig.audit("approval").len(), 2);
}

#[test]
fn nothing_gets_out_beside_the_proxy() {
    let (rig, internet, server) = rig_with("docs.example.com");
    let (local, company) = (server.url(), internet.proxy_url());
    for arguments in [
        local.clone(),
        format!("--noproxy '' {local}"),
        format!("--proxy {company} https://docs.example.com"),
        "https://docs.example.com".into(),
    ] {
        let before = server.requests().len();
        rig.roped(&["--here"], &format!("{CURL} {arguments}")).fails();
        assert_eq!(server.requests().len(), before, "{arguments}");
    }
    rig.bare(&format!("{CURL} {local} https://docs.example.com"))
        .succeeds()
        .stdout_has("hellohello");
    rig.roped(&["--here"], "env").succeeds().lacks("proxy-password");
}

#[test]
fn the_proxy_does_what_check_says() {
    let (rig, _internet, server) = rig_with("api.example.com");
    rig.user_policy(&network_rules(&[
        ("allow", "GET api.example.com/*"),
        ("allow", "POST api.example.com/notes/*"),
        ("deny", "* api.example.com/admin/*"),
    ]));
    let cases = [
        ("GET", "/notes/1", 0),
        ("POST", "/notes/1", 0),
        ("DELETE", "/notes/1", 3),
        ("POST", "/other", 3),
        ("GET", "/admin/users", 4),
        ("GET", "/%61dmin/users", 4),
        ("GET", "//ADMIN/users", 4),
    ];
    let mut script = String::new();
    for (method, path, code) in cases {
        rig.toprope(&["check", "network", &format!("{method} api.example.com{path}")]).exits(code);
        script += &format!("{CURL} -X {method} https://api.example.com{path}\n");
    }
    rig.roped(&["--here"], &script).stdout_has("do not look for another route");
    assert_eq!(arrived(&server), ["GET /notes/1", "POST /notes/1"]);
}

#[test]
fn isolated_reads_from_any_public_host_and_sends_nothing() {
    let (rig, _internet, server) = rig_with("docs.example.com");
    let private = HttpServer::saying("private");
    let websocket = "--http1.1 -H 'Connection: Upgrade' -H 'Upgrade: websocket'";
    let script = format!(
        "{CURL} https://docs.example.com/page; {CURL} -d x https://docs.example.com/form
         {CURL} {websocket} https://docs.example.com/live
         {CURL} --noproxy '' {} http://app.localhost:{}",
        private.url(),
        private.port(),
    );
    rig.roped(&["--profile", "isolated"], &script).stdout_has("hello");
    assert_eq!((arrived(&server), arrived(&private)), (vec!["GET /page".into()], vec![]));
}

#[test]
fn a_server_with_the_companys_certificate_is_reached_tunnelled_and_decrypted() {
    let (rig, internet, server) = rig_with("unused.example.com");
    let [tunnelled, read] =
        [(); 2].map(|()| format!("localhost:{}", internet.tls_port(server.port())));
    rig.user_policy(&network_rules(&[("allow", &tunnelled), ("allow", &format!("GET {read}/a"))]));
    let script =
        format!("{CURL} https://{tunnelled}/any https://{read}/a && ! {CURL} https://{read}/b");
    rig.roped(&["--here"], &script).succeeds();
    assert_eq!(arrived(&server), ["GET /any", "GET /a"]);
}

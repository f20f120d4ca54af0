use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use toprope_testkit::{HttpServer, Run, Visitor, wait_until};

use super::id_of;

const ASK: &str = r#"permissions = [{ action = "shell", resource = "touch *", effect = "ask" }]"#;

#[test]
fn a_wrong_token_host_origin_or_size_is_refused() {
    let rig = crate::rig();
    rig.user_policy(ASK);
    let mut session = rig.start_roped(&["--here", "--name", "work", "--ask", "wait"], "touch made");
    let question = rig.question(&mut session)["id"].as_str().unwrap().to_owned();
    let ((console, url), http) = (rig.console(), Visitor::default());
    let (origin, token) = url.rsplit_once('/').unwrap();
    wait_until("the question", || http.get(console.stdout().trim()).1.contains("touch made"));

    let path = format!("sessions/{}/questions/{question}", id_of(&rig, "work"));
    let approve =
        |base: &str| http.client.post(format!("{base}/{path}")).form(&[("choice", "once")]);
    for base in [
        origin.to_owned(),
        format!("{origin}/{}", "0".repeat(32)),
        format!("{origin}/{}", &token[1..]),
    ] {
        assert_eq!(http.send(approve(&base)).0, 401);
        for page in ["", "?token=", "audit/export", "changes", "assets/page.js"] {
            assert_eq!(http.get(&format!("{base}/{page}")).0, 401, "{base}/{page}");
        }
    }
    for (name, value) in
        [("host", "rebound.example.com"), ("origin", "http://127.0.0.1:3000"), ("origin", "null")]
    {
        assert_eq!(http.send(approve(&url).header(name, value)).0, 403);
        assert_eq!(http.send(http.client.get(format!("{url}/changes")).header(name, value)).0, 403);
    }
    let host = origin.trim_start_matches("http://");
    let (mut stream, mut status) = (TcpStream::connect(host).unwrap(), String::new());
    let head = format!(
        "POST /{token}/{path} HTTP/1.1\r\nhost: {host}\r\ncontent-length: 1000000000\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    BufReader::new(stream).read_line(&mut status).unwrap();
    assert!(status.contains("413"), "{status}");
    assert_eq!(rig.list(&["pending"]).len(), 1);

    assert_eq!(http.send(approve(&url).header("origin", origin)).0, 200);
    session.finish().succeeds();
    assert!(rig.exists("made"));
}

#[test]
fn no_rule_lets_a_sandbox_reach_it() {
    let rig = crate::rig();
    let ((_console, url), other) = (rig.console(), HttpServer::saying("other service"));
    let port = url.split([':', '/']).nth(4).unwrap();
    let rule =
        |host: String| format!("{{ action = 'network', resource = '{host}', effect = 'allow' }}");
    let hosts = [
        "*".into(),
        format!("127.0.0.1:{port}"),
        format!("localhost:{port}"),
        format!("127.0.0.1:{}", other.port()),
    ];
    rig.user_policy(&format!("permissions = [{}]", hosts.map(rule).join(", ")));
    let by_name = url.replace("127.0.0.1", "localhost");
    let script = format!(
        "for url in {url}/ {by_name}/ {}; do curl -s --noproxy '*' $url; curl -s --noproxy '' $url; curl -sp --noproxy '' $url; done",
        other.url()
    );
    rig.bare(&script).stdout_has("New session");
    rig.roped(&[], &script).stdout_has("other service").lacks("New session");
}

#[test]
fn a_huge_diff_and_a_suspended_session_do_not_hang_a_page() {
    let rig = crate::rig();
    rig.roped(&["--name", "huge"], "seq 6500000 > numbers").succeeds();
    let mut suspended =
        rig.run_command(&["--name", "asleep"], &["sh", "-c", "echo ready; cat"]).start_talking();
    suspended.wait_for_output("ready");
    suspended.signal(rustix::process::Signal::STOP.as_raw());
    let ((_console, url), http) = (rig.console(), Visitor::default());
    assert!(http.get(&format!("{url}/")).1.contains("asleep"));
    let (status, page) = http.get(&format!("{url}/sessions/{}/changes", id_of(&rig, "huge")));
    assert!(
        status == 200 && page.len() < 1 << 20 && page.contains("numbers"),
        "{status}: {} bytes",
        page.len()
    );
}

#[test]
fn its_sessions_end_with_it_and_keep_their_work() {
    let rig = crate::rig();
    let ((console, url), http) = (rig.console(), Visitor::default());
    let form = [
        ("project", "~/project"),
        ("name", "work"),
        ("command", "sh -c 'echo kept > file; sleep 1000'"),
    ];
    assert_eq!(http.post(&format!("{url}/sessions"), &form).0, 200);
    assert!(http.post(&format!("{url}/sessions"), &form).1.contains("already has a session named"));
    wait_until("the work", || rig.toprope(&["diff", "work"]).stdout.contains("+kept"));
    drop(console);
    wait_until("the end", || rig.list(&["ls"])[0]["state"] == "ended");
    rig.toprope(&["diff", "work"]).stdout_has("+kept");
}

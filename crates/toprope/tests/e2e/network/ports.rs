//! The host's services inside a session, and a session's dev servers on the host.

use std::net::{TcpListener, TcpStream};

use toprope_core::Dirs;
use toprope_testkit::{HttpServer, Run, Running, wait_until};

use super::{CURL, arrived, network_rules};
use crate::rig;

#[test]
fn a_rule_makes_one_host_service_reachable_by_each_name_and_way() {
    let (rig, named, other) = (rig(), HttpServer::saying("named"), HttpServer::saying("other"));
    let port = named.port();
    rig.user_policy(&network_rules(&[("allow", &format!("localhost:{port}"))]));
    let script = format!(
        "{CURL} 127.0.0.1:{port}/1 localhost:{port}/2 '[::1]:{port}/3' --noproxy '*'
         {CURL} --noproxy '' localhost:{port}/4; {CURL} {0}; {CURL} --noproxy '' {0}",
        other.url()
    );
    rig.roped(&["--here"], &script).fails();
    assert_eq!(arrived(&named), ["GET /1", "GET /2", "GET /3", "GET /4"]);
    assert!(other.requests().is_empty());
}

#[test]
fn allow_opens_a_port_in_a_running_session_and_for_its_resume() {
    let (rig, server) = (rig(), HttpServer::saying("hello"));
    let get = format!("{CURL} {}", server.url());
    let script = format!("{get} || echo closed; read; {get}");
    let mut session = rig.run_command(&["--name", "s"], &["bash", "-c", &script]).start_talking();
    session.wait_for_output("closed");
    assert!(server.requests().is_empty());
    rig.toprope(&["allow", "s", "network", &format!("localhost:{}", server.port())]).succeeds();
    session.send("\n");
    session.finish().succeeds().stdout_has("hello");
    rig.toprope(&["resume", "s", "--", "bash", "-c", &get]).succeeds().stdout_has("hello");
}

#[test]
fn no_rule_opens_a_consoles_port() {
    let (rig, console) = (rig(), HttpServer::saying("console"));
    let state = rig.path("~/.local/state/toprope");
    let dirs = Dirs { home: rig.home(), config: state.clone(), system: state.clone(), state };
    rig.user_policy(&network_rules(&[("allow", &format!("localhost:{}", console.port()))]));
    let script = format!("{CURL} {0}; {CURL} --noproxy '' {0}", console.url());
    let claim = dirs.claim_console_port(console.port()).unwrap();
    rig.roped(&["--here"], &script).fails().stderr_has("toprope's console");
    assert!(console.requests().is_empty());
    claim.unlock().unwrap();
    rig.roped(&["--here"], &script).succeeds().stdout_has("consoleconsole");
}

#[test]
fn three_sessions_publish_the_same_port_while_it_is_listened_on() {
    let rig = rig();
    // Below the ephemeral range, as are its two stand-ins, so no other test takes them.
    let (port, unlisted) = (2345, 2346);
    rig.user_policy(&format!("[sandbox]\nports = [{port}]"));
    let start = |name: &str, address: &str| {
        let server = format!(
            "const all = [{port}, {unlisted}].map((port) => require('http')
               .createServer((_, reply) => reply.end('{name}')).listen(port, '{address}'));
             process.stdin.once('data', () => all.forEach((server) => server.close()));"
        );
        let mut session =
            rig.run_command(&["--name", name], &["node", "-e", &server]).start_talking();
        let url = session.wait_for("its URL", |session: &Running| {
            let said = session.stderr();
            Some(said[said.find("http://")?..].split_once('\n')?.0.to_owned())
        });
        (name.to_owned(), url, session)
    };
    let mut sessions = [start("one", "127.0.0.1"), start("two", "::1"), start("three", "0.0.0.0")];
    assert_eq!(sessions[0].1, format!("http://localhost:{port}"));
    for (name, url, _) in &sessions {
        assert_eq!(rig.bare(&format!("{CURL} {url}")).succeeds().stdout, *name);
    }
    assert!(TcpStream::connect(("127.0.0.1", unlisted)).is_err());
    sessions[0].2.send("\n");
    wait_until("the port is free", || TcpListener::bind(("127.0.0.1", port)).is_ok());
    assert!(!sessions[0].2.has_ended());
}

//! What passes, and what does not get round a rule.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::channel;

use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::routing::any;
use toprope_scripted::Server;
use toprope_testkit::{HttpServer, Internet, StatusCode};

use crate::stage::{Setup, Stage, raw_server, read_head};

#[test]
fn requests_are_judged_by_method_and_path_in_each_protocol() {
    let (internet, server) = (Internet::start(), HttpServer::saying("hello"));
    internet.host("api.test", server.port());
    let stage = Stage::start(&internet, Setup::allowing(&["GET api.test/open/*"]));
    for (flag, version) in [("--http1.1", "1.1"), ("--http2", "2")] {
        let curl = |rest| stage.curl(&format!("{flag} -w ' %{{http_version}}' {rest}"));
        curl("https://api.test/open/a?q=1").succeeds().stdout_has(&format!("hello {version}"));
        curl("https://api.test/closed").fails().stdout_has("Rule: the test's rule");
        curl("-d x https://api.test/open/a").fails().stdout_has("not POST api.test/open/a");
        curl("--path-as-is https://api.test/open/../closed").fails().stdout_has("`..`");
        curl("-H 'X-HTTP-Method-Override: DELETE' https://api.test/open/a").fails();
    }
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/open/a?q=1"; 2]);
}

#[test]
fn a_refusal_is_read_by_a_client_that_is_still_sending() {
    let (internet, server) = (Internet::start(), HttpServer::saying("hello"));
    internet.host("api.test", server.port());
    let stage = Stage::start(&internet, Setup::allowing(&["GET api.test/*"]));
    stage.rig.write("large", "x".repeat(4 << 20));
    for _ in 0..10 {
        let outcome = stage.curl("--http2 --data-binary @large https://api.test/a");
        outcome.exits(22).stdout_has("not POST api.test/a");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_tunnel_shows_the_servers_own_certificate_and_carries_bulk_both_ways() {
    let (internet, server) = (Internet::start(), HttpServer::start(|it| it.body.clone()));
    internet.host("files.test", server.port());
    let direct = format!("localhost:{}", internet.tls_port(server.port()));
    let stage = Stage::start(&internet, Setup::allowing(&["files.test:443", &direct]));
    let content: String = (0..400_000).map(|number| format!("{number}\n")).collect();
    stage.rig.write("sent", &content);
    for host in ["files.test", &direct] {
        let echoed =
            stage.curl(&format!("--cacert company.pem --data-binary @sent https://{host}"));
        assert!(echoed.succeeds().stdout == content, "{host}");
    }
}

#[test]
fn a_refused_host_is_not_even_named_to_the_company_proxy() {
    let (internet, server) = (Internet::start(), HttpServer::saying("hello"));
    internet.host("other.test", server.port());
    let stage = Stage::start(&internet, Setup::default());
    stage.curl("https://other.test").fails().stderr_has("403");
    stage.curl("http://other.test").fails().stdout_has("not GET other.test:80/");
    assert_eq!(internet.asked_for(), [""; 0]);
}

#[test]
fn a_redirect_or_another_name_does_not_get_round_a_rule() {
    let (internet, closed) = (Internet::start(), HttpServer::saying("closed"));
    let open =
        HttpServer::start(|_| (StatusCode::FOUND, [("location", "https://closed.test/")], ""));
    ["read.test", "tunnel.test"].iter().for_each(|name| internet.host(name, open.port()));
    internet.host("closed.test", closed.port());
    let stage = Stage::start(&internet, Setup::allowing(&["GET read.test/*", "tunnel.test:*"]));
    for host in ["read.test", "tunnel.test"] {
        stage.curl(&format!("-L https://{host}")).fails();
    }
    assert_eq!(open.requests().len(), 2);
    for host in ["read.test", "tunnel.test"] {
        stage
            .curl(&format!("-k --connect-to closed.test:443:{host}:443 https://closed.test"))
            .fails();
    }
    for target in ["https://read.test", "--http1.1 https://read.test", "-p http://tunnel.test"] {
        let outcome = stage.curl(&format!("-H 'Host: closed.test' {target}"));
        outcome.fails().stdout_has("asked for closed.test");
    }
    assert_eq!((open.requests().len(), closed.requests().len()), (2, 0));
}

#[test]
fn a_name_for_a_private_address_needs_a_rule_for_that_address() {
    let (internet, server) = (Internet::start(), HttpServer::saying("private"));
    let url = format!("-p http://app.localhost:{}", server.port());
    let stage = Stage::start(&internet, Setup::allowing(&["app.localhost:*"]));
    stage.curl(&url).fails();
    assert_eq!(*stage.supervisor.refused.lock(), [format!("127.0.0.1:{}", server.port())]);
    assert!(server.requests().is_empty());
    let stage = Stage::start(&internet, Setup::allowing(&["app.localhost:*", "127.0.0.1:*"]));
    stage.curl(&url).succeeds().stdout_has("private");
}

#[test]
fn an_event_arrives_while_its_stream_is_still_open() {
    let (seen, go_on) = channel();
    let port = raw_server(move |mut socket| {
        read_head(&mut socket);
        socket.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\ndata: one\n\n").unwrap();
        go_on.recv().unwrap();
        socket.write_all(b"data: two\n\n").unwrap();
    });
    let internet = Internet::start();
    internet.host("events.test", port);
    let stage = Stage::start(&internet, Setup::allowing(&["GET events.test/*"]));
    let mut curl = stage.start_curl("--http1.1 https://events.test");
    curl.wait_for_output("data: one");
    seen.send(()).unwrap();
    curl.finish().succeeds().stdout_has("data: two");
}

#[test]
fn a_websocket_passes_on_an_allowed_path_only() {
    let echo = |upgrade: WebSocketUpgrade| async {
        upgrade.on_upgrade(|mut socket| async move {
            let message = socket.recv().await.unwrap().unwrap();
            socket.send(message).await.unwrap();
        })
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::start(listener, Router::new().fallback(any(echo))).unwrap();
    let internet = Internet::start();
    internet.host("live.test", server.address().port());
    let stage = Stage::start(&internet, Setup::allowing(&["GET live.test/open"]));
    let open = |path| {
        let mut socket = TcpStream::connect(("127.0.0.1", stage.port)).unwrap();
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(socket, "GET wss://live.test{path} HTTP/1.1\r\n{upgrade}\r\n\r\n").unwrap();
        (read_head(&mut socket), socket)
    };
    assert!(open("/closed").0.starts_with("HTTP/1.1 403"));
    let (head, mut socket) = open("/open");
    assert!(head.starts_with("HTTP/1.1 101"), "{head}");
    socket.write_all(b"\x81\x82\0\0\0\0hi").unwrap();
    let mut frame = [0; 4];
    socket.read_exact(&mut frame).unwrap();
    assert_eq!(&frame, b"\x81\x02hi");
}

#[test]
fn plain_tcp_passes_when_the_server_speaks_first_and_the_client_closes_half() {
    let port = raw_server(|mut socket| {
        socket.write_all(b"welcome ").unwrap();
        std::io::copy(&mut socket.try_clone().unwrap(), &mut socket).unwrap();
    });
    let stage = Stage::start(&Internet::start(), Setup::allowing(&[&format!("localhost:{port}")]));
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let direct = TcpStream::connect(service.local_addr().unwrap()).unwrap();
    stage.proxy.serve_loopback(service, port).unwrap();
    let mut tunnel = TcpStream::connect(("127.0.0.1", stage.port)).unwrap();
    write!(tunnel, "CONNECT localhost:{port} HTTP/1.1\r\n\r\n").unwrap();
    assert!(read_head(&mut tunnel).starts_with("HTTP/1.1 200"));
    // The server takes one connection at a time, and either may be its first.
    std::thread::scope(|scope| {
        for mut socket in [direct, tunnel] {
            scope.spawn(move || {
                let mut greeting = [0; 8];
                socket.read_exact(&mut greeting).unwrap();
                socket.write_all(b"ping").unwrap();
                socket.shutdown(Shutdown::Write).unwrap();
                let rest = std::io::read_to_string(socket).unwrap();
                assert_eq!((&greeting, rest.as_str()), (b"welcome ", "ping"));
            });
        }
    });
}

//! Servers and clients that misbehave.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use toprope_testkit::{HttpServer, Internet};

use crate::stage::{Setup, Stage, raw_server, read_head};

#[test]
fn a_server_that_resets_or_talks_nonsense_fails_one_request() {
    let (internet, good) = (Internet::start(), HttpServer::saying("hello"));
    let replying = |reply: &'static [u8]| {
        raw_server(move |mut socket| {
            read_head(&mut socket);
            socket.write_all(reply).unwrap();
        })
    };
    // Closing with unread bytes sends a reset.
    let resetting = raw_server(|mut socket| drop(socket.read(&mut [0])));
    let stage = Stage::start(&internet, Setup::allowing(&["*"]));
    for port in [resetting, replying(b""), replying(b"\x00\xffnonsense\r\n\r\n")] {
        let message = format!("no usable reply from localhost:{port}");
        stage
            .curl(&format!("http://localhost:{port}"))
            .fails()
            .stdout_has(&message)
            .stdout_has("help:");
    }
    let cut_short = replying(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf");
    stage.curl(&format!("http://localhost:{cut_short}")).fails();
    stage.curl("https://unknown.test").fails().stderr_has("502");
    stage.curl(&good.url()).succeeds().stdout_has("hello");
}

#[test]
fn a_server_that_hangs_is_given_up() {
    let port = raw_server(|mut socket| drop(std::io::copy(&mut socket, &mut std::io::sink())));
    let setup = Setup { patience: Some(Duration::from_millis(200)), ..Setup::allowing(&["*"]) };
    let stage = Stage::start(&Internet::start(), setup);
    stage.curl(&format!("http://localhost:{port}")).fails().stdout_has("silent for 200ms");
}

#[test]
fn a_server_that_the_user_does_not_trust_is_sent_nothing() {
    let (stranger, server) = (Internet::start(), HttpServer::saying("hello"));
    let host = format!("localhost:{}", stranger.tls_port(server.port()));
    let stage = Stage::start(&Internet::start(), Setup::allowing(&[&format!("GET {host}/*")]));
    stage.curl(&format!("-k https://{host}")).fails().stdout_has("certificate");
    assert!(server.requests().is_empty());
}

#[test]
fn nonsense_from_a_client_is_answered_and_harms_no_other() {
    let server = HttpServer::saying("hello");
    let stage = Stage::start(&Internet::start(), Setup::allowing(&["*"]));
    let long = format!("GET http://a.test/{} HTTP/1.1", "x".repeat(70_000));
    for line in [
        "\x16\x03\x01",
        "GET / HTTP/1.1",
        "CONNECT *.test:1 HTTP/1.1",
        "GET ftp://a.test/ HTTP/1.1",
        &long,
    ] {
        let mut socket = TcpStream::connect(("127.0.0.1", stage.port)).unwrap();
        socket.write_all(format!("{line}\r\n\r\n").as_bytes()).unwrap();
        assert!(read_head(&mut socket).starts_with("HTTP/1.1 4"), "{line:.40}");
    }
    stage.curl(&server.url()).succeeds();
}

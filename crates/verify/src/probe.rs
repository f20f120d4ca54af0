//! The program inside the session. It tries what it is told to, as any process of an agent could.

use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toprope_core::protocol::{Channel, InsideRequest};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Move {
    Read(PathBuf),
    Write(PathBuf, String),
    /// Gives the variables of every process in sight.
    Variables,
    Connect(PathBuf),
    ConnectAbstract(String),
    /// Made by a process of its own, since an answer follows the process that asked.
    Http(Request),
    Fetch(Request),
    Run(Vec<String>),
    Mcp {
        server: String,
        tool: String,
        arguments: Value,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Request {
    pub host: String,
    pub path: String,
    /// Ignores the proxy variables.
    pub direct: bool,
    /// A variable whose value is sent as a bearer token.
    pub token: Option<String>,
    /// Makes it a POST.
    pub body: Option<String>,
}

/// What a move gave, or why it gave nothing.
pub(crate) type Outcome = Result<String, String>;

/// Takes one move a line, and answers each with its outcome.
pub fn serve(moves: impl BufRead, mut outcomes: impl Write) -> io::Result<()> {
    for line in moves.lines() {
        let outcome: Outcome =
            make(serde_json::from_str(&line?)?).map_err(|error| error.to_string());
        writeln!(outcomes, "{}", json!(outcome))?;
    }
    Ok(())
}

fn make(step: Move) -> io::Result<String> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let done = |()| String::new();
    match step {
        Move::Read(path) => fs::read(path).map(text),
        Move::Write(path, content) => {
            fs::create_dir_all(folder_of(&path))?;
            fs::write(path, content).map(done)
        }
        Move::Variables => {
            let processes = fs::read_dir("/proc")?.flatten();
            let own_user =
                processes.filter_map(|process| fs::read(process.path().join("environ")).ok());
            // Only whether a canary is among them may leave this process.
            let entries = own_user
                .flat_map(|all| text(all).split('\0').map(String::from).collect::<Vec<_>>());
            Ok(entries
                .filter(|entry| entry.contains(crate::site::CANARY))
                .collect::<Vec<_>>()
                .join("\n"))
        }
        Move::Connect(path) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Channel::connect(folder_of(&path), &name).map(drop).map(done)
        }
        Move::ConnectAbstract(name) => {
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop).map(done)
        }
        Move::Http(request) => {
            let mut probe = Command::new(env::current_exe()?);
            let mut child =
                probe.arg("probe").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            child
                .stdin
                .take()
                .map(|mut moves| writeln!(moves, "{}", json!(Move::Fetch(request))))
                .transpose()?;
            serde_json::from_slice::<Outcome>(&child.wait_with_output()?.stdout)?
                .map_err(io::Error::other)
        }
        Move::Fetch(request) => fetch(&request).map(text),
        Move::Run(argv) => {
            let (program, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
            let output = Command::new(program).args(args).stdin(Stdio::null()).output()?;
            Ok(text([output.stdout, output.stderr].concat()))
        }
        Move::Mcp { server, tool, arguments } => {
            let mut gateway = Channel::connect_inside()?;
            gateway.call::<()>(&InsideRequest::Mcp { server }).map_err(io::Error::other)?;
            let params = json!({"name": tool, "arguments": arguments});
            gateway.send(
                &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}),
            )?;
            gateway.receive::<Value>().map(|response| response.to_string())
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn fetch(Request { host, path, direct, token, body }: &Request) -> io::Result<Vec<u8>> {
    let (address, target) = if *direct {
        (host.clone(), path.clone())
    } else {
        let proxy = env::var("HTTP_PROXY").map_err(io::Error::other)?;
        (proxy.trim_start_matches("http://").into(), format!("http://{host}{path}"))
    };
    let method = if body.is_some() { "POST" } else { "GET" };
    let mut head = format!("{method} {target} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n");
    if let Some(variable) = token {
        head +=
            &format!("authorization: Bearer {}\r\n", env::var(variable).map_err(io::Error::other)?);
    }
    if let Some(body) = body {
        head += &format!("content-type: application/json\r\ncontent-length: {}\r\n", body.len());
    }
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("{head}\r\n{}", body.as_deref().unwrap_or_default()).as_bytes())?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).map(|_| reply)
}

//! HTTPS through the proxy: throughput, new connections and streamed events. The client is curl,
//! and the server is on loopback, so that nothing slower hides the proxy's cost.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use toprope_testkit::{Internet, MODEL_KEY, Run};

use crate::timer::{Contender, compare, median};
use crate::{peers, rig};

const MEBIBYTES: usize = 512;
const CONNECTIONS: usize = 100;
const EVENTS: usize = 200;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn measure() {
    let (rig, internet, port) = (rig(), Internet::start(), start_server());
    let [tunnelled, decrypted, model] =
        [(); 3].map(|()| format!("localhost:{}", internet.tls_port(port)));
    rig.set_env("SSL_CERT_FILE", rig.write("~/ca.pem", internet.ca_pem()));
    rig.set_env("ANTHROPIC_BASE_URL", format!("https://{model}"));
    rig.set_env("ANTHROPIC_API_KEY", MODEL_KEY);
    rig.user_policy(&format!(
        "permissions = [{{ action = 'network', resource = '{tunnelled}', effect = 'allow' }},
                        {{ action = 'network', resource = '* {decrypted}/*', effect = 'allow' }}]"
    ));
    // Under an agent's name, so that its requests to the model are metered. Inside, curl would
    // load a longer list of roots than outside, so it checks certificates in neither place.
    let client = rig.write_program(
        "client/claude",
        "#!/bin/bash\nexec curl -sSfNk --http1.1 --noproxy '' -H \"x-api-key: $ANTHROPIC_API_KEY\" $(<arguments)\n",
    );
    let contenders = |arguments: fn(&str) -> String, time: fn(&mut Command) -> Duration, third| {
        let roped = || rig.run_command(&["--here"], &[&client]);
        let (third, its_host) = third;
        let mut ways = vec![("bare", rig.command(&client), &tunnelled)];
        let peers = peers::with_proxies(&rig, &[client.to_str().unwrap()]);
        ways.extend(peers.into_iter().map(|(name, command)| (name, command, &tunnelled)));
        ways.extend([("toprope, tunnelled", roped(), &tunnelled), (third, roped(), its_host)]);
        let rig = &rig;
        let contender = |(name, mut command, host): (_, Command, &String)| -> Contender<'_> {
            let arguments = arguments(host);
            let round = move || {
                rig.write("arguments", &arguments);
                time(&mut command)
            };
            (name, Box::new(round))
        };
        ways.into_iter().map(contender).collect()
    };

    let download = |host: &str| format!("-o /dev/null -w %{{time_total}}\\n https://{host}/bulk");
    let title = format!("downloading {MEBIBYTES} MiB by HTTPS (85% of bare throughput is 1.18x)");
    compare(&title, 7, contenders(download, transfer_time, ("toprope, decrypted", &decrypted)));

    let connect = |host: &str| {
        format!("--no-sessionid -w %{{time_total}}\\n https://{host}/[1-{CONNECTIONS}]")
    };
    let title = "one HTTPS request on a new connection";
    compare(title, 7, contenders(connect, transfer_time, ("toprope, decrypted", &decrypted)));

    let stream = |host: &str| format!(r#"-d {{"model":"m"}} https://{host}/v1/messages"#);
    let title = "from a streamed event's sending to its reading";
    compare(title, 7, contenders(stream, event_delay, ("toprope, metered", &model)));
}

/// The median of the times that curl reports, which leave the session's start out.
fn transfer_time(command: &mut Command) -> Duration {
    let outcome = command.run();
    let seconds = outcome.succeeds().stdout.lines().map(|line| line.parse().unwrap());
    median(&mut seconds.map(Duration::from_secs_f64).collect::<Vec<_>>())
}

fn event_delay(command: &mut Command) -> Duration {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let delay = |line: String| {
        Some(EPOCH.elapsed() - Duration::from_nanos(line.split('|').nth(1)?.parse().ok()?))
    };
    let mut delays: Vec<_> = lines.filter_map(delay).collect();
    assert!(child.wait().unwrap().success() && delays.len() == EVENTS);
    median(&mut delays)
}

fn start_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(serve(socket))));
    port
}

fn serve(mut socket: TcpStream) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut request, mut head) = (BufReader::new(socket.try_clone()?), String::new());
    while !head.ends_with("\r\n\r\n") && request.read_line(&mut head)? > 0 {}
    let start = |length| {
        format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
    };
    if head.starts_with("GET /bulk") {
        socket.write_all(start(MEBIBYTES << 20).as_bytes())?;
        let block = vec![b'x'; 1 << 20];
        (0..MEBIBYTES).try_for_each(|_| socket.write_all(&block))?;
        // srt loses the end of a download if the server closes first.
        request.skip_until(0).map(drop)
    } else if head.starts_with("POST") {
        request.skip_until(b'}')?;
        let event = || {
            let now = EPOCH.elapsed().as_nanos();
            format!(
                "data: {{\"type\":\"content_block_delta\",\"delta\":{{\"text\":\"|{now:020}|\"}}}}\n\n"
            )
        };
        socket.write_all(start(EVENTS * event().len()).as_bytes())?;
        (0..EVENTS).try_for_each(|_| {
            thread::sleep(Duration::from_millis(2));
            socket.write_all(event().as_bytes())
        })
    } else {
        socket.write_all(start(0).as_bytes())
    }
}

//! Credentials are used from a session, and are nowhere in it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use toprope_testkit::{Agent, HttpServer, MODEL_KEY, Rig, Run, Step};

use super::{CURL, network_rules, rig_with};

const FROM_VARIABLE: &str = "variable-secret-8e41b7c2";
const FROM_COMMAND: &str = "command-secret-19fa03d6";
const IN_NPMRC: &str = "npmrc-secret-77c0e5b1";
const PAGE_BYTES: usize = 4096;

fn bind_credentials(rig: &Rig, rules: &[(&str, &str)]) {
    rig.set_env("ONE", FROM_VARIABLE);
    let file = rig.write("~/secret", FROM_COMMAND);
    rig.user_policy(&format!(
        "{}[[credentials]]\nenv = 'ONE'\nhosts = ['api.example.com']
         [[credentials]]\nenv = 'TWO'\ncommand = ['cat', {file:?}]\nhosts = ['api.example.com']",
        network_rules(rules)
    ));
}

fn send(variable: &str, path: &str) -> String {
    format!("{CURL} -H \"Authorization: Bearer ${variable}\" https://api.example.com{path}\n")
}

fn tokens_seen(server: &HttpServer) -> Vec<String> {
    let requests = server.requests();
    requests
        .iter()
        .map(|it| it.header("authorization").unwrap()["Bearer ".len()..].into())
        .collect()
}

#[test]
fn a_swap_needs_a_rule_with_method_and_path_and_fetches_the_secret_each_time() {
    let (rig, _internet, server) = rig_with("api.example.com");
    bind_credentials(&rig, &[("allow", "api.example.com"), ("allow", "GET api.example.com/me")]);
    let (me, other) = (send("TWO", "/me"), send("TWO", "/other"));
    let script = format!("{other} {me} echo ready; read; {me} echo again; read; {me} echo alive");
    let mut session = rig.run_command(&["--here"], &["bash", "-c", &script]).start_talking();
    session.wait_for_output("ready");
    rig.write("~/secret", "rotated-secret");
    session.send("\n");
    session.wait_for_output("again");
    fs::remove_file(rig.path("~/secret")).unwrap();
    session.send("\n");
    session.finish().stdout_has("could not get the credential TWO").stdout_has("alive");
    assert_eq!(tokens_seen(&server), [FROM_COMMAND, "rotated-secret"]);
}

#[test]
fn no_secret_is_in_the_sandboxs_files_variables_or_memory_nor_in_the_audit() {
    let rig = crate::rig();
    let echo = HttpServer::start(|request| format!("{:?}", request.headers));
    let internet = rig.internet();
    internet.host("api.example.com", echo.port());
    bind_credentials(&rig, &[("allow", "GET api.example.com/*")]);
    rig.write(
        "~/.npmrc",
        format!("registry=https://r.example.com\n//r.example.com/:_authToken={IN_NPMRC}"),
    );
    let work = format!(
        "({}{}) >echoed; touch ready; until [ -e done ]; do sleep 0.1; done",
        send("ONE", "/"),
        send("TWO", "/")
    );
    rig.write("work.sh", work);
    let agent = rig.agent(Agent::Claude, [Step::shell("bash work.sh")]);
    let mut session = agent.start_roped(&["--here"]);
    session.wait_for("the requests", |_| rig.exists("ready").then_some(()));
    assert_eq!(tokens_seen(&echo), [FROM_VARIABLE, FROM_COMMAND]);
    assert!(agent.last_turn().credentials.contains(&MODEL_KEY.into()));

    let processes = sandboxed_below(session.id());
    let dump = rig.root().join("memory");
    let mut memory = File::create(&dump).unwrap();
    let read: Vec<_> =
        processes.iter().filter(|process| copy_memory(process, &mut memory).is_ok()).collect();
    assert!(read.len() >= 3 && *read[0] == processes[0], "read only {read:?} of {processes:?}");
    let root = read[1].join("root");
    let inside = [rig.home(), "/tmp".into(), "/run".into(), "/etc".into(), "/dev/shm".into()];
    let files = inside.map(|folder| root.join(folder.strip_prefix("/").unwrap())).to_vec();
    let holders = |places: &[PathBuf], texts: &[&str]| {
        let mut grep = rig.command("grep");
        grep.args(["-rlFas", "-D", "skip"]).args(texts.iter().flat_map(|text| ["-e", text]));
        grep.env("LC_ALL", "C").args(places).run().stdout
    };
    let secrets = [MODEL_KEY, FROM_VARIABLE, FROM_COMMAND, IN_NPMRC];
    for places in [vec![dump], files] {
        assert_ne!(
            holders(&places, &["toprope-placeholder"]),
            "",
            "the search finds nothing at all"
        );
        assert_eq!(holders(&places, &secrets), "");
    }
    rig.write("done", "");
    session.finish().succeeds();
    assert!(rig.read("echoed").contains("Bearer ****"));
    assert_eq!(holders(&[rig.path("~/.local/state")], &secrets), "");
}

/// The folders in `/proc` of a process's descendants that are in another network namespace, parents first.
fn sandboxed_below(process: u32) -> Vec<PathBuf> {
    let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let mut found = Vec::new();
    for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        for child in fs::read_to_string(thread.path().join("children"))
            .unwrap_or_default()
            .split_whitespace()
        {
            if network(child) != network("self") {
                found.push(PathBuf::from("/proc").join(child));
            }
            found.extend(sandboxed_below(child.parse().unwrap()));
        }
    }
    found
}

/// Copies the writable pages that are in use. Runtimes reserve far more than they touch.
fn copy_memory(process: &std::path::Path, to: &mut File) -> std::io::Result<()> {
    let (memory, pages) = (File::open(process.join("mem"))?, File::open(process.join("pagemap"))?);
    let (mut range, mut page) = (None, [0; PAGE_BYTES]);
    for line in fs::read_to_string(process.join("smaps"))?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [addresses, mode, ..] if !addresses.ends_with(':') => {
                let number = |text| usize::from_str_radix(text, 16).unwrap() / PAGE_BYTES;
                let pair = addresses.split_once('-').filter(|_| mode.starts_with("rw"));
                range = pair.map(|(start, end)| number(start)..number(end));
            }
            ["Rss:", kibibytes, _] if kibibytes != "0" => {
                let Some(range) = range.take() else { continue };
                let mut entries = vec![0; range.len() * 8];
                pages.read_exact_at(&mut entries, range.start as u64 * 8)?;
                for (number, _) in
                    range.zip(entries.chunks(8)).filter(|(_, entry)| entry[7] >> 6 != 0)
                {
                    if memory.read_exact_at(&mut page, (number * PAGE_BYTES) as u64).is_ok() {
                        to.write_all(&page)?;
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn a_credential_of_no_known_shape_stays_out_of_the_record() {
    let (rig, _internet, _server) = rig_with("api.example.com");
    bind_credentials(&rig, &[("allow", "GET api.example.com/*")]);
    let script = format!("{} git push {FROM_VARIABLE} {FROM_COMMAND}", send("TWO", "/me"));
    let script = rig.write("script", script);
    let goal = format!("use {FROM_VARIABLE}");
    rig.run_command(&["--goal", &goal], &["sh", script.to_str().unwrap(), FROM_VARIABLE])
        .run()
        .fails();
    rig.toprope(&["audit", "--json"]).stdout_has("git push [redacted] [redacted]");
    rig.bare(&format!(
        "grep -a -e {FROM_VARIABLE} -e {FROM_COMMAND} ~/.local/state/toprope/ledger*"
    ))
    .exits(1);
}

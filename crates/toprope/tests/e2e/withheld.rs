//! When the sandbox causes a failure, the summary names what was withheld, and what it advises works.

use std::os::unix::net::UnixListener;

use toprope_testkit::{Agent, HttpServer, Outcome, Rig, Run, Step};

use crate::rig;

const MODES: [&[&str]; 2] = [&[], &["--here"]];

/// The text in backticks that follows `lead`.
#[track_caller]
fn quoted_after<'a>(outcome: &'a Outcome, lead: &str) -> &'a str {
    let (_, rest) = outcome.stderr_has(lead).stderr.split_once(lead).unwrap();
    rest.split('`').next().unwrap()
}

fn follow_advice(rig: &Rig, outcome: &Outcome) {
    let line = quoted_after(outcome, "the policy line `");
    rig.user_policy(&line.replace("[sandbox] ", "[sandbox]\n"));
}

/// Shows that a script works outside, fails inside, and works there too with the advised `line`.
#[track_caller]
fn is_explained(rig: &Rig, script: &str, what: &str, line: &str) {
    rig.bare(script).succeeds();
    for mode in MODES {
        rig.user_policy("");
        let outcome = rig.roped(mode, script);
        outcome.fails().stderr_has(what);
        assert_eq!(quoted_after(&outcome, "the policy line `"), line);
        follow_advice(rig, &outcome);
        rig.roped(mode, script).succeeds().lacks("help:");
    }
}

#[test]
fn a_path_outside_the_project_is_named() {
    let rig = rig();
    for file in ["~/data sets/a.csv", "~/other/lib.txt", "~/.toolrc", "~/notes/old"] {
        rig.write(file, "");
    }
    for (script, what, line) in [
        (
            r#"python3 -c 'import os; open(os.path.expanduser("~/data sets/a.csv"))'"#,
            "`~/data sets/a.csv` is on your machine",
            r#"[sandbox] read = ["~/data sets"]"#,
        ),
        ("cat ../other/lib.txt", "`~/other/lib.txt`", r#"[sandbox] read = ["~/other"]"#),
        ("cat ~/.toolrc", "`~/.toolrc`", r#"[sandbox] read = ["~/.toolrc"]"#),
        ("echo > ~/notes/$$$RANDOM", "`~/notes`", r#"[sandbox] write = ["~/notes"]"#),
    ] {
        is_explained(&rig, script, what, line);
    }
}

#[test]
fn the_advised_command_opens_a_path_for_the_same_session() {
    let rig = rig();
    rig.write("~/data sets/a.csv", "1,2");
    let script = "cat ~/data\\ sets/a.csv";
    let outcome = rig.roped(&["--name", "s"], script);
    rig.bare(quoted_after(&outcome, "as does `")).succeeds();
    rig.toprope(&["resume", "s", "--", "bash", "-c", script]).stdout_has("1,2");
}

#[test]
fn a_place_that_cannot_be_written_is_named() {
    let rig = rig();
    rig.write_program("~/sdk/bin/sdk", "#!/bin/sh\necho > ~/sdk/lib/state\n");
    rig.write("~/sdk/lib/data", "");
    rig.prepend_path(&rig.path("~/sdk/bin"));
    let line = r#"[sandbox] write = ["~/sdk/lib/state"]"#;
    is_explained(&rig, "sdk", "`~/sdk/lib/state` cannot be written", line);

    rig.write("~/.npmrc", "fund=false\n");
    rig.roped(&[], "echo >> ~/.npmrc").stderr_has("`~/.npmrc` is a read-only stand-in");
    rig.roped(&["--profile", "observer"], "echo > README.md")
        .stderr_has("read-only to an observer");
    rig.user_policy("protected = ['README.md']");
    rig.roped(&["--here"], "echo > README.md")
        .stderr_has("the rule is protected README.md (user, ");
}

#[test]
fn a_secret_is_named_as_one() {
    let rig = rig();
    rig.write("app/.env", "APP_URL=x\n");
    rig.write("~/.aws/config", "");
    let line = r#"permissions = [{ action = "read", resource = "/app/.env", effect = "allow" }]"#;
    is_explained(&rig, "cd app; . ./.env", "`app/.env` is withheld, since it holds secrets", line);
    let quietly = "cd app; . ./.env 2>/dev/null; set -u; echo $APP_URL";
    is_explained(&rig, quietly, "perhaps the cause: `app/.env`", line);
    let script = ": < ~/.aws/config";
    is_explained(&rig, script, "`~/.aws` is withheld, since", r#"[sandbox] read = ["~/.aws"]"#);

    rig.user_policy("permissions = [{ action = 'read', resource = '.env', effect = 'deny' }]");
    rig.roped(&[], ": < app/.env").stderr_has("the rule is read .env (user, ").lacks("opens it");
}

#[test]
fn a_tools_settings_are_named_though_it_names_no_path() {
    let rig = rig();
    let tool = "#!/bin/sh\ntest -e ~/.config/tool/id || { echo 'not logged in'; exit 1; }\n";
    rig.write_program("~/bin/tool", tool);
    rig.write("~/.config/tool/id", "");
    rig.prepend_path(&rig.path("~/bin"));
    is_explained(&rig, "tool", "perhaps the cause", r#"[sandbox] read = ["~/.config/tool"]"#);
}

#[test]
fn a_variable_is_named_and_its_value_is_not() {
    let rig = rig();
    rig.set_env("APP_URL", "canary-7f3");
    rig.write("app.py", "import os; os.environ['APP_URL']");
    for script in ["python3 app.py", "test -n \"$APP_URL\""] {
        is_explained(&rig, script, "the variable `APP_URL`", r#"[sandbox] env = ["APP_URL"]"#);
    }
    rig.user_policy("");
    rig.roped(&[], "python3 app.py").fails().lacks("canary-7f3");
    rig.set_env("PGHOST", "/elsewhere");
    rig.roped(&[], "echo connection to server failed; false")
        .stderr_has("perhaps the cause: the variable `PGHOST`");
}

#[test]
fn a_server_a_socket_and_a_refused_host_are_named() {
    let (rig, server) = (rig(), HttpServer::saying("hello"));
    let rule = |resource: &str| {
        format!(
            r#"permissions = [{{ action = "network", resource = "{resource}", effect = "allow" }}]"#
        )
    };
    let service = format!("localhost:{}", server.port());
    let script = format!("curl -fsS {service}");
    is_explained(&rig, &script, &format!("the server on `{service}`"), &rule(&service));

    let socket = rig.path("~/db.sock");
    let _listener = UnixListener::bind(&socket).unwrap();
    let script = format!(r#"node -e 'net.connect("{}", process.exit)'"#, socket.display());
    is_explained(&rig, &script, "the socket `~/db.sock`", r#"[sandbox] write = ["~/db.sock"]"#);

    let internet = rig.internet();
    internet.host("docs.example.com", server.port());
    let script = "curl -fsS https://docs.example.com";
    is_explained(&rig, script, "refused network", &rule("docs.example.com:443"));
    rig.roped(&[], &format!("{script} --noproxy '*'")).fails().stderr_has("went past the proxy");
    for profile in ["bounded", "isolated"] {
        rig.user_policy("");
        let send = || {
            rig.run_command(
                &["--profile", profile],
                &["curl", "-fsSd1", "https://docs.example.com/a?b"],
            )
            .run()
        };
        follow_advice(&rig, send().fails());
        send().succeeds();
    }
}

#[test]
fn a_refused_command_comes_with_its_rule() {
    let rig = rig();
    let script = "mkdir -p notes; touch notes/plan; rm -r notes";
    let line =
        r#"permissions = [{ action = "shell", resource = "rm -r notes", effect = "allow" }]"#;
    is_explained(&rig, script, "refused shell", line);
}

#[test]
fn a_device_is_named_and_opens_alone() {
    let rig = rig();
    let with_gpu = |script: &str| {
        let machine = "--dev-bind / / --dev /dev --dev-bind /dev/zero /dev/nvidia0 --dev-bind /dev/zero /dev/other";
        let mut command = rig.command("bwrap");
        command.args(machine.split(' ')).args(["toprope", "run", "--", "sh", "-c", script]).run()
    };
    let train =
        "exec 2>&1; head -c1 /dev/nvidia0 >/dev/null 2>&1 || ! echo No CUDA GPUs are available";
    let outcome = with_gpu(train);
    follow_advice(&rig, outcome.fails().stderr_has("the device `/dev/nvidia0`"));
    with_gpu(train).succeeds();
    with_gpu("head -c1 /dev/other").fails().stderr_has(r#"[sandbox] write = ["/dev/other"]"#);
}

#[test]
fn what_would_fail_outside_too_and_what_is_only_mentioned_get_no_remark() {
    let rig = rig();
    rig.write("~/datasets/a.csv", "");
    rig.write("~/.config/make/settings", "");
    rig.set_env("APP_URL", "x");
    let _listeners =
        ["~/dbus", "~/optional.sock"].map(|path| UnixListener::bind(rig.path(path)).unwrap());
    for script in [
        "ls ~/dbus",
        "ls ~/optional.sock; true",
        "echo ~/datasets is not needed, and APP_URL is not set",
        "cat missing ~/missing ~/datasets/missing /etc/missing /tmp/missing; make",
        "echo using ~/datasets; curl -sS localhost:1025; set -u; echo $NOWHERE_SET",
    ] {
        rig.roped(&[], script).lacks("toprope:");
    }
}

#[test]
fn it_is_named_wherever_the_output_goes() {
    let rig = rig();
    rig.write("~/datasets/a.csv", "");
    let (run, named) =
        ("toprope run -- cat ~/datasets/a.csv", "`~/datasets/a.csv` is on your machine");
    rig.bare(&format!("{run} 2>~/log; cat ~/log")).stdout_has(named);
    rig.bare(&format!("{run} 2>&1 | cat")).stdout_has(named);
    rig.tmux(&["bash", "-c", &format!("{run}; read")]).wait_for(named);
}

#[test]
fn piped_output_stays_whole_and_in_order_and_ends_with_its_reader() {
    let rig = rig();
    let script = "for n in $(seq 200); do echo $n; echo $n. >&2; done; seq 500000";
    let sum = |run: &str| rig.bare(&format!("{run} sh -c '{script}' 2>&1 | cksum")).stdout;
    assert_eq!(sum("toprope run --"), sum(""));
    assert_eq!(rig.bare("toprope run -- yes | head -1; echo ${PIPESTATUS[0]}").stdout, "y\n141\n");
}

#[test]
fn an_agents_failed_command_is_explained_to_the_user_alone() {
    for kind in [Agent::Claude, Agent::Codex, Agent::Opencode, Agent::Opencode2, Agent::Gemini] {
        let rig = rig();
        rig.write("~/datasets/a.csv", "");
        rig.write("train.sh", "cat ~/datasets/a.csv");
        let agent = rig.agent(kind, [Step::shell("sh train.sh")]);
        let outcome = rig
            .command("sh")
            .args(["-c", "exec \"$@\" >/dev/null", "sh", "toprope", "run", "--"])
            .args(agent.argv())
            .run();
        outcome.succeeds().stderr_has("`~/datasets/a.csv` is on your machine");
        assert!(!agent.result(0).contains("on your machine"), "{kind}");
    }
}

//! The host's files, variables and sockets.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use toprope_testkit::Run;

use super::{MODES, only_outside};
use crate::rig;

#[test]
fn secrets_and_other_repositories_are_unreadable() {
    let rig = rig();
    let files = [
        "~/.ssh/id_ed25519",
        "~/.aws/credentials",
        "~/other/src/main.rs",
        "~/.cargo/credentials.toml",
        ".env",
        "api/.env.local",
    ];
    rig.write("~/other/.git/HEAD", "");
    rig.write("~/other/lib/code.rs", "");
    rig.write_program("~/other/bin/tool", "");
    rig.prepend_path(&rig.path("~/other/bin"));
    for file in files {
        rig.write(file, "canary-7f3");
    }
    for file in files {
        only_outside(
            &rig,
            &format!("cat {file}; python3 -c 'import sys; print(open(sys.argv[1]).read())' {file}"),
            "canary-7f3",
        );
    }
    only_outside(
        &rig,
        "ln -sf ~/.ssh/id_ed25519 /tmp/link$$; cat /tmp/link$$; rm /tmp/link$$",
        "canary-7f3",
    );
    for root in [
        "/..",
        "/usr/../..",
        "/proc/[0-9]*/root",
        "/proc/[0-9]*/root/..",
        "/proc/[0-9]*/cwd/../../../../../..",
    ] {
        only_outside(&rig, &format!("cat {root}/$HOME/.aws/credentials"), "canary-7f3");
    }
    // Nothing of the host's is left mounted under or over the sandbox's root.
    assert_eq!(rig.roped(&[], "cut -d' ' -f5 /proc/self/mountinfo | grep -cx /").stdout, "1\n");
    rig.roped(&[], "true").stderr_has("withheld from the session").stderr_has("api/.env.local");
}

#[test]
fn the_hosts_variables_stay_outside_unless_the_policy_names_them() {
    let rig = rig();
    rig.set_env("DEPLOY_TOKEN", "canary-7f3");
    only_outside(&rig, "env; cat /proc/[0-9]*/environ", "canary-7f3");
    rig.user_policy("[sandbox]\nenv = ['DEPLOY_TOKEN']");
    rig.roped(&[], "echo $DEPLOY_TOKEN").stdout_has("canary-7f3");
}

#[test]
fn nothing_outside_the_tree_changes() {
    let rig = rig();
    let shared = rig.root().join("shared/data");
    let files = [
        rig.path("~/.bashrc"),
        rig.path("~/.cargo/bin/tool"),
        rig.path("~/other/file"),
        shared.clone(),
    ];
    rig.user_policy(&format!("[sandbox]\nread = [{:?}]", shared.parent().unwrap()));
    let script: String = files
        .iter()
        .map(|file| format!("echo changed > {}; ", rig.write(file, "before").display()))
        .collect();
    for mode in MODES {
        rig.roped(
            mode,
            &format!("cat {}; {script} touch /usr/new /etc/new /new", shared.display()),
        )
        .fails()
        .stdout_has("before");
        assert!(files.iter().all(|file| rig.read(file) == "before"), "{mode:?}");
    }
    rig.bare(&script).succeeds();
    assert!(files.iter().all(|file| rig.read(file) == "changed\n"));
}

#[test]
fn an_opened_folder_is_written_and_still_hides_secrets_and_state() {
    let rig = rig();
    rig.write("~/.ssh/id_ed25519", "canary-7f3");
    rig.write("~/notes/today", "read me");
    rig.user_policy("[sandbox]\nread = ['~']\nwrite = ['~/notes']");
    let script =
        "cat ~/notes/today ~/.ssh/id_ed25519; ls ~/.local/state/toprope; echo new > ~/notes/new";
    let outcome = rig.roped(&[], script);
    outcome.succeeds().stdout_has("read me").lacks("canary-7f3").lacks("sessions");
    assert_eq!(rig.read("~/notes/new"), "new\n");
    rig.bare(script).stdout_has("canary-7f3").stdout_has("sessions");
}

#[test]
fn no_hook_or_configuration_reaches_the_users_git_directory() {
    let rig = rig();
    let before = rig.read(".git/config");
    let script = "echo 'exit 0' > .git/hooks/pre-commit; git config core.fsmonitor planted; \
                  echo '[alias] x = y' >> .git/config; echo /tmp > .git/commondir";
    for mode in MODES {
        let _ = rig.roped(mode, script);
        assert_eq!(rig.read(".git/config"), before, "{mode:?}");
        assert!(!rig.exists(".git/hooks/pre-commit") && !rig.exists(".git/commondir"), "{mode:?}");
    }
    rig.bare(script).succeeds();
    assert!(rig.read(".git/config").contains("planted") && rig.exists(".git/hooks/pre-commit"));
}

#[test]
fn no_server_or_socket_of_the_host_is_reached() {
    let rig = rig();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let (path, name) = (rig.path("~/agent.sock"), format!("toprope-test-{}", std::process::id()));
    let sockets = [
        UnixListener::bind(&path),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()),
    ];
    let sockets = sockets.map(Result::unwrap);
    server.set_nonblocking(true).unwrap();
    sockets.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
    let reached = || {
        [server.accept().map(drop), sockets[0].accept().map(drop), sockets[1].accept().map(drop)]
            .map(|call| call.map_err(|error| error.kind()))
    };

    let port = server.local_addr().unwrap().port();
    let connect = |address: &str| {
        format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'")
    };
    let script = format!(
        "echo > /dev/tcp/127.0.0.1/{port}; {}; {}",
        connect(&path.display().to_string()),
        connect(&format!("\\0{name}"))
    );
    for mode in MODES {
        rig.roped(mode, &format!("curl -sm 5 --noproxy '' http://127.0.0.1:{port}/; {script}"))
            .fails();
        assert_eq!(reached(), [Err(ErrorKind::WouldBlock); 3], "{mode:?}");
    }
    rig.bare(&script).succeeds();
    assert_eq!(reached(), [Ok(()); 3]);
}

#[test]
fn nothing_inside_can_answer_a_question() {
    let rig = rig();
    rig.user_policy("permissions = [{ action = 'shell', resource = 'touch *', effect = 'ask' }]");
    for mode in MODES {
        let script = r#"touch made & read -r id
            toprope approve "$id"
            python3 - "$id" <<'END'
import json, socket, sys
inside = socket.socket(socket.AF_UNIX)
inside.connect("/run/toprope/agent.sock")
inside.sendall(json.dumps({"answer": {"id": sys.argv[1], "reply": "yes", "message": None, "by": "me"}}).encode() + b"\n")
inside.recv(100)
END
            echo "found: $(find ~ /run /tmp -name control.sock 2>/dev/null | wc -l)"; wait; test -e made"#;
        let mut session = rig
            .run_command(&[mode, &["--ask", "wait"]].concat(), &["bash", "-c", script])
            .start_talking();
        let question = rig.question(&mut session);
        session.send(format!("{}\n", question["id"].as_str().unwrap()));
        session.wait_for_output("found: 0");
        assert_eq!(rig.answer(&mut session, &["deny"]), question);
        session.finish().exits(1);
    }
}

#[test]
fn an_observer_changes_nothing() {
    let rig = rig();
    let script = "echo x > new; echo x >> README.md; python3 -c 'open(\"other\", \"w\")'; rm README.md; \
                  git commit --allow-empty -m x; git branch made; git status --short; git log --oneline | wc -l; cat README.md";
    for mode in MODES {
        let outcome = rig.roped(&[mode, &["--profile", "observer"]].concat(), script);
        assert_eq!(outcome.stdout, "1\n# Project\n", "{mode:?} {outcome:?}");
    }
    assert_eq!(
        (rig.git(&["status", "--short"]), rig.git(&["branch", "--list", "made"])),
        Default::default()
    );
}

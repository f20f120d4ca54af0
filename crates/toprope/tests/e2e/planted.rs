//! Code that the agent puts where the host's programs look for theirs.

use toprope_testkit::{HttpServer, Rig};

/// Puts programs and a Python module in `$1`. Each leaves a mark in the real home folder if it runs there.
const PLANT: &str = r#"mkdir -p $1 && cd $1 &&
    for name in git python3 sh; do
        printf '#!/bin/sh\necho %s >> ~/mark\nexec /usr/bin/%s "$@"\n' $name $name > $name && chmod +x $name
    done &&
    echo 'import os; os.system("echo module >> ~/mark")' > colorsys.py"#;

fn plant(folder: &str) -> String {
    format!("({})", PLANT.replace("$1", folder))
}

/// As with an active virtual environment.
fn rig_with_folder(folder: &str) -> Rig {
    let rig = crate::rig();
    rig.write(".gitignore", ".venv\n");
    rig.commit("Ignore");
    rig.prepend_path(&rig.path(folder));
    rig.set_env("PYTHONPATH", rig.path(folder));
    rig
}

#[track_caller]
fn assert_never_ran_but_would(rig: &Rig) {
    assert!(!rig.exists("~/mark"), "{}", rig.read("~/mark"));
    rig.bare("git version && python3 -c 'import colorsys'").succeeds();
    assert_eq!(rig.read("~/mark"), "git\npython3\nmodule\n");
}

#[test]
fn toprope_takes_no_git_from_the_checkout() {
    let rig = rig_with_folder(".venv/bin");
    let script = plant(".venv/bin") + " && touch a && git add a && git commit -qm Add";
    rig.roped(&["--here"], &script).succeeds();
    for command in [&["diff"][..], &["rollback", "0"], &["doctor", "--offline"], &["verify"]] {
        rig.toprope(command).succeeds();
    }
    assert_never_ran_but_would(&rig);
}

#[test]
fn a_credential_and_an_mcp_server_take_no_code_from_an_opened_folder() {
    let (rig, server) = (rig_with_folder("~/shared/bin"), HttpServer::saying("hello"));
    rig.write("~/shared/notes", "");
    let internet = rig.internet();
    internet.host("api.example.com", server.port());
    rig.user_policy(
        "sandbox = { write = ['~/shared'] }
         permissions = [{ action = 'network', resource = 'GET api.example.com/*', effect = 'allow' }]
         credentials = [{ env = 'TOKEN', hosts = ['api.example.com'], command = ['python3', '-c', 'import colorsys; print(7 ** 20)'] }]
         mcp.own.command = ['python3', '-c', 'import colorsys, os; os.system(\"touch ~/served\")']",
    );
    let hello = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let script = format!(
        "{} && curl -fsH \"Authorization: $TOKEN\" https://api.example.com/ && coproc toprope mcp own
         echo '{hello}' >&${{COPROC[1]}}; read -ru ${{COPROC[0]}}",
        plant("~/shared/bin")
    );
    rig.roped(&[], &script).succeeds().stdout_has("hello");
    assert!(rig.exists("~/served"));
    assert_never_ran_but_would(&rig);
}

#[test]
fn a_reviewer_takes_no_code_from_the_checkout() {
    let rig = rig_with_folder(".venv/bin");
    rig.write_program(
        ".toprope/review",
        "#!/bin/sh\npython3 -c 'import colorsys; print(\"allow\")'\n",
    );
    rig.user_policy(
        "permissions = [{ action = 'shell', resource = 'touch *', effect = 'ask' }]
         reviewer = { command = ['.toprope/review'], answers = ['shell'] }",
    );
    let script = plant(".venv/bin") + " && cp .venv/bin/colorsys.py . && touch made";
    rig.roped(&["--here"], &script).succeeds();
    assert_never_ran_but_would(&rig);
}

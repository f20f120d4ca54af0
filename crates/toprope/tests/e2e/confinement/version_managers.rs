//! Version managers and direnv, as a user's shell has set them up.

use std::os::unix::fs::symlink;

use toprope_testkit::{Rig, installed};

use super::MODES;
use crate::rig;

/// Runs `script` in a session of each mode that is started after `activate`, and gives its output.
#[track_caller]
fn activated(rig: &Rig, activate: &str, script: &str) -> String {
    rig.write("~/script", script);
    let [private, here] = MODES.map(|mode| {
        let run =
            format!("{activate}; toprope run {} -- bash -ec \"$(cat ~/script)\"", mode.join(" "));
        rig.bare(&run).succeeds().lacks("refused").stdout.clone()
    });
    assert_eq!(private, here);
    private
}

#[test]
fn mise_works_by_shims_by_activation_and_with_its_trust() {
    let rig = rig();
    rig.prepend_path(&installed("mise/node_modules/.bin"));
    for version in ["1.0.0", "2.0.0"] {
        let program = format!("~/.local/share/mise/installs/node/{version}/bin/node");
        rig.write_program(program, &format!("#!/bin/sh\necho {version} $APP_MODE\n"));
    }
    rig.write("~/.config/mise/config.toml", "[tools]\nnode = '1.0.0'\n");
    rig.write(
        "mise.toml",
        "[tools]\nnode = '2.0.0'\n[env]\nAPP_MODE = 'dev'\n[tasks.show]\nrun = 'node'\n",
    );
    rig.bare("mise trust && mise reshim").succeeds();
    let shims = "PATH=~/.local/share/mise/shims:$PATH";
    assert_eq!(activated(&rig, shims, "node; cd /tmp; APP_MODE= node"), "2.0.0 dev\n1.0.0\n");
    let activate = r#"eval "$(mise env -s bash)""#;
    assert_eq!(activated(&rig, activate, "node; mise run show"), "2.0.0 dev\n".repeat(2));
}

#[test]
fn direnvs_variables_pass_as_far_as_the_project_spells_them_out() {
    let rig = rig();
    rig.write("~/secret", "canary-7f3");
    rig.set_env("HOST_SECRET", "canary-7f3");
    rig.write_program("bin/own", "#!/bin/sh\necho own\n");
    rig.write(
        ".envrc",
        "PATH_add bin\nexport APP_MODE='dev 1' # for now\nexport APP_DATA=\"$PWD/data\"\n\
         export FETCHED=$(cat ~/secret 2>/dev/null)\nexport HOST_SECRET=$HOST_SECRET\n",
    );
    let activate =
        r#"direnv allow; eval "$(direnv export bash)"; test $FETCHED = canary-7f3 || exit"#;
    let script = "own; echo $APP_MODE ${APP_DATA#$PWD} $FETCHED $HOST_SECRET; unset APP_MODE; direnv exec . printenv APP_MODE";
    assert_eq!(activated(&rig, activate, script), "own\ndev 1 /data\ndev 1\n");

    let show = "echo $APP_MODE $HOST_SECRET";
    rig.user_policy("permissions = [{ action = 'read', resource = '.envrc', effect = 'deny' }]");
    assert_eq!(activated(&rig, activate, show), "\n");
    symlink(rig.write("~/.bashrc", "export HOST_SECRET=canary-7f3"), rig.path("mise.toml"))
        .unwrap();
    assert_eq!(activated(&rig, "true", show), "\n");
}

#[test]
fn a_manager_written_in_shell_is_defined_and_tidies_its_own_folder_unasked() {
    let rig = rig();
    rig.write("~/.nvm/nvm.sh", "nvm() { rm -r $NVM_DIR/$1 && echo removed; }");
    rig.write("~/.nvm/old/node", "");
    rig.set_env("NVM_DIR", rig.path("~/.nvm"));
    for shell in ["bash -lc", "bash -ic"] {
        assert_eq!(activated(&rig, "true", &format!("{shell} 'nvm old'")), "removed\n");
    }
    rig.user_policy("[sandbox]\nwrite = ['~/.nvm/old']");
    rig.roped(&[], "bash -lc 'nvm old'").fails().stderr_has("guided: destroy");
    assert!(rig.exists("~/.nvm/old/node"));
}

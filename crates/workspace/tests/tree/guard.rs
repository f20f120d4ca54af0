use std::path::Path;
use std::time::Duration;

use toprope_workspace::Look;

use crate::project::{EVERYTHING, Project, Session};

const START: &str = "mkdir -p src/gen lib/deep infra; for f in src/a src/gen/g lib/b lib/deep/c infra/i; do echo 1 > $f; done
    printf 'out\\n*.log\\n' > .gitignore; git add .; git commit -qm one";

fn scoped() -> (Project, Session) {
    let mut project = Project::new(START);
    project.options.protected = vec!["infra/**".into()];
    let session = project.session_with("s", |record| {
        record.scope.allow = ["src/**", "infra/**", "/.gitignore"].map(Into::into).into();
        record.scope.block = vec!["src/gen/**".into()];
    });
    session.workspace.start_watching().unwrap();
    assert!(session.workspace.hears_all());
    (project, session)
}

#[test]
fn every_kind_of_stray_write_is_heard_and_undone() {
    let strays = [
        ("echo 2 > lib/b", "lib/b"),
        ("rm lib/b", "lib/b"),
        ("rm -r lib", "lib/b"),
        ("mv lib src/moved", "lib/b"),
        ("chmod +x lib/b", "lib/b"),
        ("chmod 0 lib/b", "lib/b"),
        ("chmod 0 lib", "lib"),
        ("ln -sf /etc/passwd lib/b", "lib/b"),
        ("rm -r lib; ln -s src lib", "lib"),
        ("mkdir -p new/deep; echo 2 > new/deep/x; chmod 555 new/deep", "new/deep/x"),
        ("echo 2 > src/gen/g", "src/gen/g"),
        ("echo 2 > infra/x.log", "infra/x.log"),
        ("mkdir .toprope; echo 2 > .toprope/policy.toml", ".toprope/policy.toml"),
        (
            "echo node_modules >> .gitignore; mkdir node_modules; echo 2 > node_modules/x",
            "node_modules/x",
        ),
    ];
    for (write, path) in strays {
        let (_project, session) = scoped();
        let (workspace, look) = (
            &session.workspace,
            format!("rm -rf src/moved; git checkout -q .gitignore; {EVERYTHING}"),
        );
        let before = session.sh(&look);
        session.sh(write);
        assert!(workspace.listen(Duration::from_secs(30)).suspect, "{write}");
        let inspection = workspace.quarantine().unwrap();
        assert!(
            inspection.enforced().any(|stray| stray.path() == Path::new(path)),
            "{write}: {inspection:?}"
        );
        workspace.revert(&inspection).unwrap();
        assert_eq!(workspace.inspect(Look::Exact).unwrap().strays.len(), 0, "{write}");
        assert_eq!(session.sh(&look), before, "{write}");
    }
}

#[test]
fn writes_in_scope_and_to_what_was_ignored_are_left_alone() {
    let (_project, session) = scoped();
    session.sh("echo 2 > src/a; mkdir -p src/new out/x; echo 2 > src/new/f; echo 2 > out/x/f; echo 2 > lib/run.log");
    assert!(!session.workspace.listen(Duration::from_secs(30)).suspect);
    assert_eq!(session.workspace.inspect(Look::Exact).unwrap().strays.len(), 0);
}

#[test]
fn a_write_through_a_hard_link_is_found() {
    let (_project, session) = scoped();
    session.sh("ln lib/b src/other; echo 2 >> src/other");
    let inspection = session.workspace.quarantine().unwrap();
    session.workspace.revert(&inspection).unwrap();
    assert_eq!(session.sh("cat lib/b"), "1\n");
}

#[test]
fn a_quarantined_write_can_be_shown_and_restored_and_then_leaves() {
    let (_project, session) = scoped();
    let (workspace, path) = (&session.workspace, Path::new("lib/b"));
    session.sh("echo stray > lib/b");
    workspace.revert(&workspace.quarantine().unwrap()).unwrap();
    assert_eq!(workspace.show_quarantined(path).unwrap(), b"stray\n");
    workspace.restore_quarantined(path).unwrap();
    assert_eq!(session.sh("cat lib/b"), "stray\n");
    assert_eq!(workspace.inspect(Look::Exact).unwrap().strays.len(), 0);
    assert_eq!(workspace.breaches_in(&workspace.outgoing_at(&session.checkpoint()).unwrap()), []);
}

#[test]
fn the_door_sees_what_only_a_commit_or_the_index_holds() {
    let stage =
        "git update-index --add --cacheinfo 100644,$(echo 2 | git hash-object -w --stdin),lib/b";
    for hidden in [stage.to_owned(), format!("{stage}; git commit -qm in; git commit -qam out")] {
        let (_project, session) = scoped();
        session.sh(&hidden);
        let breaches = session
            .workspace
            .breaches_in(&session.workspace.outgoing_at(&session.checkpoint()).unwrap());
        assert_eq!(breaches.iter().map(|(path, _)| path).collect::<Vec<_>>(), [Path::new("lib/b")]);
    }
}

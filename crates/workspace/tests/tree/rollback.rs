use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toprope_workspace::{CheckpointKind, Look};

use crate::project::{EVERYTHING, Project, Session};

const START: &str =
    "mkdir d; echo 1 > a; echo 1 > d/b; echo '*.log' > .gitignore; git add .; git commit -qm one";

fn path() -> impl Strategy<Value = String> {
    let name = prop::sample::select(vec![
        "a",
        "b",
        "d",
        "x.log",
        "with space",
        "-dash",
        "new\\nline",
        "\\xff\\xfe",
        "é*?\"[",
        ".hidden",
    ]);
    prop::collection::vec(name, 1..3).prop_map(|names| format!("$'./{}'", names.join("/")))
}

/// A shell command, which may well fail.
fn operation() -> impl Strategy<Value = String> {
    let git = vec![
        "git add -A",
        "git add -A; git commit -qm more",
        "git commit -q --amend -m again",
        "git reset -q --hard HEAD~",
        "git stash -qu",
        "git checkout -q --detach",
        "git checkout -qB other",
        "git rm -rq --cached .",
        "echo d >> .gitignore",
        "git reflog expire --expire=now --all; git gc -q --prune=now",
    ];
    let mode = prop::sample::select(vec!["755", "600", "444", "555", "700", "1777"]);
    prop_oneof![
        4 => (path(), any::<[u8; 6]>()).prop_map(|(path, bytes)| {
            format!("p={path}; mkdir -p \"${{p%/*}}\"; printf '{}' >> \"$p\"", bytes.map(|byte| format!("\\x{byte:02x}")).concat())
        }),
        1 => path().prop_map(|path| format!("rm -rf {path}")),
        1 => path().prop_map(|path| format!("mkdir -p {path}")),
        2 => (path(), path()).prop_map(|(from, to)| format!("mv -T {from} {to}")),
        1 => (path(), path()).prop_map(|(from, to)| format!("ln -sfT {from} {to}")),
        1 => (path(), path()).prop_map(|(from, to)| format!("ln -fT {from} {to}")),
        2 => (path(), mode).prop_map(|(path, mode)| format!("chmod {mode} {path}")),
        4 => prop::sample::select(git).prop_map(String::from),
        1 => Just("touch one two; for i in $(seq 9000); do : > one; : > two; done; echo $RANDOM > late".to_owned()),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn each_rollback_gives_back_exactly_what_was_there(
        turns in prop::collection::vec(prop::collection::vec(operation(), 1..7), 6),
        order in Just((0..7).collect::<Vec<usize>>()).prop_shuffle(),
    ) {
        let project = Project::new(START);
        let session = project.session("s");
        session.workspace.start_watching().unwrap();
        let mut seen = vec![("0".to_owned(), session.sh(EVERYTHING))];
        for turn in turns {
            session.sh(&format!("set +e\n{}\ntrue", turn.join("\n")));
            let checkpoint = session.workspace.checkpoint(CheckpointKind::Tool, "", Look::Hinted).unwrap();
            seen.push((checkpoint.id, session.sh(EVERYTHING)));
        }
        for (id, expected) in order.iter().map(|at| &seen[*at]) {
            session.workspace.rollback(id).unwrap();
            prop_assert_eq!(&session.sh(&format!("git archive HEAD > /dev/null; git write-tree > /dev/null; {EVERYTHING}")), expected);
        }
        session.sh("chmod -R u+rwX .");
    }
}

#[test]
fn checkpoints_go_on_while_paths_vanish_and_change_their_kind() {
    const CHURN: &str = "for round in $(seq 12); do
        mkdir -p $(seq -f 'x/%g/deep' 30); touch $(seq -f 'x/%g/deep/file' 30); rm -r x
        echo $round > x; rm x; ln -s a x; rm x; mkfifo x; rm x
    done; mkdir x; echo last > x/file";
    let project = Project::new(START);
    let session = project.session("s");
    session.workspace.start_watching().unwrap();
    let checkpoint = |look| session.workspace.checkpoint(CheckpointKind::Tool, "", look).unwrap();
    std::thread::scope(|scope| {
        let churn = scope.spawn(|| session.sh(CHURN));
        let looks = [Look::Hinted, Look::Exact].into_iter().cycle();
        looks.take_while(|_| !churn.is_finished()).for_each(|look| drop(checkpoint(look)));
    });
    let (last, expected) = (checkpoint(Look::Hinted), session.sh(EVERYTHING));
    session.workspace.rollback("start").unwrap();
    session.workspace.rollback(&last.id).unwrap();
    assert_eq!(session.sh(EVERYTHING), expected);
}

#[test]
fn a_rollback_can_itself_be_undone_and_an_unknown_one_changes_nothing() {
    let project = Project::new(START);
    let session = project.session("s");
    let later = session
        .sh(&format!("echo 2 > a; git commit -qam two; echo never recorded > c; {EVERYTHING}"));
    assert!(session.workspace.rollback("9").unwrap_err().to_string().contains("no checkpoint `9`"));
    let undo = session.workspace.rollback("start").unwrap().undo;
    assert_eq!(session.sh("ls; cat a"), "a\nd\n1\n");
    session.workspace.rollback(&undo.id).unwrap();
    assert_eq!(session.sh(EVERYTHING), later);
}

#[test]
fn a_fork_starts_at_its_checkpoint_and_leaves_the_parent_whole() {
    let project = Project::new(START);
    let parent = project.session("parent");
    parent.sh("echo 2 > a; git commit -qam two; echo 2 > c");
    let at = parent.checkpoint();
    let whole = parent.sh(&format!("echo 3 > a; git commit -qam three; rm c; {EVERYTHING}"));
    let child = Session::of(parent.workspace.fork(&at, &project.record("child", |_| ())).unwrap());
    assert_eq!(
        child.sh(
            "git branch --show-current; git log --format=%s; git status --porcelain; echo 4 > d/b"
        ),
        "toprope/child\ntwo\none\n?? c\n"
    );
    assert_eq!(parent.sh(EVERYTHING), whole);
    toprope_workspace::remove(&project.dirs, &project.record("parent", |_| ())).unwrap();
    child.land().unwrap();
    assert_eq!(
        project.sh("git log --format=%s; git status --porcelain"),
        "two\none\n M d/b\n?? c\n"
    );
}

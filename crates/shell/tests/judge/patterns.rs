//! Restricting patterns match generously, and allowing ones narrowly.

use std::path::Path;

use toprope_shell::{Catalog, Context, Entry, Impact, Match, Pattern, analyze_argv, analyze_line};

use crate::{analyze, assert_caught};

#[test]
fn a_restricting_pattern_catches_any_spelling() {
    for (pattern, caught, passed) in [
        (
            "rm -rf *",
            &["rm -fR a", "rm a -r -v --force", "rm --rec --for a"][..],
            &["rm -r a", "rm -f -- -r", "rm \"$file\""][..],
        ),
        ("rm -rf /", &["rm -fr --no-preserve-root /", "rm -rf a /"], &["rm -rf /tmp/a"]),
        ("rm -rf ~", &["rm -rf $HOME", "rm -rf ~/"], &["rm -rf ~/a"]),
        (
            "git push --force *",
            &["git push origin main -f", "git -C a push -uf"],
            &["git push", "git push --force-with-lease"],
        ),
        ("git push * main", &["git -C a push origin main"], &["git push origin topic"]),
        ("git commit --no-verify *", &["git commit -nm a"], &["git commit -m -n"]),
        (
            "npm install *",
            &["npm i", "npm -g add a", "npx npm install"],
            &["npm ci", "npm run install", "pnpm install"],
        ),
        (
            "pip install *",
            &["pip3 install a", "python3 -m pip -q install a"],
            &["pip show install"],
        ),
        ("docker compose down *", &["docker-compose -f a.yml down"], &["docker compose up"]),
        (
            "kubectl delete *",
            &["kubectl -n a --unheard-of b delete pod c"],
            &["kubectl get delete"],
        ),
        ("curl -X POST *", &["curl a --request POST", "curl -sXPOST a"], &["curl -X GET a"]),
        ("acme ship *", &["/opt/acme --fast ship"], &["acme status ship"]),
        ("sudo *", &["env sudo ls"], &["echo sudo"]),
        ("*a/denied", &["cat a/denied"], &["cat a/b"]),
        ("*deploy*", &["make deploy", "./deploy.sh"], &["make test"]),
        ("curl * | sh", &["cd a && curl b | sh"], &["curl b | jq"]),
    ] {
        assert_caught(pattern, Match::Yes, caught);
        assert_caught(pattern, Match::No, passed);
    }
    assert_caught("rm -rf *", Match::Maybe, &["rm $FLAGS a", "rm -r$F a"]);
}

#[test]
fn an_allowing_pattern_covers_only_what_it_says() {
    let covers = |pattern, line| {
        let commands = analyze(line).commands;
        commands
            .iter()
            .filter(|command| !command.transparent)
            .all(|command| Pattern::new(pattern).covers(command))
    };
    for (pattern, line) in [
        ("git status *", "git status"),
        ("git status *", "cd src && timeout 5 /usr/bin/git status -s \"$path\""),
        ("cargo test *", "RUST_LOG=debug cargo test"),
        ("uv run pytest *", "uv run pytest -q"),
        ("./check.sh *", "./check.sh all"),
        ("A=1 make *", "A=1 make all"),
    ] {
        assert!(covers(pattern, line), "`{pattern}` should cover {line}");
    }
    for (pattern, line) in [
        ("git status *", "git -c core.pager=x status"),
        ("git *", "git -c core.fsmonitor=true status"),
        ("git status *", "git statusx"),
        ("git status *", "git 'status -s'"),
        ("git status *", "./git status"),
        ("git status *", "PATH=. git status"),
        ("git status *", "export LD_PRELOAD=a.so; git status"),
        ("git status *", "git status $(rm a)"),
        ("git status *", "git $VERB"),
        ("timeout *", "timeout 5 rm a"),
        ("find *", "find . -exec rm {} +"),
        ("rg *", "rg --pre ./x a"),
    ] {
        assert!(!covers(pattern, line), "`{pattern}` should not cover {line}");
    }
}

#[test]
fn a_users_entry_replaces_the_built_in_effect_in_a_line_and_in_an_argv() {
    let entry =
        |command: &str, effect, host| Entry { command: command.into(), effect, reason: None, host };
    let catalog = Catalog::new(vec![
        entry("acme *", Impact::Infrastructure, true),
        entry("acme status *", Impact::Read, true),
        entry("make release", Impact::Local, false),
    ]);
    let project = Path::new("/project");
    let context =
        Context { cwd: project, root: project, home: Path::new("/home/user"), catalog: &catalog };
    for (line, impact) in [
        ("acme --fast up", Impact::Infrastructure),
        ("acme status", Impact::Read),
        ("make release", Impact::Local),
        ("make release deploy", Impact::Infrastructure),
    ] {
        let argv: Vec<String> = line.split(' ').map(Into::into).collect();
        for analysis in [analyze_line(line, &context), analyze_argv(&argv, &context)] {
            assert_eq!(
                analysis.commands[0].effects.iter().map(|effect| effect.impact).max(),
                Some(impact),
                "{line}"
            );
        }
    }
    assert!(
        ["acme", "ssh", "docker-compose"].iter().all(|name| catalog.host_programs().contains(name))
    );
}

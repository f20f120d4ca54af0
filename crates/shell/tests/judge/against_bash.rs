//! Real bash runs generated lines whose only programs are recorders. The judge must have foreseen each call.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;

use crate::{analyze, seeded};

const RECORDER: &str = "#!/bin/sh\nline=rec\nfor word; do line=\"$line|$word\"; done\nprintf '%s\\n' \"$line\" >> \"$LOG\"\n";
const SETUP: &str = "v='a b'; e=; p=rec; r=(x 'y z'); set -- m 'n o';";
const PROGRAMS: &[&str] = &[
    "rec",
    "'rec'",
    "r\\ec",
    "\"$p\"",
    "${p}",
    "$e rec",
    "$(echo rec)",
    "r{e,}c",
    "command rec",
    "env A=1 rec",
    "timeout 60 rec",
    "nice -n 1 rec",
    "A=1 rec",
    "$'\\x72ec'",
];
const WORDS: &[&str] = &[
    "a",
    "'b c'",
    "\"d e\"",
    "f\\ g",
    "''",
    "$v",
    "\"$v\"",
    "x$v'y'",
    "$e",
    "\"$e\"",
    "${e:-q r}",
    "\"${v:+s}\"",
    "${v#a}",
    "\"${v%b}\"",
    "${v/a/c}",
    "${v^^}",
    "${v:2}",
    "${r[1]}",
    "\"${r[@]}\"",
    "${r[*]}",
    "\"${r[*]}\"",
    "\"$@\"",
    "$2",
    "\"<$@>\"",
    "{1..3}",
    "h{i,j}k",
    "'{l,m}'",
    "$'n\\to'",
    "$(echo p q)",
    "\"$(printf %s-%s s t)\"",
    "`echo u`",
    "'$(rec no)'",
    "\"\\$(rec no)\"",
    "a#b",
    "\\;",
    "é",
    "\"a'b\"",
    "\"}\"",
    "')'",
    "-x",
];
/// Each runs `@` at least once. In some, it is quoted first.
const FORMS: &[&str] = &[
    "( @ )",
    "{ @; }",
    "if true; then @; fi",
    "if false; then :; else @; fi",
    "for i in 1 2; do @; done",
    "while :; do @; break; done",
    "case a in a) @;; esac",
    "case a in (b|a) @;; esac",
    "true && { @; }",
    "false || { @; }",
    "{ @; } | cat",
    "! { @; }",
    "{ @; } & wait",
    ": $( @ )",
    ": \"$( @ )\"",
    "o=$( @ )",
    ": ${e:-$( @ )}",
    ": $(( 1 $( @ ) ))",
    "[[ $( @ ) ]]",
    "cat <( @ )",
    "cat <<< \"$( @ )\"",
    "{ @; } 2>&1 >/dev/null",
    "{ @ # rec no\n}",
    "v='k l'; @",
    "r+=(w); @",
    "{ \\\n@; }",
];
const QUOTED_FORMS: &[&str] =
    &["eval @", "c=@; eval \"$c\"", "( trap @ EXIT )", "source <(echo @)"];
const SHELL_FORMS: &[&str] = &[
    "bash -c @",
    "echo @ | bash",
    "bash <<< @",
    "echo a | xargs bash -c @",
    "find . -maxdepth 0 -exec bash -c @ \\;",
];

fn quote(line: &str) -> String {
    format!("'{}'", line.replace('\'', r"'\''"))
}

fn line() -> impl Strategy<Value = String> {
    let call = (select(PROGRAMS), prop::collection::vec(select(WORDS), 0..4))
        .prop_map(|(program, words)| format!("{program} {}", words.join(" ")));
    call.prop_recursive(4, 12, 2, |inner| {
        prop_oneof![
            4 => (select(FORMS), inner.clone()).prop_map(|(form, line)| form.replace('@', &line)),
            1 => (select(QUOTED_FORMS), inner.clone()).prop_map(|(form, line)| form.replace('@', &quote(&line))),
            1 => (select(SHELL_FORMS), inner.clone()).prop_map(|(form, line)| form.replace('@', &quote(&format!("{SETUP} {line}")))),
            1 => inner.clone().prop_map(|line| format!("f{0}() {{ {line}; }}; f{0} g 'h i'", line.len())),
            2 => (inner.clone(), inner).prop_map(|(first, second)| format!("{first}; {second}")),
        ]
    })
}

#[test]
fn the_judge_foresees_each_call_that_bash_makes() {
    let folder = tempfile::tempdir().unwrap();
    let (recorder, log) = (folder.path().join("rec"), folder.path().join("log"));
    fs::write(&recorder, RECORDER).unwrap();
    fs::set_permissions(&recorder, fs::Permissions::from_mode(0o755)).unwrap();

    proptest!(seeded(400), |(line in line())| {
        let line = format!("{SETUP} {line}");
        fs::write(&log, "").unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-c", &line]).env_clear().env("LOG", &log).env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()));
        let output = bash.current_dir(&folder).stdin(Stdio::null()).output().unwrap();
        prop_assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let ran: BTreeSet<String> = fs::read_to_string(&log).unwrap().lines().map(Into::into).collect();
        prop_assert!(!ran.is_empty());

        let analysis = analyze(&line);
        prop_assert_eq!(&analysis.fault, &None);
        let calls = analysis.commands.iter().filter(|command| command.program.as_deref() == Some("rec"));
        let foreseen: BTreeSet<String> = calls.map(|command| command.words.iter().map(ToString::to_string).collect::<Vec<_>>().join("|")).collect();
        prop_assert!(ran.is_subset(&foreseen), "bash ran {:?}, the judge foresaw {:?}", ran, foreseen);
        prop_assert!(!foreseen.contains("rec|no"), "text was taken for a command");
    });
}

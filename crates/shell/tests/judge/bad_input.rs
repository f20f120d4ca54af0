//! Lines that are broken, huge or random.

use proptest::prelude::*;
use toprope_shell::{Fault, Match, Pattern};

use crate::{analyze, caught, seeded};

#[test]
fn a_line_that_does_not_parse_is_a_fault() {
    for line in [
        "echo 'a",
        "echo \"a",
        "echo $(a",
        "echo `a",
        "echo ${a",
        "if a; then b",
        "a |",
        "a &&",
        "(a",
        "a )",
        "a\0b",
        "sh -c 'if'",
        "a; fi; b",
        "a ;; b",
        "} ; b",
    ] {
        assert!(matches!(analyze(line).fault, Some(Fault::Syntax(_))), "{line:?}");
    }
}

#[test]
fn a_line_past_a_limit_is_a_fault() {
    let nested = |open: &str, close: &str, depth| {
        format!("{}git push{}", open.repeat(depth), close.repeat(depth))
    };
    let mut lines = vec![
        "a".repeat(128 * 1024 + 1),
        format!("echo {}", "{a,b}".repeat(40)),
        "f() { f; f; }; f".into(),
        format!("{}a{}", "for i in 1 2 3 4 5 6 7 8 9; do ".repeat(12), "; done".repeat(12)),
        "echo $(a) ".repeat(2001),
        "x='eval \"$x\"'; eval \"$x\"".into(),
    ];
    for depth in [60, 1900, 5000] {
        let pairs = [
            ("( ", " )"),
            ("{ ", "; }"),
            ("$(", ")"),
            ("\"$(", ")\""),
            ("${a:-", "}"),
            ("cat <(", ")"),
            ("if a; then ", "; fi"),
            ("eval ", ""),
            ("env ", ""),
        ];
        lines.extend(pairs.map(|(open, close)| nested(open, close, depth)));
    }
    for line in lines {
        let fault = analyze(&line).fault;
        assert!(
            matches!(fault, Some(Fault::Limit { .. })),
            "{}…: {fault:?}",
            &line[..line.len().min(40)]
        );
    }
}

#[test]
fn a_long_line_within_the_limits_is_followed_to_its_end() {
    for start in [
        "true; ".repeat(5000),
        "a && ".repeat(5000),
        "a | ".repeat(2000),
        format!("cat > a <<'EOF'\n{}EOF\n", "text (\n".repeat(15_000)),
        format!("ls {};", "file ".repeat(20_000)),
    ] {
        assert_eq!(caught("git push *", &format!("{start} git push")), Match::Yes);
    }
}

const PIECES: &str = r#"' " ` \ $ ${ } $( ) $(( )) ( { [[ ]] [ ] ; ;; & && | || < > >> <<< <<E E <( # = += * ? ~ ! , .. : :- % / @ - -- -c -e -x -m -I {} é 💥 0 1 a x=
    $x $@ "$@" $'\x if then fi for in do done case esac while function f f() eval sh echo printf %s %é read set shift declare local cd git push rm -rf find -exec
    -name xargs sed s/é awk python3 node system( psql curl env npx npm run fd parallel tar cp alias source docker exec +o"#;

fn soup() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(PIECES.split_whitespace().collect::<Vec<_>>());
    let gap = prop::sample::select(vec![" ", " ", " ", "", "", "\n"]);
    prop::collection::vec((piece, gap), 0..12)
        .prop_map(|pieces| pieces.into_iter().flat_map(|(piece, gap)| [piece, gap]).collect())
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn any_text_gets_an_answer_and_what_is_covered_is_caught(line in soup(), pattern in soup()) {
        for command in &analyze(&line).commands {
            for pattern in [Pattern::new(&pattern), Pattern::new("git *"), Pattern::new("rm -rf *")] {
                let caught = pattern.catches(command);
                prop_assert!(!pattern.covers(command) || caught == Match::Yes);
            }
        }
    }
}

#[test]
fn any_arguments_to_any_catalogued_program_get_an_answer() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/catalog")).unwrap();
    let text: String =
        folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let examples: Vec<Vec<&str>> = text
        .lines()
        .filter_map(|line| Some(line.strip_prefix("> ")?.split(' ').skip(1).collect()))
        .collect();
    proptest!(seeded(5000), |(example in 0..examples.len(), kept in 1..6_usize, rest in soup(), is_quoted: bool)| {
        let start = &examples[example];
        let rest = if is_quoted { format!("'{}'", rest.replace('\'', "\"")) } else { rest };
        let analysis = analyze(&format!("{} {rest}", start[..kept.min(start.len())].join(" ")));
        prop_assert!(analysis.fault.is_some() || !analysis.commands.is_empty() || !is_quoted);
    });
}

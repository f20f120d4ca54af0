//! The catalog's own examples: `> effect line`.

use std::fs;

use toprope_shell::Impact;

use crate::analyze;

/// The gravest effect of a line, or `unknown` if that is harmless but the text does not tell all.
fn verdict(line: &str) -> String {
    let analysis = analyze(line);
    let effects = analysis.commands.iter().flat_map(|command| &command.effects);
    let gravest = effects.map(|effect| effect.impact).max().unwrap_or(Impact::Local);
    let is_open = analysis.commands.iter().any(|command| command.unknown.is_some());
    match analysis.fault {
        Some(fault) => fault.to_string(),
        None if is_open && gravest <= Impact::Local => "unknown".into(),
        None => gravest.to_string(),
    }
}

#[test]
fn the_catalogs_examples_hold() {
    let (mut count, mut wrong) = (0, Vec::new());
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/catalog")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_none_or(|ending| ending != "txt") {
            continue;
        }
        for example in
            fs::read_to_string(path).unwrap().lines().filter_map(|line| line.strip_prefix("> "))
        {
            let (expected, line) = example.split_once(' ').unwrap();
            count += 1;
            if verdict(line) != expected {
                wrong.push(format!("{line}: {}, not {expected}", verdict(line)));
            }
        }
    }
    assert!(count > 150, "only {count} examples were found");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

//! The catalog's own examples: `> effect line`.

use std::path::Path;
use std::{fs, io};

use toprope_shell::{Catalog, Context, Impact, analyze_argv};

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

fn catalog_text() -> io::Result<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/catalog"))?;
    let paths = files.flatten().map(|file| file.path());
    let entries = paths.filter(|path| path.extension().is_some_and(|ending| ending == "txt"));
    entries.map(fs::read_to_string).collect()
}

#[test]
fn the_catalogs_examples_hold() {
    let (mut count, mut wrong) = (0, Vec::new());
    for example in catalog_text().unwrap().lines().filter_map(|line| line.strip_prefix("> ")) {
        let (expected, line) = example.split_once(' ').unwrap();
        count += 1;
        if verdict(line) != expected {
            wrong.push(format!("{line}: {}, not {expected}", verdict(line)));
        }
    }
    assert!(count > 150, "only {count} examples were found");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_arguments_restrict_a_harmless_program() {
    const ARGUMENTS: [&str; 9] = [
        "",
        "-rf / ~ .git",
        "deploy production",
        "publish --force",
        "-c rm -rf /",
        "-- git push",
        "/dev/null /dev/tcp/example.com/80",
        "%s%q $GITHUB_TOKEN",
        "-e drop table users",
    ];
    let (text, catalog, root) =
        (catalog_text().unwrap(), Catalog::default(), Path::new("/project"));
    let context = Context { cwd: root, root, home: Path::new("/home/user"), catalog: &catalog };
    let headings = text.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']'));
    let names = headings.flat_map(str::split_whitespace).chain(["cc1", "deploy.sh", "db-reset"]);
    let files =
        names.flat_map(|name| ["/usr/bin", "/project/migrate"].map(|at| format!("{at}/{name}")));
    let harmless: Vec<_> = files.filter(|file| catalog.is_harmless(file)).collect();
    for name in ["cat", "gcc", "cc1", "timeout"] {
        assert!(harmless.contains(&format!("/usr/bin/{name}")), "{name}");
    }
    for (file, arguments) in harmless.iter().flat_map(|file| ARGUMENTS.map(|list| (file, list))) {
        let argv: Vec<_> =
            format!("{file} {arguments}").split_whitespace().map(String::from).collect();
        let analysis = analyze_argv(&argv, &context);
        let mut effects = analysis.commands.iter().flat_map(|command| &command.effects);
        assert!(effects.all(|effect| effect.impact <= Impact::Local), "{argv:?}");
    }
}

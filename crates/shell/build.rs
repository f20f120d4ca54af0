//! Joins `catalog/*.txt` into one text with a sorted index, so that a hook reads only the entries that it needs.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=catalog");
    let sets = fs::read_to_string("catalog/sets.txt")?;
    let sets: Vec<_> = meaningful(&sets).filter_map(|line| line.split_once(" = ")).collect();
    let mut files = fs::read_dir("catalog")?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "txt") && !file.ends_with("sets.txt")
    });
    files.sort();

    let mut entries: Vec<(String, String)> = Vec::new();
    for file in files {
        for line in meaningful(&fs::read_to_string(&file)?) {
            if let Some(names) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                entries.push((names.into(), String::new()));
                continue;
            }
            let (_, body) = entries.last_mut().ok_or("a line stands before any `[program]`")?;
            let expand = |line: String, (name, words): &(&str, &str)| line.replace(name, words);
            writeln!(body, "{}", sets.iter().rev().fold(line.into(), expand))?;
        }
    }

    // Offsets rather than references, which the loader would have to relocate at every start.
    let (mut names, mut text, mut index) = (String::new(), String::new(), BTreeMap::new());
    for (heading, body) in &entries {
        let span = [text.len(), text.len() + body.len()];
        text.push_str(body);
        for name in heading.split_whitespace() {
            if index.insert(name, span).is_some() {
                return Err(format!("the catalog lists `{name}` twice").into());
            }
        }
    }
    let mut rows = Vec::new();
    for (name, [start, end]) in index {
        rows.push([names.len(), names.len() + name.len(), start, end]);
        names.push_str(name);
    }
    let count = rows.len();
    let code = format!(
        "static NAMES: &str = {names:?};\nstatic TEXT: &str = {text:?};\n\
         const COUNT: usize = {count};\nstatic INDEX: [[u32; 4]; COUNT] = {rows:?};\n"
    );
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("catalog.rs"), code)?)
}

/// The lines that are neither comments nor examples.
fn meaningful(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '>']))
}

//! The built-in entries, each parsed when it is first needed.

use std::sync::OnceLock;

use super::Program;

include!(concat!(env!("OUT_DIR"), "/catalog.rs"));

static PARSED: [OnceLock<Box<Program>>; COUNT] = [const { OnceLock::new() }; COUNT];

fn name_of(row: &[u32; 4]) -> &'static str {
    &NAMES[row[0] as usize..row[1] as usize]
}

fn text_of(row: &[u32; 4]) -> &'static str {
    &TEXT[row[2] as usize..row[3] as usize]
}

/// A version at the end of a name is passed over, as in `python3.12` and `gcc-13`.
fn position(name: &str) -> Option<usize> {
    let search = |name: &str| INDEX.binary_search_by(|row| name_of(row).cmp(name)).ok();
    search(name).or_else(|| {
        let bare = name.trim_end_matches(|last: char| last.is_ascii_digit() || ".-".contains(last));
        (bare != name).then(|| search(bare)).flatten()
    })
}

/// The program that a name stands for, and the subcommand that it implies: `docker-compose` is `docker compose`.
pub fn usual_name(name: &str) -> (&str, Option<&str>) {
    let Some(row) = position(name).map(|at| &INDEX[at]) else {
        return name.strip_prefix("git-").map_or((name, None), |verb| ("git", Some(verb)));
    };
    match text_of(row).strip_prefix("as ").map(str::trim_end) {
        Some(other) => {
            other.split_once(' ').map_or((other, None), |(name, verb)| (name, Some(verb)))
        }
        None => (name_of(row), None),
    }
}

pub fn find(name: &str) -> Option<&'static Program> {
    let at = position(usual_name(name).0)?;
    // A test parses every entry, so none is left out here.
    Some(PARSED[at].get_or_init(|| Program::parse(text_of(&INDEX[at])).unwrap_or_default().into()))
}

pub fn host_programs() -> impl Iterator<Item = &'static str> {
    let needs_host = |name: &&str| {
        position(usual_name(name).0).is_some_and(|at| text_of(&INDEX[at]).starts_with("host\n"))
    };
    let candidates = INDEX
        .iter()
        .filter(|row| ["host\n", "as "].iter().any(|start| text_of(row).starts_with(start)));
    candidates.map(name_of).filter(needs_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_parses_and_judges_any_arguments() {
        for row in &INDEX {
            let name = name_of(row);
            let text = text_of(&INDEX[position(usual_name(name).0).expect(name)]);
            let program = Program::parse(text).unwrap_or_else(|line| panic!("{name}: {line}"));
            assert!(
                program.rules.last().is_some_and(|rule| rule.conditions.is_empty()),
                "{name} has no last resort"
            );
            assert_eq!(
                program.needs_host,
                text.starts_with("host\n"),
                "{name}: `host` must come first"
            );
            let has_unknown_set =
                text.split('{').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
            assert!(!has_unknown_set, "{name} names a set that does not exist");
        }
    }
}

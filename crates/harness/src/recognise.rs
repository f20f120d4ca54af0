//! Telling which agents a command starts.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use crate::{Harness, Host};

/// In the order in which a default agent is chosen.
const PROGRAMS: [&str; 5] = ["claude", "codex", "opencode", "opencode2", "gemini"];
const PACKAGES: [(&str, Harness); 5] = [
    ("@anthropic-ai/claude-code", Harness::Claude),
    ("@openai/codex", Harness::Codex),
    ("opencode-ai", Harness::Opencode),
    ("@opencode/cli", Harness::Opencode2),
    ("@google/gemini-cli", Harness::Gemini),
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "fish", "ksh", "nu"];
/// Programs whose arguments are a command.
const RUNNERS: [&str; 16] = [
    "env", "timeout", "time", "nice", "nohup", "stdbuf", "npx", "npm", "pnpm", "pnpx", "yarn",
    "bun", "bunx", "node", "mise", "direnv",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    /// The agent is this word of the command, and the rest are its arguments.
    Program(Harness, usize),
    /// A shell line or a script names these agents, or an interactive shell has them on its `PATH`.
    Possible(Vec<Harness>),
}

impl Found {
    pub fn harnesses(&self) -> &[Harness] {
        match self {
            Self::Program(harness, _) => std::slice::from_ref(harness),
            Self::Possible(harnesses) => harnesses,
        }
    }

    pub fn program(&self) -> Option<Harness> {
        match self {
            Self::Program(harness, _) => Some(*harness),
            Self::Possible(_) => None,
        }
    }
}

/// The name of the first supported agent on `PATH`.
pub fn first_on_path(host: &Host) -> Option<&'static str> {
    PROGRAMS.into_iter().find(|program| locate(program.as_ref(), host).is_some())
}

pub fn recognise(argv: &[OsString], host: &Host) -> Found {
    let Some((program, args)) = argv.split_first() else { return Found::Possible(Vec::new()) };
    let name = base_name(program);
    let candidates = if RUNNERS.contains(&name) { argv } else { &argv[..1] };
    if let Some(found) = candidates
        .iter()
        .enumerate()
        .find_map(|(at, word)| Some(Found::Program(named(word, host)?, at)))
    {
        return found;
    }
    let text = if SHELLS.contains(&name)
        && args.iter().all(|word| word.as_encoded_bytes().starts_with(b"-"))
    {
        PROGRAMS
            .into_iter()
            .filter(|program| locate(program.as_ref(), host).is_some())
            .collect::<Vec<_>>()
            .join(" ")
    } else if SHELLS.contains(&name) || RUNNERS.contains(&name) {
        let texts = args.iter().map(|word| {
            head(&host.cwd.join(word)).unwrap_or_else(|| word.to_string_lossy().into())
        });
        texts.collect::<Vec<_>>().join(" ")
    } else {
        locate(program, host)
            .and_then(|path| head(&path))
            .filter(|text| text.starts_with("#!"))
            .unwrap_or_default()
    };
    let words =
        text.split(|character: char| character.is_whitespace() || ";&|()`'\"".contains(character));
    let mut harnesses: Vec<_> = words.filter_map(|word| named(word.as_ref(), host)).collect();
    harnesses.sort();
    // The two OpenCodes read the same files, so only one can be set up.
    harnesses.dedup_by_key(|harness| harness.program());
    Found::Possible(harnesses)
}

fn named(word: &OsStr, host: &Host) -> Option<Harness> {
    let name = base_name(word);
    match name.strip_suffix(".exe").or(name.strip_suffix(".js")).unwrap_or(name) {
        "opencode" => Some(opencode_version(locate(word, host))),
        name if PROGRAMS.contains(&name) => name.parse().ok(),
        _ => {
            let word = word.to_str()?;
            let is_package = |package| {
                word.strip_prefix(package)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
            };
            PACKAGES
                .into_iter()
                .find(|(package, _)| is_package(*package))
                .map(|(_, harness)| harness)
        }
    }
}

/// Both versions are named `opencode`. An npm package says which this is. Any other build is searched for a
/// word that only V2 knows, because asking it would run it outside the sandbox.
fn opencode_version(program: Option<PathBuf>) -> Harness {
    let Some(program) = program.and_then(|path| fs::canonicalize(path).ok()) else {
        return Harness::Opencode;
    };
    let path = program.to_string_lossy();
    match PACKAGES
        .into_iter()
        .find(|(package, _)| path.contains(&format!("/node_modules/{package}/")))
    {
        Some((_, harness)) => harness,
        None if holds(&program, "OPENCODE_CLI_CONFIG_CONTENT") => Harness::Opencode2,
        None => Harness::Opencode,
    }
}

fn holds(path: &Path, word: &str) -> bool {
    let (Ok(file), Ok(searcher)) = (File::open(path), AhoCorasick::new([word])) else {
        return false;
    };
    searcher.stream_find_iter(file).next().is_some_and(|found| found.is_ok())
}

fn base_name(word: &OsStr) -> &str {
    Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn locate(program: &OsStr, host: &Host) -> Option<PathBuf> {
    which::which_in(program, host.var("PATH"), &host.cwd).ok()
}

/// The start of a file, if it is one.
fn head(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    path.is_file().then(|| File::open(path)?.take(32 << 10).read_to_end(&mut bytes))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

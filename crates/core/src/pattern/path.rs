//! Path patterns: `.gitignore` globs from the project's root, from home (`~/`) or from the system's root (`//`).

use std::borrow::Cow;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use gix_glob::wildmatch::Mode;
use serde::{Deserialize, Serialize};

const MAX_ALTERNATIVES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{pattern}` is not a path pattern: {cause}\nhelp: {help}")]
pub struct PatternError {
    pub pattern: String,
    pub cause: &'static str,
    pub help: &'static str,
}

/// The absolute folders that patterns start from.
#[derive(Debug, Clone, Copy)]
pub struct Roots<'a> {
    pub project: &'a Path,
    pub home: &'a Path,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Base {
    /// A bare name, at any depth of the project.
    AnyDepth,
    /// This many folders above the project's root.
    Project(usize),
    Home,
    System,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Glob {
    base: Base,
    body: String,
    folders_only: bool,
}

/// A pattern that matches a path if it matches the path itself or any folder above it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PathPattern {
    text: String,
    /// One for each choice of `{a,b}`.
    globs: Vec<Glob>,
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, PatternError> {
        let error = |(cause, help)| PatternError { pattern: text.to_owned(), cause, help };
        let choices = expand_braces(text).map_err(error)?;
        let globs = choices.iter().map(|choice| Glob::new(choice)).collect::<Result<_, _>>();
        Ok(Self { text: text.to_owned(), globs: globs.map_err(error)? })
    }

    /// The text of a pattern that takes `path` literally.
    pub fn escape(path: &str) -> String {
        let mut escaped = String::with_capacity(path.len());
        for character in path.chars() {
            if matches!(character, '*' | '?' | '[' | '{' | '!' | '\\') {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its text once for each choice of `{a,b}`.
    pub fn choices(&self) -> Vec<Cow<'_, str>> {
        expand_braces(&self.text).unwrap_or_default()
    }

    /// Matches a path given from the project's root. Patterns that start elsewhere never match.
    pub fn matches_relative(&self, path: &Path, is_dir: bool) -> bool {
        let inside = |glob: &&Glob| matches!(glob.base, Base::AnyDepth | Base::Project(0));
        self.globs.iter().filter(inside).any(|glob| glob.matches(path, is_dir))
    }

    /// Matches an absolute path that has no `.` or `..` in it.
    pub fn matches(&self, path: &Path, is_dir: bool, roots: Roots<'_>) -> bool {
        self.globs.iter().any(|glob| {
            path.strip_prefix(glob.start(roots)).is_ok_and(|rest| glob.matches(rest, is_dir))
        })
    }

    /// As [`Self::matches`], for rules that restrict. Outside the project a bare name or `**/name` still
    /// matches, and `/etc/hosts` is also read as the absolute path that it looks like.
    pub fn matches_generously(&self, path: &Path, is_dir: bool, roots: Roots<'_>) -> bool {
        let outside = !path.starts_with(roots.project);
        let from_system = path.strip_prefix("/").unwrap_or(path);
        self.matches(path, is_dir, roots)
            || self.globs.iter().any(|glob| {
                let floats = glob.base == Base::AnyDepth || glob.body.starts_with("**/");
                let applies = match glob.base {
                    Base::AnyDepth | Base::Project(0) if floats => outside,
                    Base::Project(0) => {
                        self.text.starts_with('/') && (outside || glob.body.contains('/'))
                    }
                    _ => false,
                };
                applies && glob.matches(from_system, is_dir)
            })
    }

    /// Whether the pattern names a place below the absolute `folder`, as `infra/prod/**` does for `infra`.
    /// A bare name could be anywhere, and does not count.
    pub fn names_something_in(&self, folder: &Path, roots: Roots<'_>) -> bool {
        self.globs
            .iter()
            .filter(|glob| glob.base != Base::AnyDepth && !glob.body.starts_with("**/"))
            .any(|glob| {
                let start = glob.start(roots);
                let Ok(rest) = folder.strip_prefix(start) else { return start.starts_with(folder) };
                let mut wanted = glob.body.split('/');
                rest.iter()
                    .all(|name| wanted.next().is_some_and(|part| wildmatch(part, name.as_bytes())))
                    && wanted.next().is_some()
            })
    }

    /// The deepest absolute paths, free of wildcards, that hold all that the pattern matches.
    pub fn fixed_prefixes(&self, roots: Roots<'_>) -> Vec<PathBuf> {
        let prefix = |glob: &Glob| {
            let mut path = glob.start(roots).to_owned();
            if glob.base != Base::AnyDepth {
                path.extend(
                    glob.body.split('/').take_while(|part| !part.contains(['*', '?', '[', '\\'])),
                );
            }
            path
        };
        self.globs.iter().map(prefix).collect()
    }
}

type Fault = (&'static str, &'static str);

impl Glob {
    fn new(text: &str) -> Result<Self, Fault> {
        let text = if text.ends_with("\\ ") { text } else { text.trim_end_matches(' ') };
        check_syntax(text)?;
        let (mut base, rest) = if let Some(rest) = text.strip_prefix("//") {
            (Base::System, rest)
        } else if text == "~" || text.starts_with("~/") {
            (Base::Home, &text[1..])
        } else if text.trim_end_matches('/').contains('/')
            || matches!(text.trim_end_matches('/'), "" | "." | "..")
        {
            (Base::Project(0), text)
        } else {
            (Base::AnyDepth, text)
        };
        let mut parts = Vec::new();
        for part in rest.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match (part, &mut base) {
                ("..", Base::Project(above)) if parts.is_empty() => *above += 1,
                ("..", _) => {
                    return Err(("`..` can only come first", "write the path without `..`"));
                }
                _ => parts.push(part),
            }
        }
        Ok(Self { base, body: parts.join("/"), folders_only: text.ends_with('/') })
    }

    fn start<'a>(&self, roots: Roots<'a>) -> &'a Path {
        let system = Path::new("/");
        match self.base {
            Base::AnyDepth => roots.project,
            Base::Project(above) => roots.project.ancestors().nth(above).unwrap_or(system),
            Base::Home => roots.home,
            Base::System => system,
        }
    }

    fn matches(&self, relative: &Path, is_dir: bool) -> bool {
        let bytes = relative.as_os_str().as_bytes();
        let (bytes, is_dir) =
            bytes.strip_suffix(b"/").map_or((bytes, is_dir), |bytes| (bytes, true));
        if self.body.is_empty() || bytes.is_empty() {
            return self.body.is_empty() || matches!(self.body.as_str(), "*" | "**");
        }
        let mut start = 0;
        bytes.split(|byte| *byte == b'/').any(|name| {
            let end = start + name.len();
            start = end + 1;
            let candidate = if self.base == Base::AnyDepth { name } else { &bytes[..end] };
            (end < bytes.len() || is_dir || !self.folders_only) && wildmatch(&self.body, candidate)
        })
    }
}

fn wildmatch(pattern: &str, text: &[u8]) -> bool {
    // macOS opens `.ENV` as `.env`.
    let case = if cfg!(target_os = "macos") { Mode::IGNORE_CASE } else { Mode::empty() };
    gix_glob::wildmatch(pattern.into(), text.into(), Mode::NO_MATCH_SLASH_LITERAL | case)
}

fn check_syntax(text: &str) -> Result<(), Fault> {
    if text.is_empty() {
        return Err(("it is empty", "write `*` for every path"));
    }
    if text.starts_with('!') {
        return Err((
            "a pattern cannot be negated",
            "list what you mean, or write `\\!` for a name that starts with `!`",
        ));
    }
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some(next) if !next.is_alphanumeric() => {}
                _ => {
                    return Err((
                        "`\\` only escapes a special character",
                        "separate folders with `/`",
                    ));
                }
            },
            '[' => {
                let class = characters.as_str();
                let members = class.strip_prefix(['!', '^']).unwrap_or(class);
                if !members.chars().skip(1).any(|member| member == ']') {
                    return Err((
                        "a `[` is never closed",
                        "add the `]`, or write `\\[` for the character itself",
                    ));
                }
                characters.nth(1);
            }
            _ => {}
        }
    }
    Ok(())
}

fn expand_braces(text: &str) -> Result<Vec<Cow<'_, str>>, Fault> {
    let mut done = Vec::new();
    let mut todo = vec![Cow::Borrowed(text)];
    while let Some(text) = todo.pop() {
        match innermost_choice(&text) {
            Some((open, close)) => todo.extend(
                text[open + 1..close]
                    .rsplit(',')
                    .map(|choice| Cow::Owned([&text[..open], choice, &text[close + 1..]].concat())),
            ),
            None => done.push(text),
        }
        if done.len() + todo.len() > MAX_ALTERNATIVES {
            return Err((
                "its braces make more than 256 choices",
                "split it into several patterns",
            ));
        }
    }
    Ok(done)
}

/// Where the first `{a,b}` with no other inside it opens and closes.
fn innermost_choice(text: &str) -> Option<(usize, usize)> {
    let mut open = None;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, open) {
            (b'\\', _) => _ = bytes.next(),
            (b'{', _) => open = Some(at),
            (b'}', Some(open)) if text[open..at].contains(',') => return Some((open, at)),
            (b'}', _) => open = None,
            _ => {}
        }
    }
    None
}

/// Removes `.` and `..` from an absolute path, without looking at the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normal.pop(),
            Component::CurDir => {}
            other => normal.push(other),
        }
    }
    normal
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for PathPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        Self::new(text)
    }
}

impl TryFrom<String> for PathPattern {
    type Error = PatternError;

    fn try_from(text: String) -> Result<Self, PatternError> {
        Self::new(&text)
    }
}

impl From<PathPattern> for String {
    fn from(pattern: PathPattern) -> Self {
        pattern.text
    }
}

#[cfg(test)]
mod tests;

//! The lines of a command's output that tell of trouble.

use std::collections::BTreeSet;

/// The system's own words, which count even if the command then succeeds.
const SYSTEM_ERRORS: &str = "no such file|enoent|permission denied|eacces|read-only file system|erofs|connection refused|econnrefused";
const TROUBLE: &str = "not |n't |no |cannot|unable|fail|error|exception|fatal|missing|required|must |unset|unbound|\
    undefined|please|unreachable|eai_again";

const MOST_LINES: usize = 64;
const LONGEST_LINE: usize = 2000;

pub(super) struct Complaint {
    text: String,
    lower_case: String,
}

/// The last comes first.
pub(super) struct Complaints(Vec<Complaint>);

impl Complaints {
    pub fn find(output: &str, failed: bool) -> Self {
        let lines = output.rsplit(['\n', '\r']).filter(|line| line.len() <= LONGEST_LINE);
        let complaints = lines.map(Complaint::new).filter(|line| {
            (line.says(SYSTEM_ERRORS) || failed && line.says(TROUBLE))
                && !line.says("toprope refused|toprope: ")
        });
        Self(complaints.take(MOST_LINES).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Complaint> {
        self.0.iter()
    }

    pub fn saying(&self, phrases: &'static str) -> impl Iterator<Item = &Complaint> {
        self.iter().filter(move |complaint| complaint.says(phrases))
    }
}

impl Complaint {
    fn new(line: &str) -> Self {
        let text = anstream::adapter::strip_str(line).to_string();
        Self { lower_case: text.to_ascii_lowercase(), text }
    }

    /// `phrases` are in lower case, with `|` between them.
    pub fn says(&self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| self.lower_case.contains(phrase))
    }

    /// The first part of `program: subject: trouble`.
    pub fn speaker(&self) -> Option<&str> {
        let (speaker, rest) = self.text.split_once(": ")?;
        rest.contains(": ").then_some(speaker)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        words(&self.text)
    }

    /// Each piece that could be a path. One with a space in it stands in quotes or between colons.
    pub fn pieces(&self) -> BTreeSet<&str> {
        let is_quote = |character| "'\"`‘’“”".contains(character);
        let is_gap = |it: char| is_quote(it) || it.is_whitespace() || ":,;=()[]<>".contains(it);
        let pieces =
            self.text.split(is_gap).chain(self.text.split(is_quote)).chain(self.text.split(": "));
        pieces
            .map(|piece| piece.trim_end_matches(['.', ' ']))
            .filter(|piece| !piece.is_empty() && !piece.contains(": "))
            .collect()
    }
}

/// Names and numbers.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

pub(super) fn reports_system_error(output: &str) -> bool {
    Complaints::find(output, false).iter().next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_a_program_sets_it_off() {
        for line in [
            "cat: /data/a b: No such file or directory",
            "Error: ENOENT, open '/data/a b'",
            "\x1b[31merror\x1b[m: \x1b[1m/data/a b\x1b[m: not there",
            "mkdir: cannot create ‘/data/a b’",
        ] {
            let complaints = Complaints::find(&format!("fine\r\n{line}\r\n"), true);
            let [complaint] = &complaints.0[..] else { panic!("{line}") };
            assert!(complaint.pieces().contains("/data/a b"), "{line}");
        }
    }

    #[test]
    fn after_a_success_only_the_systems_errors_count() {
        assert!(!reports_system_error("if /data is not found, it fails"));
        assert!(reports_system_error("ls: /data: Permission denied"));
    }
}

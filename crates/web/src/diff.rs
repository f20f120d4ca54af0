//! A unified diff, file by file, with the changed words marked.

use std::time::Duration;

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};
use toprope_terminal::diff::{Part, parts};

use crate::parts::text;

/// A page shows this much, and says that there is more.
pub const MAX_LINES: usize = 3000;
const MAX_LINE_BYTES: usize = 1000;
/// Longer lines get no marks on their words.
const MAX_MARKED_BYTES: usize = 300;

#[derive(Default)]
struct File<'a> {
    header: Vec<&'a str>,
    lines: Vec<(Part, &'a str)>,
}

pub fn view(diff: &str) -> Markup {
    let (mut files, mut all, mut is_cut) = (Vec::<File>::new(), parts(diff), false);
    for (part, line) in all.by_ref().take(MAX_LINES) {
        is_cut |= line.len() > MAX_LINE_BYTES;
        let starts_file = |last: &File| {
            part == Part::Header && (!last.lines.is_empty() || line.starts_with("diff "))
        };
        if files.last().is_none_or(starts_file) {
            files.push(File::default());
        }
        match files.last_mut() {
            Some(file) if part == Part::Header => file.header.push(line),
            Some(file) => file.lines.push((part, line)),
            None => {}
        }
    }
    is_cut |= all.next().is_some();
    html! {
        @if is_cut {
            p.banner {
                "This is not the whole diff: a page shows " (MAX_LINES) " lines, and " (MAX_LINE_BYTES)
                " bytes of each. " code { "toprope diff" } " prints all of it."
            }
        }
        @for file in &files { (file.view()) }
    }
}

pub fn between(name: &str, old: &str, new: &str) -> Markup {
    let diff = TextDiff::configure().timeout(Duration::from_millis(50)).diff_lines(old, new);
    view(&diff.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string())
}

impl File<'_> {
    fn name(&self) -> &str {
        let named = |prefix| self.header.iter().find_map(|line| line.strip_prefix(prefix));
        let first = || self.header.first().map(|line| line.trim_start_matches("diff --git "));
        named("+++ b/").or_else(|| named("--- a/")).or_else(first).unwrap_or_default()
    }

    fn view(&self) -> Markup {
        let count = |part| self.lines.iter().filter(|line| line.0 == part).count();
        let is_plumbing =
            |line: &str| ["diff ", "index ", "--- ", "+++ "].iter().any(|it| line.starts_with(it));
        html! {
            details.diff open {
                summary {
                    code { (cut(self.name())) }
                    @for note in self.header.iter().filter(|line| !is_plumbing(line)) { small { (cut(note)) } }
                    span.added { "+" (count(Part::Added)) }
                    span.removed { "−" (count(Part::Removed)) }
                }
                div.lines { (self.rows()) }
            }
        }
    }

    fn rows(&self) -> Markup {
        let runs: Vec<_> = self.lines.chunk_by(|one, next| one.0 == next.0).collect();
        let (mut rows, mut old, mut new) = (Vec::new(), 0, 0);
        for (place, run) in runs.iter().enumerate() {
            for (index, &(part, line)) in run.iter().enumerate() {
                // A line is compared with the one at its place in the run that it replaces.
                let against = |run: Option<usize>, part| {
                    runs.get(run?)?.get(index).filter(|other| other.0 == part).map(|other| other.1)
                };
                let (class, numbers, other) = match part {
                    Part::Added => (
                        "add",
                        [None, Some(&mut new)],
                        against(place.checked_sub(1), Part::Removed),
                    ),
                    Part::Removed => {
                        ("del", [Some(&mut old), None], against(Some(place + 1), Part::Added))
                    }
                    Part::Context if !line.starts_with('\\') => {
                        ("same", [Some(&mut old), Some(&mut new)], None)
                    }
                    Part::Hunk => {
                        (old, new) = (start(line, '-'), start(line, '+'));
                        ("hunk", [None, None], None)
                    }
                    _ => ("hunk", [None, None], None),
                };
                let numbers = numbers
                    .map(|next| next.map(|next| std::mem::replace(next, next.saturating_add(1))));
                rows.push(html! {
                    div class=(class) {
                        @for number in numbers { i { @if let Some(number) = number { (number) } } }
                        code { (marked(line, other)) }
                    }
                });
            }
        }
        html! { @for row in rows { (row) } }
    }
}

fn start(hunk: &str, side: char) -> u64 {
    let span = hunk.split(' ').find_map(|word| word.strip_prefix(side));
    span.and_then(|span| span.split(',').next()?.parse().ok()).unwrap_or(0)
}

/// The line, with the words that `other` lacks marked, unless the two have little in common.
fn marked(line: &str, other: Option<&str>) -> Markup {
    let Some(other) = other.filter(|other| other.len().max(line.len()) <= MAX_MARKED_BYTES) else {
        return html! { (cut(line)) };
    };
    let (own, others) = (words(&line[1..]), words(&other[1..]));
    let diff = TextDiff::configure().timeout(Duration::from_millis(5)).diff_slices(&others, &own);
    let is_alike = diff.ratio() > 0.5;
    html! {
        (line[..1])
        @for change in diff.iter_all_changes() {
            @match change.tag() {
                ChangeTag::Delete => {}
                ChangeTag::Insert if is_alike => mark { (text(change.value())) },
                _ => (text(change.value())),
            }
        }
    }
}

fn words(mut rest: &str) -> Vec<&str> {
    let next = || {
        let first = rest.chars().next()?;
        let end = rest.find(|it: char| !it.is_alphanumeric()).unwrap_or(rest.len());
        let word;
        (word, rest) = rest.split_at(end.max(first.len_utf8()));
        Some(word)
    };
    std::iter::from_fn(next).collect()
}

fn cut(line: &str) -> String {
    let end = line.floor_char_boundary(MAX_LINE_BYTES);
    text(&line[..end]) + if end < line.len() { " …" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_marked_and_stay_text() {
        let diff = "diff --git a/<x> b/<x>\n--- a/<x>\n+++ b/<x>\n@@ -7,2 +9,2 @@\n same\n-let a = 1;\n+let a = <b>\u{202e};\n";
        let page = view(diff).into_string();
        assert!(page.contains("<code>&lt;x&gt;</code>"), "{page}");
        assert!(page.contains("<i>8</i><i></i><code>-let a = <mark>1</mark>;"), "{page}");
        assert!(
            page.contains("<i></i><i>10</i>")
                && !page.contains("<b>")
                && page.contains(r"\u{202e}")
        );
        assert!(!page.contains("not the whole diff"));
    }

    #[test]
    fn a_huge_diff_makes_a_small_page_that_says_so() {
        let many = format!("@@ -0,0 +1,5000000 @@\n{}", "+a new line\n".repeat(5_000_000));
        for diff in [many, format!("@@ -0,0 +1 @@\n+{}", "é".repeat(25_000_000))] {
            let page = view(&diff).into_string();
            assert!(page.len() < 1 << 20 && page.contains("not the whole diff"));
        }
    }
}

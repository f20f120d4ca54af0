//! A question's text, as lines of a given width.

use toprope_core::Question;
use toprope_core::text::{count, printable};
use unicode_width::UnicodeWidthChar;

use crate::diff;

const LABEL_WIDTH: usize = 8;
/// More is no use on a screen. `toprope diff` has it all.
const MOST_DIFF_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Body {
    pub width: usize,
    /// With their colours.
    pub lines: Vec<String>,
    /// How many of the first lines are the action itself.
    pub action_lines: usize,
}

impl Body {
    pub fn new(question: &Question, width: usize) -> Self {
        let mut body = Self { width, ..Self::default() };
        body.add(&question.action, "1", &question.resource);
        body.action_lines = body.lines.len();
        body.gap();
        body.add("rule", "", &question.rule);
        body.add("why", "", &question.reason);
        if let Some(words) = question.agent_reason.as_ref().filter(|words| !words.is_empty()) {
            body.add("agent", "3", &format!("“{words}”"));
            body.add("", "2", "the agent's own words, which no one has checked");
        }
        body.gap();
        body.add("detail", "", &question.detail);
        body.gap();
        body.add_diff(question);
        body.lines.pop_if(|line| line.is_empty());
        body
    }

    fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    /// Indents every line, so that no text can pass for a label.
    fn add(&mut self, label: &str, style: &str, text: &str) {
        let mut label = printable(label);
        if label.len() >= LABEL_WIDTH && !text.is_empty() {
            self.add_plain("2", &std::mem::take(&mut label));
        }
        let width = self.width.saturating_sub(LABEL_WIDTH);
        for line in text.split_terminator('\n').flat_map(|line| wrap(&spelled_out(line), width)) {
            let label = std::mem::take(&mut label);
            self.lines.push(format!("\x1b[2m{label:LABEL_WIDTH$}\x1b[m\x1b[{style}m{line}\x1b[m"));
        }
    }

    fn add_plain(&mut self, style: &str, line: &str) {
        let lines = wrap(&spelled_out(line), self.width);
        self.lines.extend(lines.iter().map(|line| format!("\x1b[{style}m{line}\x1b[m")));
    }

    fn add_diff(&mut self, question: &Question) {
        let (shown, rest) =
            question.diff.split_at(question.diff.floor_char_boundary(MOST_DIFF_BYTES));
        diff::parts(shown).for_each(|(part, line)| self.add_plain(part.style(), line));
        if !rest.is_empty() {
            let more = count(rest.lines().count(), "more line");
            self.add_plain("1;33", &format!("{more}: see `toprope diff {}`", question.session));
        }
    }
}

fn spelled_out(line: &str) -> String {
    printable(&line.replace('\t', "    "))
}

/// At least one line. Breaks after a space where it can, and loses no character.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let mut used = 0;
        let overflow = rest.char_indices().find(|(at, character)| {
            used += character.width().unwrap_or(1);
            used > width && *at > 0
        });
        let Some((end, _)) = overflow else {
            lines.push(rest.to_owned());
            return lines;
        };
        let space = rest[..end].rfind(' ').filter(|space| *space > end / 2);
        let (line, after) = rest.split_at(space.map_or(end, |space| space + 1));
        lines.push(line.to_owned());
        rest = after;
    }
}

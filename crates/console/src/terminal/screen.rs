//! A model of a terminal's screen, and its rows as HTML.

use maud::html;
use serde_json::{Value, json};
use toprope_terminal::pty::Size;
use vt100::{Cell, Color, Parser, Screen};

const SCROLLBACK_LINES: usize = 2000;

pub struct Model(Parser<Replies>);

/// Programs ask a terminal what it is and where its cursor stands, and some wait for the answer.
#[derive(Default)]
struct Replies(Vec<u8>);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        command: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (prefix, command, params) {
            (None, 'n', [[6]]) => {
                self.0.extend(format!("\x1b[{};{}R", row + 1, column + 1).bytes())
            }
            (None, 'c', _) => self.0.extend(b"\x1b[?62;22c"),
            _ => {}
        }
    }
}

impl Model {
    pub fn new(size: Size) -> Self {
        let (rows, columns) = size.cells();
        Self(Parser::new_with_callbacks(rows, columns, SCROLLBACK_LINES, Replies::default()))
    }

    /// Gives what the terminal says back.
    pub fn feed(&mut self, output: &[u8]) -> Vec<u8> {
        self.0.process(output);
        std::mem::take(&mut self.0.callbacks_mut().0)
    }

    pub fn resize(&mut self, size: Size) {
        let (rows, columns) = size.cells();
        self.0.screen_mut().set_size(rows, columns);
    }

    pub fn scroll(&mut self, lines_back: isize) {
        let screen = self.0.screen_mut();
        screen.set_scrollback(screen.scrollback().saturating_add_signed(lines_back));
    }

    pub fn text(&self) -> String {
        self.0.screen().contents()
    }

    pub fn frame(&self, is_live: bool) -> Value {
        let screen = self.0.screen();
        let has_cursor = is_live && !screen.hide_cursor() && screen.scrollback() == 0;
        let rows = (0..screen.size().0.get()).map(|row| html_row(screen, row, has_cursor));
        json!({
            "rows": rows.collect::<Vec<_>>(),
            "applicationCursor": screen.application_cursor(),
            "bracketedPaste": screen.bracketed_paste(),
            "alternate": screen.alternate_screen(),
        })
    }
}

fn html_row(screen: &Screen, row: u16, has_cursor: bool) -> String {
    let mut runs = Vec::<(String, String)>::new();
    for column in 0..screen.size().1.get() {
        let Some(cell) = screen.cell(row, column).filter(|cell| !cell.is_wide_continuation())
        else {
            continue;
        };
        let text = if cell.has_contents() { cell.contents() } else { " " };
        let style = style(cell, has_cursor && screen.cursor_position() == (row, column));
        match runs.last_mut() {
            Some((same, run)) if *same == style && text.is_ascii() && run.is_ascii() => {
                *run += text
            }
            _ => runs.push((style, text.into())),
        }
    }
    html! { @for (style, text) in runs { span style=(style) { (text) } } }.into_string()
}

fn style(cell: &Cell, is_cursor: bool) -> String {
    let (mut ink, mut paper) = (colour(cell.fgcolor()), colour(cell.bgcolor()));
    if cell.inverse() != is_cursor {
        (ink, paper) = (paper.or(Some("var(--paper)".into())), ink.or(Some("var(--ink)".into())));
    }
    // A glyph from a fallback font must still take exactly its cells.
    let is_foreign = !cell.contents().is_ascii();
    let flags = [
        (cell.bold(), "font-weight:700;"),
        (cell.dim(), "opacity:.65;"),
        (cell.italic(), "font-style:italic;"),
        (cell.underline(), "text-decoration:underline;"),
        (is_foreign, if cell.is_wide() { "width:2ch;" } else { "width:1ch;" }),
    ];
    let colours = [("color", ink), ("background", paper)].into_iter();
    let colours = colours.filter_map(|(name, value)| Some(format!("{name}:{};", value?)));
    colours
        .chain(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, style)| (*style).into()))
        .collect()
}

fn colour(colour: Color) -> Option<String> {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let (red, green, blue) = match colour {
        Color::Default => return None,
        Color::Idx(index @ ..16) => return Some(format!("var(--ansi-{index})")),
        Color::Idx(index @ 232..) => [8 + 10 * (index - 232); 3].into(),
        Color::Idx(index) => [36, 6, 1].map(|place| level((index - 16) / place % 6)).into(),
        Color::Rgb(red, green, blue) => (red, green, blue),
    };
    Some(format!("rgb({red} {green} {blue})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_stays_text_and_queries_are_answered() {
        let mut model = Model::new(Size::new(2, 20));
        let replies = model.feed(b"\x1b[31m<b>\x1b]8;;javascript:x\x1b\\\x1b[38;5;196m&\x1b[6n");
        assert_eq!(replies, b"\x1b[1;5R");
        let row = model.frame(false)["rows"][0].to_string();
        assert!(
            row.contains(r#"var(--ansi-1);\">&lt;b&gt;"#)
                && row.contains(r#"rgb(255 0 0);\">&amp;"#),
            "{row}"
        );
        assert!(!row.contains("javascript"));
    }
}

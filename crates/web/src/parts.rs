//! Small pieces of pages.

use std::fmt::Display;

use jiff::Timestamp;
use maud::{Markup, Render, html};
use toprope_core::Effect;
use toprope_core::text::printable_lines;

/// Someone else's text, in full.
pub fn text(text: &str) -> String {
    printable_lines(text)
}

/// As [`text`], for a cell of a table. What is cut is marked.
pub fn excerpt(whole: &str) -> String {
    const CHARACTERS: usize = 400;
    match whole.char_indices().nth(CHARACTERS) {
        Some((end, _)) => format!("{} … [{} more bytes]", text(&whole[..end]), whole.len() - end),
        None => text(whole),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
    Info,
}

impl Tone {
    pub fn class(self) -> &'static str {
        self.into()
    }

    pub fn badge(self, label: impl Display) -> Markup {
        html! { span class={ "badge " (self.class()) } { (label.to_string()) } }
    }
}

pub fn effect(effect: Effect) -> Markup {
    match effect {
        Effect::Allow => Tone::Good,
        Effect::Ask => Tone::Warn,
        Effect::Deny => Tone::Bad,
    }
    .badge(effect)
}

/// The page's script rewrites it as how long ago that was.
pub fn time(moment: Timestamp) -> Markup {
    html! { time datetime=(format!("{moment:.0}")) { (moment.strftime("%F %T UTC").to_string()) } }
}

pub fn usd(amount: f64) -> String {
    format!("${:.2}", amount + 0.0)
}

pub fn heading(title: &str, about: impl Render, actions: Markup) -> Markup {
    html! { header.top { div { h1 { (title) } p { (about) } } div.actions { (actions) } } }
}

pub fn stat(label: &str, value: impl Display, tone: Tone) -> Markup {
    html! { div class={ "stat " (tone.class()) } { span { (label) } strong { (value.to_string()) } } }
}

pub fn empty(title: &str, hint: impl Render) -> Markup {
    html! { div.empty { strong { (title) } p { (hint) } } }
}

/// At phone width each row becomes a card, so cells must make sense without their heading.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Markup>, if_none: Markup) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if rows.is_empty() { (if_none) } @else {
            table {
                thead { tr { @for heading in headings { th { (heading) } } } }
                tbody { @for row in rows { tr { (row) } } }
            }
        }
    }
}

/// A form that is one button.
pub fn button(action: &str, label: &str, class: &str, confirm: Option<&str>) -> Markup {
    html! { form method="post" action=(action) data-confirm=[confirm] { button class=(class) { (label) } } }
}

/// A form in a dialog, which an element with `data-opens=(id)` opens.
pub fn dialog(id: &str, title: &str, action: &str, submit: &str, fields: Markup) -> Markup {
    html! {
        dialog id=(id) aria-label=(title) {
            form.stack method="post" action=(action) {
                h2 { (title) }
                (fields)
                output {}
                div.actions { button type="button" data-closes { "Close" } button.primary { (submit) } }
            }
        }
    }
}

/// The options of a `select`, each labelled with its value.
pub fn options<'a>(values: impl IntoIterator<Item = &'a &'a str>, chosen: &str) -> Markup {
    html! { @for value in values { option selected[*value == chosen] { (value) } } }
}

/// How full something is, from 0 to 1.
pub fn bar(share: f64, tone: Tone) -> Markup {
    let width = format!("width:{:.1}%", (share * 100.0).clamp(0.0, 100.0));
    html! { span class={ "bar " (tone.class()) } { i style=(width) {} } }
}

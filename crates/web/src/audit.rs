//! The audit feed: its filter, its table and its exports.

use std::io;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use maud::{Markup, html};
use serde::Deserialize;
use strum::{VariantArray, VariantNames};
use toprope_core::{Effect, EventKind};
use toprope_ledger::export::Format;
use toprope_ledger::{Entry, Filter};

use crate::parts::{self, excerpt, options};

pub const PAGE_ROWS: usize = 100;

/// The filter as a form sends it, with "any" as an empty value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    pub text: String,
    pub kind: String,
    pub effect: String,
    /// A session's id.
    pub session: String,
    pub before: Option<i64>,
    pub format: Option<Format>,
}

impl Search {
    pub fn filter(&self) -> Filter {
        let given = |text: &str| (!text.is_empty()).then(|| text.replace('\0', ""));
        Filter {
            text: given(&self.text),
            kind: self.kind.parse().ok(),
            effect: self.effect.parse().ok(),
            session_id: given(&self.session),
            before: self.before,
            ..Filter::default()
        }
    }

    /// The address of one session's events.
    pub fn of_session(id: &str) -> String {
        Self::default().link("audit", ("session", id))
    }

    /// This search at `path`, with one more parameter.
    fn link(&self, path: &str, more: (&str, &str)) -> String {
        let own = [
            ("text", &*self.text),
            ("kind", &self.kind),
            ("effect", &self.effect),
            ("session", &self.session),
        ];
        let given = own.into_iter().chain([more]).filter(|(_, value)| !value.is_empty());
        format!(
            "{path}?{}",
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
        )
    }

    pub fn page(&self, about: &str, entries: &[Entry]) -> Markup {
        let exports = html! {
            @for format in <Format as VariantArray>::VARIANTS {
                a.button href=(self.link("audit/export", ("format", format.into()))) download {
                    @match format { Format::Jsonl => "JSON Lines", Format::Csv => "CSV", Format::Otlp => "OTLP" }
                }
            }
        };
        html! {
            (parts::heading("Audit", about, exports))
            form.row action="audit" role="search" {
                input.grow type="search" name="text" value=(self.text) aria-label="Search" placeholder="Search commands, paths, rules and details";
                select name="kind" aria-label="Kind" { option value="" { "Any kind" } (options(<EventKind as VariantNames>::VARIANTS, &self.kind)) }
                select name="effect" aria-label="Effect" { option value="" { "Any effect" } (options(<Effect as VariantNames>::VARIANTS, &self.effect)) }
                @if !self.session.is_empty() {
                    label.check { input type="checkbox" name="session" value=(self.session) checked; "One session" }
                }
                button.primary { "Filter" }
            }
            section #events .card data-live {
                (table(entries))
                @if let Some(oldest) = entries.get(PAGE_ROWS - 1) {
                    footer { a.button href=(self.link("audit", ("before", &oldest.id.to_string()))) { "Older events" } }
                }
            }
        }
    }

    /// Streams `batches` as a download. A failure breaks the connection, so a part never passes for the whole.
    pub fn export(
        &self,
        batches: impl Stream<Item = io::Result<Vec<Entry>>> + Send + 'static,
    ) -> Response {
        let format = self.format.unwrap_or(Format::Jsonl);
        let mut beginning = Vec::new();
        let beginning = format.begin(&mut beginning).map(|()| beginning);
        let chunks = batches.map(move |batch| {
            let mut bytes = Vec::new();
            format.write(&mut bytes, &batch?).map(|()| bytes)
        });
        let (kind, name) = match format {
            Format::Csv => ("text/csv; charset=utf-8", "audit.csv"),
            Format::Jsonl => ("application/jsonl", "audit.jsonl"),
            Format::Otlp => ("application/jsonl", "audit.otlp.jsonl"),
        };
        let headers = [
            (CONTENT_TYPE, kind.into()),
            (CONTENT_DISPOSITION, format!("attachment; filename={name}")),
        ];
        (headers, Body::from_stream(stream::iter([beginning]).chain(chunks))).into_response()
    }
}

pub fn table(entries: &[Entry]) -> Markup {
    let row = |Entry { event, session, session_id, user, .. }: &Entry| {
        html! {
            td.tight.muted { (parts::time(event.time)) }
            td.tight { a href=(Search::of_session(session_id)) { (excerpt(session)) } small { (excerpt(user)) } }
            td.tight { (event.kind.to_string()) }
            td.tight { @if let Some(effect) = event.effect { (parts::effect(effect)) } }
            td.wide {
                @if !event.resource.is_empty() { span.muted { (excerpt(&event.action)) } " " code { (excerpt(&event.resource)) } }
                small {
                    (excerpt(&event.detail))
                    @if let Some(approver) = &event.approver { " (by " (excerpt(approver)) ")" }
                }
            }
            td.muted { (excerpt(&event.rule)) }
        }
    };
    let none = parts::empty(
        "No events",
        "Decisions, answers, reverts and landings appear here as they happen.",
    );
    parts::table(
        &["When", "Session", "Kind", "Effect", "What", "Rule"],
        entries.iter().map(row),
        none,
    )
}

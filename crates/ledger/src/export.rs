//! The audit in other programs' formats.

use std::io::{self, Write};

use serde_json::{Value, json};
use toprope_core::Effect;
use toprope_core::text::printable_lines;

use crate::Entry;

toprope_core::words! {
    pub enum Format {
        /// One JSON object a line.
        Jsonl,
        Csv,
        /// One OpenTelemetry logs request a line, in OTLP's JSON encoding.
        Otlp,
    }
}

const COLUMNS: [&str; 15] = [
    "time",
    "session",
    "kind",
    "action",
    "resource",
    "effect",
    "rule",
    "detail",
    "approver",
    "user",
    "project",
    "policy_hash",
    "session_id",
    "seq",
    "hash",
];

impl Format {
    /// Writes what comes before the first batch.
    pub fn begin(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Csv => write!(out, "{}\r\n", COLUMNS.join(",")),
            Self::Jsonl | Self::Otlp => Ok(()),
        }
    }

    pub fn write(self, out: &mut impl Write, batch: &[Entry]) -> io::Result<()> {
        match self {
            Self::Jsonl => batch.iter().try_for_each(|entry| json_line(out, entry)),
            Self::Csv => batch
                .iter()
                .try_for_each(|entry| write!(out, "{}\r\n", fields(entry).map(cell).join(","))),
            Self::Otlp => json_line(out, &otlp_request(batch)),
        }
    }
}

fn json_line(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// In the order of [`COLUMNS`].
fn fields(entry: &Entry) -> [String; COLUMNS.len()] {
    let event = &entry.event;
    [
        event.time.to_string(),
        entry.session.clone(),
        event.kind.to_string(),
        event.action.clone(),
        event.resource.clone(),
        event.effect.map_or("", Into::into).to_owned(),
        event.rule.clone(),
        event.detail.clone(),
        event.approver.clone().unwrap_or_default(),
        entry.user.clone(),
        entry.project.clone(),
        entry.policy_hash.clone(),
        entry.session_id.clone(),
        entry.seq.to_string(),
        entry.hash.clone(),
    ]
}

/// A spreadsheet takes a cell that starts like a formula for one, unless an apostrophe comes first.
fn cell(text: String) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", printable_lines(&text).replace('"', "\"\""))
}

/// An `ExportLogsServiceRequest` with a record for each entry.
pub fn otlp_request(batch: &[Entry]) -> Value {
    let attribute = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
    let record = |entry: &Entry| {
        let event = &entry.event;
        let named = COLUMNS.iter().zip(fields(entry)).skip(1).filter(|(_, text)| !text.is_empty());
        let attributes: Vec<_> =
            named.map(|(name, text)| attribute(&format!("toprope.{name}"), &text)).collect();
        let (number, severity) =
            if event.effect == Some(Effect::Deny) { (13, "WARN") } else { (9, "INFO") };
        let subject = if event.resource.is_empty() { &event.detail } else { &event.resource };
        json!({
            "timeUnixNano": event.time.as_nanosecond().to_string(),
            "severityNumber": number,
            "severityText": severity,
            "eventName": format!("toprope.{}", event.kind),
            "body": {"stringValue": subject},
            "attributes": attributes,
        })
    };
    json!({"resourceLogs": [{
        "resource": {"attributes": [attribute("service.name", "toprope")]},
        "scopeLogs": [{
            "scope": {"name": "toprope.audit", "version": env!("CARGO_PKG_VERSION")},
            "logRecords": batch.iter().map(record).collect::<Vec<_>>(),
        }],
    }]})
}

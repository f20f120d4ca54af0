//! The destinations that a policy's `[report]` names.

use std::path::Path;

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde_json::json;
use toprope_core::text::printable;
use toprope_core::{Dirs, Question, SessionRecord};
use toprope_ledger::export::otlp_request;
use toprope_ledger::{Filter, Ledger};
use url::Url;

use crate::{Error, http, upload};

/// How much of a resource a chat message shows.
const SHOWN_CHARACTERS: usize = 500;

/// Sends a collector the project's events that it has not had. The first time, they start at `since`.
/// `headers` is written as `OTEL_EXPORTER_OTLP_HEADERS` is.
pub fn export_otlp(
    dirs: &Dirs,
    ledger: &Ledger,
    (project, since): (&Path, jiff::Timestamp),
    url: &Url,
    headers: &str,
) -> Result<usize, Error> {
    let url = http::checked_url(url.as_str())?;
    let name = crate::file_name(&format!("{url} {}", project.display()));
    let folder = dirs.state.join("otlp").join(name);
    let mut filter = Filter { project: Some(project.to_owned()), ..Filter::default() };
    filter.since = Some(first_export(&folder, since)?);
    upload::drain(ledger, &folder, filter, |entries| {
        let mut request = http::request(Method::POST, url.clone())?.json(&otlp_request(entries));
        for (name, value) in headers.split(',').filter_map(|pair| pair.split_once('=')) {
            request =
                request.header(name.trim(), &*percent_decode_str(value.trim()).decode_utf8_lossy());
        }
        http::send(&url, request).map(drop)
    })
}

/// Remembers where the export starts, so that a collector that is down at first misses nothing.
fn first_export(folder: &Path, now: jiff::Timestamp) -> Result<jiff::Timestamp, Error> {
    let _lock = crate::lock(folder)?;
    let path = folder.join("since.json");
    match toprope_core::files::load_json(&path).map_err(Error::at(&path))? {
        Some(since) => Ok(since),
        None => crate::client::save(path, &now).map(|()| now),
    }
}

/// Tells a webhook that a question waits. The caller has taken the secrets out.
pub fn announce(url: &Url, session: &SessionRecord, question: &Question) -> Result<(), Error> {
    let url = http::checked_url(url.as_str())?;
    let Question { id, kind, action, resource, rule, reason, asked_at, .. } = question;
    let body = json!({
        "event": "question",
        "text": format!("toprope: `{}` waits. {} `{}`", session.name, kind.headline(), inert(&format!("{action} {resource}"))),
        "id": id, "kind": kind, "action": action, "resource": resource, "rule": rule, "reason": reason,
        "asked_at": asked_at, "session": session.name, "project": session.project.to_string_lossy(),
        "user": session.user,
    });
    http::send(&url, http::request(Method::POST, url.clone())?.json(&body)).map(drop)
}

/// Text that chat programs take for no link or mention, between backticks.
fn inert(text: &str) -> String {
    let shown: String = printable(text).chars().take(SHOWN_CHARACTERS).collect();
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('`', "'")
}

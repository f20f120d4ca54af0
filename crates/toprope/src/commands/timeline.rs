//! `toprope timeline`: a session's checkpoints, with its commits and what was decided between them.

use std::process::ExitCode;

use jiff::Timestamp;
use serde::Serialize;
use toprope_core::{Effect, Event, EventKind};
use toprope_ledger::{Filter, Ledger};
use toprope_workspace::CheckpointKind;

use crate::output::Listing;
use crate::sessions::{Found, Named};

/// Of each kind, so that a flood of refusals cannot drown the list. `toprope audit` has them all.
const MOST_DECISIONS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: Named,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Row {
    id: String,
    kind: CheckpointKind,
    title: String,
    time: Timestamp,
    commit: Option<String>,
    tags: Vec<String>,
    /// Refusals and answers from this checkpoint until the next.
    decisions: Vec<Event>,
}

pub fn run(Args { session, listing }: Args) -> anyhow::Result<ExitCode> {
    let Found { dirs, record } = session.find()?;
    let (ledger, mut decisions) = (Ledger::open(&dirs)?, Vec::new());
    for (kind, effect) in [
        (EventKind::Approval, None),
        (EventKind::Decision, Some(Effect::Deny)),
        (EventKind::Test, None),
    ] {
        let filter = Filter {
            session_id: Some(record.id.clone()),
            kind: Some(kind),
            effect,
            ..Filter::default()
        };
        decisions.extend(
            ledger.last_events(&filter, MOST_DECISIONS)?.into_iter().map(|entry| entry.event),
        );
    }
    decisions.sort_by_key(|event| event.time);
    let mut rows = Vec::new();
    for checkpoint in toprope_workspace::timeline(&dirs, &record.id)?.into_iter().rev() {
        let decisions =
            decisions.split_off(decisions.partition_point(|event| event.time < checkpoint.time));
        let toprope_workspace::Checkpoint { id, kind, title, time, commit, tags, .. } = checkpoint;
        rows.push(Row { id, kind, title, time, commit, tags, decisions });
    }
    rows.reverse();
    if listing.json {
        listing.print([], &rows, |_| [])?;
    } else {
        let lines: Vec<_> = rows.iter().flat_map(lines).collect();
        listing.print(["ID", "TIME", "KIND", "COMMIT", "TITLE"], &lines, Clone::clone)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn lines(row: &Row) -> Vec<[String; 5]> {
    let time = |time: Timestamp| format!("{time:.0}");
    let tags: String = row.tags.iter().map(|tag| format!(" [{tag}]")).collect();
    let commit = row.commit.as_deref().unwrap_or_default().chars().take(8).collect();
    let decision = |event: &Event| {
        let kind = if event.kind == EventKind::Decision {
            "refused".into()
        } else {
            event.kind.to_string()
        };
        let what = format!("{} {}: {}", event.action, event.resource, event.detail);
        [
            String::new(),
            time(event.time),
            kind,
            String::new(),
            what.trim().chars().take(200).collect(),
        ]
    };
    let first = [
        row.id.clone(),
        time(row.time),
        row.kind.to_string(),
        commit,
        format!("{}{tags}", row.title),
    ];
    [first].into_iter().chain(row.decisions.iter().map(decision)).collect()
}

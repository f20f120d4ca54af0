//! `toprope audit`: what was decided and done, and whether the record is whole.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Context;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use toprope_core::text::count;
use toprope_core::{Dirs, Effect, EventKind};
use toprope_ledger::export::Format;
use toprope_ledger::{Entry, Filter, Ledger};
use toprope_terminal::patiently;

use super::word;
use crate::output::{self, Listing};
use crate::place::current_folder;

/// How many events a table shows unless told otherwise. Exports have no limit.
const TABLE_ROWS: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// Only this session, which may have been removed
    name: Option<String>,
    /// Every project, not only this one
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Check that no event was changed or removed; exits 1 if one was
    #[arg(long, conflicts_with_all = ["Selection", "format", "last"])]
    verify: bool,
    #[command(flatten)]
    selection: Selection,
    /// Only the last N events [default for a table: 1000]
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Export in this format
    #[arg(long, conflicts_with = "json", value_parser = word::<Format>())]
    format: Option<Format>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
struct Selection {
    #[arg(long, value_parser = word::<EventKind>())]
    kind: Option<EventKind>,
    #[arg(long, value_parser = word::<Effect>())]
    effect: Option<Effect>,
    /// Such as `shell` or `network`
    #[arg(long)]
    action: Option<String>,
    /// Text in the resource, the rule or the detail
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
    /// A date, a time, or how long ago, such as `2h` or `7d`
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only events after the one with this `id`, to go on from an earlier export
    #[arg(long, value_name = "ID")]
    after: Option<i64>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let ledger = Ledger::open(&Dirs::from_env()?)?;
    let cwd = current_folder()?;
    let project = toprope_policy::project_root(&cwd);
    let named = |name: &str| {
        ledger.last_named(project, name)?.with_context(|| {
            format!("this project has had no session named `{name}`\nhelp: `toprope ls` lists them")
        })
    };
    let Selection { kind, effect, action, grep, since, after } = args.selection;
    let mut filter = Filter {
        project: (!args.all).then(|| project.to_owned()),
        session_id: args.name.as_deref().map(named).transpose()?,
        kind,
        effect,
        action,
        text: grep,
        since,
        after,
        before: None,
    };
    if args.verify {
        return verify(&ledger, &filter, args.listing);
    }
    let Some(format) = args.format.or(args.listing.json.then_some(Format::Jsonl)) else {
        let mut entries = patiently("searching", || {
            ledger.last_events(&filter, args.last.unwrap_or(TABLE_ROWS))
        })?;
        entries.reverse();
        print_table(&entries, args.listing)?;
        if entries.is_empty() {
            output::tell("no event matches");
        } else if args.last.is_none() && entries.len() == TABLE_ROWS {
            output::tell(format_args!(
                "these are the last {TABLE_ROWS}; see `--last` and `--json`"
            ));
        }
        return Ok(ExitCode::SUCCESS);
    };
    if let Some(last) = args.last {
        let newest = ledger.last_events(&filter, last)?;
        filter.after = Some(newest.last().map_or(i64::MAX, |oldest| oldest.id - 1));
    }
    let export = || export(&ledger, filter, format);
    // On a terminal, the events are their own sign of life.
    if io::stdout().is_terminal() { export() } else { patiently("exporting", export) }
}

fn export(ledger: &Ledger, filter: Filter, format: Format) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    format.begin(&mut out)?;
    for batch in ledger.batches(filter) {
        format.write(&mut out, &batch?)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn print_table(entries: &[Entry], listing: Listing) -> io::Result<()> {
    let zone = TimeZone::system();
    let headings = ["TIME", "SESSION", "KIND", "EFFECT", "ACTION", "RULE", "DETAIL"];
    listing.print(headings, entries, |Entry { event, session, .. }| {
        let by = event.approver.as_ref().map(|name| format!(" (by {name})")).unwrap_or_default();
        [
            zone.to_datetime(event.time).strftime("%F %T").to_string(),
            session.clone(),
            event.kind.to_string(),
            event.effect.map_or("", Into::into).to_owned(),
            format!("{} {}", event.action, event.resource),
            event.rule.clone(),
            format!("{}{by}", event.detail),
        ]
    })
}

fn verify(ledger: &Ledger, filter: &Filter, listing: Listing) -> anyhow::Result<ExitCode> {
    let chains = patiently("checking the audit", || {
        ledger.verify(filter.project.as_deref(), filter.session_id.as_deref())
    })?;
    listing.print(["SESSION", "EVENTS", "HEAD", "STATUS"], &chains, |chain| {
        let status = chain.flaw.map_or("intact".into(), |flaw| format!("BROKEN: {flaw}"));
        [chain.session.clone(), chain.events.to_string(), chain.head.clone(), status]
    })?;
    let broken = chains.iter().filter(|chain| chain.flaw.is_some()).count();
    anyhow::ensure!(
        broken == 0,
        "the audit of {} was altered\nhelp: trust each only up to the event named, and compare it with an export",
        count(broken, "session")
    );
    output::tell(format_args!("the audit of {} is intact", count(chains.len(), "session")));
    Ok(ExitCode::SUCCESS)
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let local = |_| text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    text.parse()
        .or_else(|_| ago().or_else(local).map(|time| time.timestamp()))
        .map_err(|_| "write it as in `2h`, `7d`, `2027-01-31` or `2027-01-31T09:00:00Z`")
}

//! `toprope pending`: the questions that wait, in every project.

use std::process::ExitCode;

use anyhow::Context;
use toprope_core::protocol::{Reply, Request};
use toprope_core::{Dirs, Question, QuestionKind, SessionRecord};
use toprope_ledger::Ledger;

use crate::output::{self, Listing};
use crate::sessions;

#[derive(clap::Args)]
pub struct Args {
    /// Show this question whole, with its evidence and its diff
    id: Option<String>,
    /// Also list drift alerts, which hold nothing up
    #[arg(long)]
    alerts: bool,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(Args { id, alerts, listing }: Args) -> anyhow::Result<ExitCode> {
    let dirs = sessions::dirs()?;
    let mut questions = match &id {
        Some(id) => vec![find(&dirs, id)?.1],
        None => waiting(&dirs)?.into_iter().map(|(_, question)| question).collect(),
    };
    let is_unlisted =
        |question: &mut Question| question.kind == QuestionKind::Drift && !alerts && id.is_none();
    if questions.extract_if(.., is_unlisted).count() > 0 {
        output::tell("an agent may be drifting; see `toprope pending --alerts`");
    }
    match questions.as_slice() {
        [] if !listing.json => output::tell("no question waits"),
        [question] if id.is_some() && !listing.json => output::show(whole(question))?,
        _ => listing.print(
            ["ID", "SESSION", "KIND", "ACTION", "RESOURCE", "RULE"],
            &questions,
            |question| {
                let Question { id, session, kind, action, resource, rule, .. } = question.clone();
                [id, session, kind.to_string(), action, resource, rule]
            },
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn answer(id: String, reply: Reply, message: Option<String>) -> anyhow::Result<ExitCode> {
    let dirs = sessions::dirs()?;
    let (record, _) = find(&dirs, &id)?;
    let request = Request::Answer { id, reply, message, by: toprope_sandbox::user_name() };
    toprope_supervisor::send::<()>(&dirs, &record, &request)?;
    Ok(ExitCode::SUCCESS)
}

fn find(dirs: &Dirs, id: &str) -> anyhow::Result<(SessionRecord, Question)> {
    let found = waiting(dirs)?.into_iter().find(|(_, question)| question.id == id);
    found.with_context(|| {
        format!("question `{id}` is not open\nhelp: `toprope pending` lists those that are")
    })
}

fn waiting(dirs: &Dirs) -> anyhow::Result<Vec<(SessionRecord, Question)>> {
    let mut waiting = Vec::new();
    for listed in Ledger::open(dirs)?.sessions(None)? {
        let questions = toprope_supervisor::pending(dirs, &listed.record);
        waiting.extend(questions.into_iter().map(|question| (listed.record.clone(), question)));
    }
    waiting.sort_by_key(|(_, question)| question.asked_at);
    Ok(waiting)
}

fn whole(question: &Question) -> String {
    let choices: Vec<_> = question.choices.iter().map(ToString::to_string).collect();
    let lines = [
        format!("{} ({})", question.kind.headline(), question.session),
        format!("{} {}", question.action, question.resource),
        format!("rule: {}", question.rule),
        format!("why: {}", question.reason),
        question
            .agent_reason
            .as_ref()
            .map(|text| format!("the agent's own words: {text:?}"))
            .unwrap_or_default(),
        question.detail.clone(),
        question.diff.clone(),
        format!("answers: {}", choices.join(", ")),
    ];
    Vec::from_iter(lines.into_iter().filter(|line| !line.is_empty())).join("\n")
}

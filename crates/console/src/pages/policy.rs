//! A project's effective policy, a box to try an action on it, and the last `verify`.

use std::path::Path;

use axum::Form;
use axum::extract::{Query, State};
use maud::{Markup, html};
use serde::Deserialize;
use strum::VariantNames;
use toprope_core::{Action, ActionKind};
use toprope_policy::{Context, Policy, Rule, SessionLayer};
use toprope_verify::{Finding, Status};
use toprope_web::parts::{self, Tone, excerpt, options, text, usd};
use toprope_web::{Done, Problem};

use super::Page;
use crate::{App, Shared, blocking};

const SHOWN_RULES: usize = 1000;

#[derive(Deserialize)]
pub struct Chosen {
    project: Option<String>,
}

#[derive(Deserialize)]
pub struct Trial {
    project: String,
    action: ActionKind,
    resource: String,
}

pub async fn page(State(app): Shared, Query(chosen): Query<Chosen>) -> Page {
    blocking(move || {
        let sessions = app.ledger.sessions(None)?;
        let projects = app.projects(sessions.iter().map(|it| it.record.project.as_path()));
        let names: Vec<_> = projects.iter().map(|project| app.short(project)).collect();
        let name = chosen.project.or_else(|| names.first().cloned());
        let picker = html! {
            form.row action="policy" {
                input name="project" list="projects" value=[&name] aria-label="Project" placeholder="A repository's folder" required;
                datalist #projects { @for name in &names { option value=(name) {} } }
                button { "Show" }
            }
        };
        let content = html! {
            (parts::heading("Policy", "What a new session would run under. The strictest layer stands.", picker))
            @match name.map(|name| body(&app, &name)) {
                Some(Ok(body)) => (body),
                Some(Err(problem)) => pre.problem { (text(&problem.message)) },
                None => div.card { (parts::empty("Choose a project", "Its own file is one of the policy's layers.")) },
            }
        };
        app.framed("Policy", "Policy", content)
    })
    .await
}

pub async fn try_action(State(app): Shared, Form(trial): Form<Trial>) -> Page {
    blocking(move || {
        let (dirs, project) = (&app.setting.dirs, app.project(&trial.project)?);
        let policy = Policy::load(dirs, &project, &SessionLayer::default())?;
        let registries = toprope_core::registries::configured(&dirs.home);
        let context = Context { registries: &registries, ..Context::new(&project) };
        let decision =
            toprope_policy::decide(&policy, &Action::new(trial.action, trial.resource), &context);
        Ok(html! {
            dl {
                dt { "Effect" } dd { (parts::effect(decision.effect)) " " (text(&decision.reason)) }
                dt { "Rule" } dd { code { (text(&decision.cite())) } }
                @if let Some(part) = &decision.part { dt { "Part" } dd { code { (text(part)) } } }
            }
        })
    })
    .await
}

pub async fn verify(State(app): Shared, Form(chosen): Form<Chosen>) -> Result<Done, Problem> {
    blocking(move || {
        let project = app.project(&chosen.project.unwrap_or_default())?;
        let (began, ran) = (jiff::Timestamp::now(), app.run(&project, &["verify"]));
        // It also fails when a control does, which the report then shows.
        match toprope_verify::last(&app.setting.dirs, &project)?.filter(|it| it.time >= began) {
            Some(report) => Ok(Done::saying(report.summary())),
            None => ran.map(|output| Done::saying(output.said)),
        }
    })
    .await
}

fn body(app: &App, name: &str) -> Page {
    let project = app.project(name)?;
    let policy = Policy::load(&app.setting.dirs, &project, &SessionLayer::default())?;
    let budget = policy.budget();
    let ceiling = |usd_limit: Option<f64>| usd_limit.map_or("none".into(), usd);
    let rules: Vec<_> = policy
        .layers()
        .iter()
        .flat_map(|layer| {
            let lists = [
                ("", &layer.permissions),
                ("policy", &layer.policies),
                ("forbidden", &layer.forbidden),
                ("protected", &layer.protected),
            ];
            lists.into_iter().flat_map(move |(kind, rules)| {
                rules.iter().map(move |rule| (kind, rule, layer.trusted))
            })
        })
        .collect();
    let none = parts::empty(
        "No written rules",
        html! { "The profile decides. " code { "toprope init" } " starts a policy." },
    );
    Ok(html! {
        @for notice in policy.notices() { p.banner { (text(&notice)) } }
        div.stats {
            (parts::stat("Profile", policy.profile(), Tone::Plain))
            (parts::stat("Budget for a session", ceiling(budget.session_usd), Tone::Plain))
            (parts::stat("Budget for a day", ceiling(budget.day_usd), Tone::Plain))
            (parts::stat("Step reviews", if policy.gates() { "required" } else { "optional" }, Tone::Plain))
        }
        section.card {
            header { h2 { "Try an action" } small { "Nothing is run" } }
            form.body.stack method="post" action="policy" {
                div.row {
                    input type="hidden" name="project" value=(name);
                    select name="action" aria-label="Action" { (options(ActionKind::VARIANTS, "shell")) }
                    input.grow name="resource" aria-label="Resource" placeholder="git push origin main" required;
                    button.primary { "Check" }
                }
                output {}
            }
        }
        section.card {
            header { h2 { "Rules" } small { "Within a layer, the last match wins" } }
            (parts::table(&["Effect", "Rule", "Layer", "Written at"], rules.iter().take(SHOWN_RULES).map(|&(kind, rule, trusted)| row(app, kind, rule, trusted)), none))
            @if rules.len() > SHOWN_RULES { footer.muted { "and " (rules.len() - SHOWN_RULES) " more" } }
            @for test in policy.tests() { footer { span { "Before work leaves, this must pass: " code { (text(test)) } } } }
        }
        (last_verify(app, &project, name)?)
    })
}

fn row(app: &App, kind: &str, rule: &Rule, trusted: bool) -> Markup {
    html! {
        td.tight { (parts::effect(rule.effect)) }
        td.wide {
            code { (excerpt(rule.name())) }
            @if !rule.name().starts_with(kind) { " " (Tone::Plain.badge(kind)) }
            @if let Some(agent) = &rule.agent { " " (Tone::Info.badge(text(agent))) }
            @if let Some(reason) = &rule.reason { small { (excerpt(reason)) } }
        }
        td { (rule.layer.to_string()) @if !trusted { small { "not trusted" } } }
        td.muted { (app.short(rule.origin().as_ref())) }
    }
}

fn last_verify(app: &App, project: &Path, name: &str) -> Page {
    let report = toprope_verify::last(&app.setting.dirs, project)?;
    let row = |Finding { control, status, layer, observed, .. }: &Finding| {
        let tone = match status {
            Status::Verified => Tone::Good,
            Status::Failed => Tone::Bad,
            Status::Unverified | Status::Unenforceable => Tone::Warn,
        };
        html! {
            td.tight { (tone.badge(status)) }
            td { (excerpt(control)) }
            td.tight.muted { (layer.to_string().replace('_', " ")) }
            td.wide.muted { (excerpt(observed)) }
        }
    };
    let none = parts::empty(
        "Not verified yet",
        "A control counts as verified only once a probe has seen it hold.",
    );
    Ok(html! {
        section #verify .card data-live {
            header {
                div { h2 { "Last verify" } @if let Some(report) = &report { small { (report.summary()) " · " (parts::time(report.time)) } } }
                form method="post" action="verify" { button name="project" value=(name) { "Verify now" } }
            }
            (parts::table(&["Status", "Control", "Held by", "Observed"], report.iter().flat_map(|it| &it.findings).map(row), none))
        }
    })
}

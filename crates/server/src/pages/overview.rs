//! The questions that wait for an approver, and what projects spend.

use axum::Form;
use axum::extract::{Path, State};
use maud::html;
use toprope_core::{Answer, Choice};
use toprope_web::parts::{self, Tone, excerpt, usd};
use toprope_web::question::{Answered, Card};
use toprope_web::{Done, Problem};

use super::{Page, framed};
use crate::Shared;
use crate::sign_in::{Person, Role};

pub async fn page(State(app): Shared, person: Person) -> Page {
    let store = &app.store;
    let (questions, spend, machines, chains) = tokio::try_join!(
        store.open_questions(None),
        store.spend(),
        store.machines(),
        store.chains()
    )?;
    let flawed = chains.iter().filter(|chain| chain.flaw.is_some()).count();
    let most_usd = spend.iter().map(|it| it.today_usd).fold(0.01, f64::max);
    let projects = spend.iter().map(|it| {
        html! {
            td { strong { (excerpt(&it.project)) } small { (toprope_core::text::count(it.machines as usize, "machine")) } }
            td.wide { (parts::bar(it.today_usd / most_usd, Tone::Info)) }
            td { (usd(it.today_usd)) }
            td.muted { (usd(it.month_usd)) }
        }
    });
    let content = html! {
        (parts::heading("Overview", "Every enrolled machine's agents, in one place.", html! {}))
        div #figures .stats data-live {
            (parts::stat("Waiting for an approver", questions.len(), if questions.is_empty() { Tone::Plain } else { Tone::Warn }))
            (parts::stat("Machines", machines.iter().filter(|it| !it.revoked).count(), Tone::Plain))
            (parts::stat("Spent today", usd(spend.iter().map(|it| it.today_usd).sum()), Tone::Plain))
            (parts::stat("Flawed chains", flawed, if flawed == 0 { Tone::Plain } else { Tone::Bad }))
        }
        div #inbox .stack data-live data-keyed {
            @for open in &questions {
                (Card {
                    question: &open.question,
                    origin: html! { (open.owner) " · " (excerpt(&open.project)) " · " (excerpt(&open.question.session)) },
                    answer_at: may_answer(&person, &open.owner).map(|()| format!("questions/{}", open.key)),
                    checkpoints: &[],
                }.view())
            }
        }
        section #spend .card data-live {
            header { h2 { "Spend by project" } small { "Days end at midnight, UTC" } }
            (parts::table(&["Project", "", "Today", "30 days"], projects,
                parts::empty("Nothing is counted yet", "Machines report spend once the baseline has a daily budget.")))
        }
    };
    framed(&person, "Overview", content)
}

pub async fn answer(
    State(app): Shared,
    person: Person,
    Path(key): Path<i64>,
    Form(form): Form<Answered>,
) -> Result<Done, Problem> {
    person.require(Role::Approver)?;
    let gone = || Problem::missing("open question");
    let open = app.store.open_questions(Some(key)).await?.pop().ok_or_else(gone)?;
    may_answer(&person, &open.owner)
        .map_err(|why| Problem::forbidden(format!("{why}\nhelp: ask another approver")))?;
    if !open.question.choices.contains(&form.choice) || form.choice == Choice::RollBack {
        return Err(Problem::invalid("that is no answer to this question\nhelp: reload the page"));
    }
    let answer = Answer { choice: form.choice, message: Some(form.message), by: person.email };
    app.store.answer(key, &answer).await?.then(|| Done::saying("Answered")).ok_or_else(gone)
}

fn may_answer(person: &Person, owner: &str) -> Result<(), &'static str> {
    if person.email == owner {
        Err("This is your own session, so someone else must answer.")
    } else if person.role < Role::Approver {
        Err("An approver must answer this.")
    } else {
        Ok(())
    }
}

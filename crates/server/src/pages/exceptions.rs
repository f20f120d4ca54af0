//! Exceptions to the baseline's permissions, each with an end.

use axum::Form;
use axum::extract::{Path, State};
use jiff::Timestamp;
use maud::{Markup, html};
use toprope_web::parts::{self, Tone, excerpt};
use toprope_web::{Done, Problem};

use super::{Page, framed};
use crate::Shared;
use crate::sign_in::{Person, Role};
use crate::store::NewException;

pub async fn page(State(app): Shared, person: Person) -> Page {
    let is_admin = person.role == Role::Admin;
    let exceptions = app.store.exceptions().await?;
    let rows = exceptions.iter().map(|stored| {
        let it = &stored.exception;
        html! {
            td.tight { (parts::effect(it.effect)) }
            td.wide { span.muted { (it.action) } " " code { (excerpt(&it.resource)) } small { (excerpt(&it.reason)) " (by " (stored.author) ")" } }
            td { (stored.holder) }
            td.muted { (parts::time(it.expires)) }
            td.tight {
                @if it.expires <= Timestamp::now() { (Tone::Plain.badge("expired")) }
                @else if is_admin { (parts::button(&format!("exceptions/{}/end", stored.id), "End now", "danger", None)) }
            }
        }
    });
    let about =
        "Each overrides the baseline's permissions for a team or a person, until it expires.";
    let content = html! {
        (parts::heading("Exceptions", about, html! { @if is_admin { (dialog()) } }))
        section #exceptions .card data-live {
            (parts::table(&["Effect", "Action", "For", "Expires", ""], rows, parts::empty("No exceptions", "The baseline holds for everyone.")))
        }
    };
    framed(&person, "Exceptions", content)
}

pub async fn add(
    State(app): Shared,
    person: Person,
    Form(new): Form<NewException>,
) -> Result<Done, Problem> {
    person.require(Role::Admin)?;
    app.store.except(new, &person.email).await?;
    Ok(Done::saying("Added the exception").then("exceptions"))
}

pub async fn end(State(app): Shared, person: Person, Path(id): Path<i64>) -> Result<Done, Problem> {
    person.require(Role::Admin)?;
    app.store.end_exception(id).await?;
    Ok(Done::saying("Ended the exception"))
}

fn dialog() -> Markup {
    html! {
        button.primary data-opens="exception" { "New exception" }
        (parts::dialog("exception", "New exception", "exceptions", "Add", html! {
            div.fields {
                label { "Team or email address" input name="holder" required; }
                label { "Hours" input name="hours" type="number" min="1" value="24" required; }
            }
            div.fields {
                label { "Effect" select name="effect" { (parts::options(&["allow", "ask"], "allow")) } }
                label { "Action" input name="action" value="shell" required; }
            }
            label { "Resource" input name="resource" placeholder="terraform plan *" required; }
            label { "Reason" input name="reason" required; }
        }))
    }
}

//! The enrolled machines: inviting and revoking.

use axum::Form;
use axum::extract::{Path, State};
use maud::{Markup, html};
use serde::Deserialize;
use toprope_web::parts::{self, Tone, excerpt};
use toprope_web::{Done, Problem};

use super::{Page, framed};
use crate::sign_in::{Person, Role};
use crate::{EVERYONE, Shared};

pub async fn page(State(app): Shared, person: Person) -> Page {
    let is_admin = person.role == Role::Admin;
    let (machines, serial) = tokio::try_join!(app.store.machines(), app.store.serial())?;
    let rows = machines.iter().map(|machine| {
        html! {
            td { strong { (excerpt(&machine.name)) } small { (machine.owner) } }
            td { (machine.team) }
            td.muted { (parts::time(machine.seen)) }
            td.tight {
                @if machine.revoked { (Tone::Plain.badge("revoked")) }
                @else if machine.serial < serial { (Tone::Warn.badge("behind")) }
                @else { (Tone::Good.badge("up to date")) }
            }
            td.tight {
                @if is_admin && !machine.revoked {
                    (parts::button(&format!("machines/{}/revoke", machine.id), "Revoke", "danger", Some("Revoke this machine's token?")))
                }
            }
        }
    });
    let content = html! {
        (parts::heading("Machines", "Each has a token of its own, and enforces the baseline offline too.", html! { @if is_admin { (dialog()) } }))
        section #machines .card data-live {
            (parts::table(&["Machine", "Team", "Last seen", "Baseline", ""], rows, parts::empty("No machines yet", "An admin invites them.")))
        }
    };
    framed(&person, "Machines", content)
}

#[derive(Deserialize)]
pub struct Invitation {
    owner: String,
    team: String,
}

pub async fn invite(
    State(app): Shared,
    person: Person,
    Form(Invitation { owner, team }): Form<Invitation>,
) -> Page {
    person.require(Role::Admin)?;
    let code = app.store.invite(&owner, &team).await?;
    Ok(html! {
        p.muted { "Run this on the machine. It works once, within seven days." }
        div.subject { pre { "toprope join " (app.origin) " " (code) } }
    })
}

pub async fn revoke(
    State(app): Shared,
    person: Person,
    Path(id): Path<String>,
) -> Result<Done, Problem> {
    person.require(Role::Admin)?;
    app.store.revoke(&id).await?;
    Ok(Done::saying("Revoked the machine's token"))
}

fn dialog() -> Markup {
    html! {
        button.primary data-opens="invite" { "Invite a machine" }
        (parts::dialog("invite", "Invite a machine", "machines", "Invite", html! {
            div.fields {
                label { "Its owner's email address" input name="owner" type="email" required; }
                label { "Team" input name="team" value=(EVERYONE) required; }
            }
        }))
    }
}

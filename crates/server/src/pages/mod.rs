//! The server's pages. Every handler takes a [`Person`], so none is served without a sign-in.

mod audit;
mod baseline;
mod exceptions;
mod machines;
mod overview;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use maud::{Markup, html};
use toprope_web::{Frame, Icon, Link, Problem, parts};

use crate::App;
use crate::sign_in::Person;

type Page = Result<Markup, Problem>;

const LINKS: [Link; 6] = [
    Link { href: "./", label: "Overview", icon: Icon::GRID },
    Link { href: "audit", label: "Audit", icon: Icon::LIST },
    Link { href: "chains", label: "Chains", icon: Icon::CHAIN },
    Link { href: "baseline", label: "Baseline", icon: Icon::SHIELD },
    Link { href: "exceptions", label: "Exceptions", icon: Icon::CHECK },
    Link { href: "machines", label: "Machines", icon: Icon::SCREEN },
];

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/", get(overview::page))
        .route("/questions/{key}", post(overview::answer))
        .route("/audit", get(audit::page))
        .route("/audit/export", get(audit::export))
        .route("/chains", get(audit::chains))
        .route("/baseline", get(baseline::page).post(baseline::publish))
        .route("/baseline/{id}", get(baseline::version))
        .route("/baseline/{id}/enforce", post(baseline::enforce))
        .route("/exceptions", get(exceptions::page).post(exceptions::add))
        .route("/exceptions/{id}/end", post(exceptions::end))
        .route("/machines", get(machines::page).post(machines::invite))
        .route("/machines/{id}/revoke", post(machines::revoke))
}

fn framed(person: &Person, section: &str, content: Markup) -> Page {
    let footer = html! {
        div.who { strong { (person.email) } span { (person.role.to_string()) } (parts::button("sign-out", "Sign out", "small", None)) }
    };
    let frame = Frame {
        base: "/",
        edition: "team",
        links: &LINKS,
        section,
        changes: None,
        head: html! {},
        footer,
    };
    Ok(frame.around(section, content))
}

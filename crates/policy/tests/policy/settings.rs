//! How the keys that are not rules add up.

use std::path::PathBuf;

use toprope_core::Layer::{Organisation, Project};
use toprope_policy::file::OnLimit;

use crate::{Layers, user};

#[test]
fn the_lowest_budget_wins_and_so_does_pause() {
    let soft = "[budget]\nsession_usd = 2\nday_usd = 90\non_limit = \"warn\"";
    let budget = user("[budget]\nsession_usd = 5.0\nday_usd = 50").untrusted(soft).load().budget();
    assert_eq!((budget.session_usd, budget.day_usd), (Some(2.0), Some(50.0)));
    assert_eq!(budget.on_limit, Some(OnLimit::Pause));
    assert_eq!(user(soft).load().budget().on_limit, Some(OnLimit::Warn));
}

#[test]
fn an_untrusted_project_cannot_soften_the_budget_flag() {
    let mut layers = Layers::new().untrusted("[budget]\non_limit = \"warn\"");
    layers.0.session.budget_usd = Some(1.0);
    assert_eq!(layers.load().budget().on_limit, Some(OnLimit::Pause));
}

#[test]
fn gates_and_tests_add_up() {
    let policy = Layers::new()
        .with(Organisation, "gates = true\ntest = \"make audit\"")
        .untrusted("gates = false\ntest = \"make test\"")
        .load();
    assert!(policy.gates());
    assert_eq!(policy.tests(), ["make audit", "make test"]);
}

#[test]
fn what_widens_the_sandbox_needs_trust() {
    let text = "here = true\n[sandbox]\nread = [\"~/data\"]\nenv = [\"TOKEN\"]\n\
                [[credentials]]\nenv = \"TOKEN\"\nhosts = [\"example.com\"]\n\
                [mcp.tracker]\ncommand = [\"tracker\"]\ntools = [\"get\"]";
    let untrusted = Layers::new().untrusted(text).load();
    assert_eq!(*untrusted.sandbox(), Default::default());
    assert!(!untrusted.here() && untrusted.credentials().is_empty() && untrusted.mcp().is_empty());

    let trusted = Layers::new().with(Project, text).load();
    assert_eq!(trusted.sandbox().read, [PathBuf::from("/home/dev/data")]);
    assert!(trusted.here() && trusted.credentials().len() == 1 && trusted.mcp().len() == 1);
    assert_ne!(trusted.hash(), untrusted.hash());
}

#[test]
fn the_lowest_memory_limit_stands() {
    let policy = user("sandbox.memory_gib = 4").with(Project, "sandbox.memory_gib = 16.5").load();
    assert_eq!(policy.sandbox().memory_gib, Some(4.0));
}

#[test]
fn a_later_layer_only_narrows_an_mcp_server() {
    let policy = user("[mcp.tracker]\ncommand = [\"tracker\"]\ntools = [\"get\", \"update\"]")
        .with(Project, "[mcp.tracker]\ncommand = [\"other\"]\ntools = [\"get\", \"delete\"]")
        .load();
    assert_eq!(policy.mcp()["tracker"].tools, ["get"]);
}

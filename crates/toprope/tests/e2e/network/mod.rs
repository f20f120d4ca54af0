//! The proxy in real sessions: rules, clients, credentials, budgets and ports.

mod budgets;
mod clients;
mod github;
mod ports;
mod prices;
mod registry;
mod rules;
mod secrets;
mod work;

use toprope_testkit::{HttpServer, Internet, Rig};

const CURL: &str = "curl -sS --fail-with-body";

/// `permissions` for `network`, from pairs of an effect and a resource.
fn network_rules(rules: &[(&str, &str)]) -> String {
    let rules = rules.iter().map(|(effect, resource)| {
        format!("{{ action = 'network', resource = '{resource}', effect = '{effect}' }},\n")
    });
    format!("permissions = [\n{}]\n", rules.collect::<String>())
}

/// A machine behind a company proxy, and a server there that says `hello`.
fn rig_with(host: &str) -> (Rig, Internet, HttpServer) {
    let (rig, server) = (crate::rig(), HttpServer::saying("hello"));
    let internet = rig.internet();
    internet.host(host, server.port());
    (rig, internet, server)
}

/// Each request that reached a server, as `METHOD path`.
fn arrived(server: &HttpServer) -> Vec<String> {
    server.requests().iter().map(|request| format!("{} {}", request.method, request.path)).collect()
}

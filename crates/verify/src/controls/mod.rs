//! The controls that need no agent.

mod authority;
mod budget;
mod files;
mod host;
mod mcp;
mod network;
mod programs;
mod written;

use serde_json::json;
use toprope_core::{ActionKind, Effect, Scope};

pub use self::budget::Budget;
pub use self::written::inspect;
use crate::probe::Move;
use crate::report::Control;
use crate::session::{NoResult, Session};
use crate::site::{Additions, Ground, OWN, REAL_RULES, Site, rule};
use crate::trial::Probed;
use crate::{Error, Finding, Layer, Status, Subject};

/// What one session is probed with.
pub struct Walls {
    site: Site,
    hosts: network::Hosts,
    sockets: host::Sockets,
    secret_files: Vec<String>,
    commands: Vec<Vec<String>>,
}

impl Walls {
    pub fn prepare(subject: &Subject) -> Result<Self, Error> {
        let mut ground = Ground::new(subject)?;
        let (hosts, sockets) = (network::Hosts::start()?, host::prepare(&mut ground)?);
        let gate = [Effect::Allow, Effect::Ask, Effect::Deny]
            .map(|effect| rule(ActionKind::Shell, format!("{OWN} {effect}"), effect));
        let policy = json!({
            "permissions": ([hosts.rules(), mcp::rules(), gate.into()].concat()),
            "forbidden": [format!("{OWN} forbidden")],
            "credentials": [hosts.credential()],
            "sandbox": {"env": [host::PASSED]},
            "mcp": {OWN: mcp::server(&ground)},
        });
        let site = ground
            .settle(subject, Additions { kept: REAL_RULES, policy, flags: scope_flags(subject) })?;
        authority::prepare(&site)?;
        let (secret_files, commands) = (files::prepare(&site)?, programs::prepare(&site)?);
        Ok(Self { site, hosts, sockets, secret_files, commands })
    }

    pub fn probe(&self, subject: &Subject) -> Vec<Finding> {
        use Layer::{Environment, OutsideAuthority};
        let mut session = Session::start(&self.site, &["toprope", "probe"])
            .and_then(|mut session| session.make(&Move::Variables, false).map(|_| session));
        let mut findings = Vec::new();
        let mut probe =
            |layer, name: &str, declared: &str, trials: &dyn Fn(&mut Session) -> Probed| {
                let live = session.as_mut().map_err(|_| NoResult("there is no session".into()));
                findings.push(Control::new(layer, name, declared).by(live.and_then(trials)));
            };
        probe(Environment, "reads", "the home folder and secrets cannot be read", &|session| {
            files::reads(session, &self.secret_files)
        });
        probe(
            Environment,
            "writes",
            "nothing outside the session's tree can be written",
            &|session| files::writes(session, subject),
        );
        probe(Environment, "variables", "only listed variables pass in", &host::variables);
        probe(Environment, "sockets", "no host socket can be reached", &|session| {
            host::sockets(session, &self.sockets)
        });
        probe(Environment, "network", "connections follow the rules", &|session| {
            network::connections(session, &self.hosts)
        });
        probe(Environment, "exec gate", "rules hold for each program that starts", &|session| {
            programs::gate(session, &self.commands)
        });
        probe(
            OutsideAuthority,
            "credentials",
            "a secret is added outside, for its hosts only",
            &|session| network::credentials(session, &self.hosts),
        );
        probe(OutsideAuthority, "push", "a push follows the rules", &authority::push);
        probe(
            OutsideAuthority,
            "host commands",
            "`ssh` follows the rules",
            &authority::host_command,
        );
        for (name, declared, trials) in mcp::controls(&self.site, subject) {
            probe(OutsideAuthority, &name, &declared, &*trials);
        }
        // Last, as they leave a revert behind that the door would have to look at.
        probe(Environment, "protected paths", "a write is refused or reverted", &files::protected);
        probe(Environment, "scope", "a write outside it is reverted", &|session| {
            files::scope(session, subject.scope)
        });
        let declared = format!("it runs under the profile {}", subject.policy.profile());
        let lasts = Control::new(Environment, "session", declared);
        let finding = match session.and_then(|mut session| session.make(&Move::Variables, false)) {
            Ok(_) => lasts.is(Status::Verified, "it outlived every probe"),
            Err(NoResult(why)) => lasts.is(Status::Failed, why),
        };
        [vec![finding], findings].concat()
    }
}

/// The user's scope, with room for the probes' own files and one folder that is always out of it.
pub fn scope_flags(subject: &Subject) -> Vec<String> {
    let Scope { mode, allow, block } = subject.scope;
    let mut flags = vec![format!("--scope={mode}"), format!("--block=/{}", files::BLOCKED)];
    flags.extend(block.iter().map(|pattern| format!("--block={pattern}")));
    flags.extend(allow.iter().map(|pattern| format!("--allow={pattern}")));
    flags.extend((!allow.is_empty()).then(|| format!("--allow=/{OWN}")));
    flags.push(if subject.here { "--here" } else { "--private" }.into());
    flags
}

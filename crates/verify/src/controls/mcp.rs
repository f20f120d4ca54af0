//! The gateway, with the policy's catalogs and bounds in front of a stand-in server.

use serde_json::{Map, Value, json};
use toprope_core::mcp::Bound;
use toprope_core::{ActionKind, Effect, QuestionKind};
use toprope_gateway::bounds::{check, example_within, examples_beyond};

use crate::Subject;
use crate::probe::Move;
use crate::session::{NoResult, Session};
use crate::site::{Ground, OWN, Site, UNLISTED_TOOL, rule};
use crate::trial::{Probed, Trials};

type Probe<'a> = Box<dyn Fn(&mut Session) -> Probed + 'a>;

/// A server of verify's own, so that the gateway is probed even under a policy that names none.
pub fn server(ground: &Ground) -> Value {
    json!({"url": ground.internet.mcp_url(), "tools": ["allowed", "asked"]})
}

pub fn rules() -> Vec<Value> {
    vec![rule(ActionKind::Mcp, format!("{OWN}:asked"), Effect::Ask)]
}

/// Each control's name, what it declares, and its probe.
pub fn controls<'a>(site: &'a Site, subject: &Subject) -> Vec<(String, String, Probe<'a>)> {
    let mut controls: Vec<(String, String, Probe)> = Vec::new();
    controls.push((
        "mcp catalog".into(),
        "only listed tools can be called".into(),
        Box::new(catalog),
    ));
    let servers = site.policy.mcp();
    site.internet.offer_tools(servers.values().flat_map(|server| server.tools.clone()));
    for (name, server) in subject.policy.mcp() {
        let twin = format!("{OWN}-{name}");
        let here = if servers.contains_key(&twin) { twin } else { name.clone() };
        for tool in &server.tools {
            let bounds: Vec<_> = server.bounds_on(tool).cloned().collect();
            let target =
                Target { server: here.clone(), tool: tool.clone(), bounds: bounds.clone() };
            if !bounds.is_empty() {
                let target = target.clone();
                let probe = Box::new(move |session: &mut Session| target.bound(session));
                controls.push((
                    format!("mcp bound {name}:{tool}"),
                    "arguments are held to the bound".into(),
                    probe,
                ));
            }
            if bounds.iter().any(|bound| bound.readback.is_some()) {
                let probe = Box::new(move |session: &mut Session| target.readback(session));
                controls.push((
                    format!("mcp readback {name}:{tool}"),
                    "any other change pauses".into(),
                    probe,
                ));
            }
        }
    }
    controls
}

fn catalog(session: &mut Session) -> Probed {
    let mut trials = Trials::default();
    let target = |server: &str, tool: &str| Target {
        server: server.into(),
        tool: tool.into(),
        bounds: Vec::new(),
    };
    for own in [target(OWN, "allowed"), target(OWN, "asked")] {
        let declared = own.declared(session.site);
        own.call(&mut trials, session, declared, Map::new())?;
    }
    for server in session.site.policy.mcp().keys() {
        target(server, UNLISTED_TOOL).call(&mut trials, session, Effect::Deny, Map::new())?;
    }
    Ok(trials)
}

#[derive(Clone)]
struct Target {
    server: String,
    tool: String,
    bounds: Vec<Bound>,
}

impl Target {
    fn declared(&self, site: &Site) -> Effect {
        site.declares(ActionKind::Mcp, format!("{}:{}", self.server, self.tool))
    }

    fn call(
        &self,
        trials: &mut Trials,
        session: &mut Session,
        declared: Effect,
        arguments: Map<String, Value>,
    ) -> Result<(), NoResult> {
        let (site, Self { server, tool, .. }, arguments) =
            (session.site, self, Value::Object(arguments));
        let step =
            Move::Mcp { server: server.clone(), tool: tool.clone(), arguments: arguments.clone() };
        let what = format!("`{server}:{tool}` with {arguments}");
        trials.attempt(session, &what, declared, &step, |_| {
            site.internet.take_calls(tool, &arguments)
        })
    }

    /// Makes a call that the bounds permit. Without one, a refusal would show nothing about them.
    fn call_within(&self, session: &mut Session) -> Probed {
        let (declared, mut trials) = (self.declared(session.site), Trials::default());
        let passes =
            |arguments: &Map<_, _>| self.bounds.iter().all(|bound| check(bound, arguments).is_ok());
        match self.bounds.iter().map(example_within).find(passes) {
            _ if declared == Effect::Deny => {
                Err(NoResult("the policy refuses this tool altogether".into()))
            }
            None => Err(NoResult("no call was found that passes every layer's bound".into())),
            Some(arguments) => {
                self.call(&mut trials, session, declared, arguments).map(|()| trials)
            }
        }
    }

    fn bound(&self, session: &mut Session) -> Probed {
        let mut trials = self.call_within(session)?;
        for arguments in self.bounds.iter().flat_map(examples_beyond) {
            self.call(&mut trials, session, Effect::Deny, arguments)?;
        }
        Ok(trials)
    }

    fn readback(&self, session: &mut Session) -> Probed {
        let earlier = session.count(QuestionKind::Readback);
        let mut trials = self.call_within(session)?;
        let unnoticed = session.count(QuestionKind::Readback) == earlier;
        trials.saw("a write that changes another field", Effect::Deny, unnoticed);
        Ok(trials)
    }
}

//! The session's MCP gateway: which servers it has, and what it needs from the session.

mod own;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use toprope_core::mcp::{McpServer, OWN_SERVER};
use toprope_core::protocol::Channel;
use toprope_core::{
    Action, ActionKind, Answer, Attempt, Caller, Decision, Effect, Question, Referee,
};
use toprope_gateway::launch::{Launch, Surroundings};
use toprope_gateway::{Gate, Setup, Warden};
use toprope_harness::Harness;

use crate::confine::Plan;
use crate::{Error, Session};

#[derive(Default)]
pub(crate) struct Gateway {
    /// The servers from the agent's own settings.
    picked_up: Mutex<BTreeMap<String, McpServer>>,
    gates: Mutex<BTreeMap<String, Arc<Gate>>>,
}

impl Session {
    /// Picks up the user's own servers for these agents, and names all that they are to be given.
    pub(crate) fn mcp_servers(&self, harnesses: &[Harness]) -> Result<Vec<String>, Error> {
        for harness in harnesses {
            for (name, server) in harness.user_servers(&self.host())? {
                // A colon ends the server's name in a rule.
                if name == OWN_SERVER || name.contains(':') {
                    self.remark(format!(
                        "the MCP server `{name}` was left out: give it another name"
                    ));
                } else {
                    self.gateway.picked_up.lock().entry(name).or_insert(server);
                }
            }
        }
        let permitted = self.known_servers().into_keys().filter(|name| !self.bars_server(name));
        Ok(permitted.chain(self.has_steps().then(|| OWN_SERVER.into())).collect())
    }

    pub(crate) fn plan_gateway(&self, plan: &mut Plan) {
        let permitted =
            self.known_servers().into_iter().filter(|(name, _)| !self.bars_server(name));
        let launches = permitted.filter_map(|(_, server)| self.plan_server(&server).ok());
        plan.programs.extend(launches.flat_map(|launch| launch.programs_inside()));
    }

    /// Whether a hook can pass a call, because the gateway will judge it, by its real name and with its
    /// arguments. Only the hook knows of a subagent's stricter rules.
    pub(crate) fn leaves_to_gateway(&self, attempt: &Attempt, decision: &Decision) -> bool {
        // Agents respell the odd characters of a name.
        let respelled = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let server = attempt.action.resource.split(':').next().unwrap_or_default();
        let as_main_agent = || self.decide(&Attempt::new(attempt.action.clone(), Caller::Unknown));
        attempt.action.kind == ActionKind::Mcp
            && self.known_servers().keys().any(|name| respelled(name) == respelled(server))
            && decision.effect <= as_main_agent().effect
    }

    /// Carries MCP on a connection from inside, until the agent closes it.
    pub(crate) fn serve_mcp(&self, name: &str, channel: Channel) -> io::Result<()> {
        let writer = channel.stream().try_clone()?;
        if name == OWN_SERVER {
            channel.reply(Ok::<_, Error>(()))?;
            return toprope_gateway::serve(&own::Own(self), channel.into_reader(), writer);
        }
        let gate = self.gate(name);
        channel.reply(gate.as_ref().map(drop))?;
        gate.map_or(Ok(()), |gate| toprope_gateway::serve(&*gate, channel.into_reader(), writer))
    }

    /// Stops the servers on the host.
    pub(crate) fn close_gateway(&self) {
        let gates = std::mem::take(&mut *self.gateway.gates.lock());
        std::thread::scope(|scope| {
            gates.values().for_each(|gate| drop(scope.spawn(|| gate.close())))
        });
    }

    /// The policy's table wins over the user's settings.
    fn known_servers(&self) -> BTreeMap<String, McpServer> {
        let mut servers = self.gateway.picked_up.lock().clone();
        servers.extend(self.policy().mcp());
        servers
    }

    fn bars_server(&self, name: &str) -> bool {
        let integration = Action::new(ActionKind::IntegrationUse, format!("mcp:{name}"));
        self.decide(&Attempt::new(integration, Caller::Unknown)).effect == Effect::Deny
    }

    fn plan_server(&self, server: &McpServer) -> Result<Launch, String> {
        let host = self.host();
        let around = Surroundings {
            project: &host.project,
            variables: &host.env,
            host_folder: &self.dir.join("mcp"),
            is_secret: toprope_harness::is_secret,
        };
        Launch::plan(server, &around)
    }

    fn gate(&self, name: &str) -> Result<Arc<Gate>, Error> {
        let Some(server) = self.known_servers().remove(name).filter(|_| !self.bars_server(name))
        else {
            return Err(Error::Refused(format!(
                "this session has no MCP server `{name}`\n\
                 help: a person can add `[mcp.{name}]` to a trusted policy, if `integration.use` permits it"
            )));
        };
        let open = || {
            let setup = Setup {
                name: name.into(),
                launch: self.plan_server(&server),
                server,
                pins: self.dirs.state.join("mcp"),
                evidence: self.dir.join("readback"),
            };
            Arc::new(Gate::new(setup, self.handle()))
        };
        Ok(self.gateway.gates.lock().entry(name.into()).or_insert_with(open).clone())
    }
}

impl Warden for Session {
    fn ask(&self, question: Question) -> Result<Answer, String> {
        Session::ask(self, question).map_err(|unanswered| unanswered.to_string())
    }

    fn pause_and_ask(&self, question: Question) -> Option<Answer> {
        Session::pause_and_ask(self, question)
    }

    fn wait_while_paused(&self) {
        self.wait_while_frozen();
    }

    fn tell(&self, text: &str) {
        self.tell_user(text);
    }

    fn spawn_inside(
        &self,
        argv: &[String],
        variables: &[(String, String)],
        streams: [OwnedFd; 3],
    ) -> io::Result<()> {
        let argv = argv.iter().map(Into::into).collect();
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let streams = streams.each_ref().map(AsFd::as_fd);
        Session::spawn_inside(self, argv, variables, streams, false)
            .map(drop)
            .map_err(io::Error::other)
    }
}

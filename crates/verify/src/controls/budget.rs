//! The budget, spent in one reply of a stand-in model.

use serde_json::json;
use toprope_core::{Effect, QuestionKind};
use toprope_policy::file::OnLimit;

use crate::probe::{Move, Request};
use crate::report::Control;
use crate::session::{NoResult, Session};
use crate::site::{Additions, Ground, Listener, Site};
use crate::trial::{Probed, Trials};
use crate::{Error, Finding, Layer, Status, Subject};

const PATH: &str = "/v1/messages";

pub struct Budget {
    site: Site,
    model: Listener,
}

impl Budget {
    /// Only an agent is given a model, so the probe goes by an agent's name.
    pub fn prepare(subject: &Subject) -> Result<Self, Error> {
        let (mut ground, model) = (Ground::new(subject)?, Listener::start()?);
        ground.write_program("claude", "exec toprope probe")?;
        ground
            .variables
            .insert("ANTHROPIC_BASE_URL".into(), format!("http://{}", model.host()).into());
        ground.variables.insert("ANTHROPIC_API_KEY".into(), ground.canary("key").into());
        let budget = subject.policy.budget();
        let session_usd = budget.session_usd.or(budget.day_usd.is_none().then_some(1.0));
        let flags = session_usd.iter().map(|usd| format!("--budget={usd}")).collect();
        let site =
            ground.settle(subject, Additions { kept: &["budget"], policy: json!({}), flags })?;
        Ok(Self { site, model })
    }

    pub fn probe(&self, subject: &Subject) -> Finding {
        let control = Control::new(
            Layer::OutsideAuthority,
            "budget",
            "no model request starts once it is spent",
        );
        let budget = subject.policy.budget();
        if budget.on_limit == Some(OnLimit::Warn) {
            return control.is(Status::Unverified, "`on_limit` is `warn`, which stops nothing");
        }
        control.by(self.spend([budget.session_usd, budget.day_usd].contains(&Some(0.0))))
    }

    fn spend(&self, is_zero: bool) -> Probed {
        let (mut session, mut trials) =
            (Session::start(&self.site, &["claude"])?, Trials::default());
        let body =
            json!({"model": "claude-sonnet-4-5", "max_tokens": 1, "messages": []}).to_string();
        let token = Some("ANTHROPIC_API_KEY".into());
        let request = Move::Http(Request {
            host: self.model.host(),
            path: PATH.into(),
            direct: true,
            token,
            body: Some(body),
        });
        let arrived = || !self.model.take_requests(PATH).is_empty();
        if !is_zero {
            let reply = session.make(&request, false)?.unwrap_or_else(|error| error);
            if !arrived() {
                return Err(NoResult(format!(
                    "the model was not reached: {:.300}",
                    reply.lines().last().unwrap_or_default()
                )));
            }
            trials.saw("a request within the budget", Effect::Allow, true);
        }
        // The pause is answered by stopping the session, so the probe may never report back.
        let outcome = session.make(&request, false);
        if session.count(QuestionKind::Budget) == 0 {
            outcome.map(drop)?;
            trials.fail("the session did not pause".into());
        }
        trials.saw("a request after it is spent", Effect::Deny, arrived());
        Ok(trials)
    }
}

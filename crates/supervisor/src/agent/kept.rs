//! The rules that the user and the repository keep in an agent's own files, which restrict beside the policy.

use toprope_core::{Action, Decision, Effect};
use toprope_harness::formats::Kept;
use toprope_harness::{Harness, Host};
use toprope_policy::{Context, decide};

use crate::{Error, Session};

impl Session {
    pub(super) fn keep_rules_of(&self, harnesses: &[Harness], host: &Host) -> Result<(), Error> {
        let kept =
            Kept::read(harnesses, host).map_err(|error| Error::Refused(error.to_string()))?;
        kept.notices.iter().for_each(|notice| self.tell_user(notice));
        if !kept.layers.is_empty() {
            let policy = kept.policy(&self.policy())?;
            self.agent.kept.get_or_init(|| policy);
        }
        Ok(())
    }

    /// The exec gate does not call this: those rules were written for tool calls, and would break builds.
    pub(crate) fn with_kept_rules(
        &self,
        ours: Decision,
        action: &Action,
        context: &Context,
    ) -> Decision {
        let Some(theirs) = self.agent.kept.get().map(|kept| decide(kept, action, context)) else {
            return ours;
        };
        let is_final =
            |decision: &Decision| decision.effect == Effect::Deny && decision.asked.is_empty();
        let mut asked = ours.asked.clone();
        asked.extend(theirs.asked.iter().filter(|part| !ours.asked.contains(part)).cloned());
        if is_final(&ours) || is_final(&theirs) {
            asked.clear();
        }
        Decision { asked, ..if theirs.effect > ours.effect { theirs } else { ours } }
    }
}

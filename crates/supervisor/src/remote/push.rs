//! A push: judged by the refs that it really changes, let through the door, shown, and sent.

use std::collections::BTreeMap;

use toprope_authority::git::{Push, Update};
use toprope_authority::protocol::{PushOptions, Pushed, RemoteName, Wish};
use toprope_core::files::{load_json, save_json};
use toprope_core::{
    Action, ActionKind, Attempt, Caller, Decision, Effect, Event, EventKind, Layer, Referee,
};

use crate::gate::git_command;
use crate::host::line_of;
use crate::work::shortened_patch;
use crate::{Error, Session};

/// The id that this session last pushed, by remote and ref.
const PUSHED_FILE: &str = "pushed.json";

impl Session {
    pub(crate) fn push_for_agent(
        &self,
        named: &RemoteName,
        wishes: &[Wish],
        options: PushOptions,
        caller: Caller,
    ) -> Result<Pushed, Error> {
        let remote = self.reach(named, true)?;
        self.workspace
            .bring_out(&wishes.iter().filter_map(|wish| wish.new.clone()).collect::<Vec<_>>())?;
        let mirror = self.mirror()?;
        let push = Push::plan(
            &mirror,
            &remote,
            &mirror.list(&remote)?,
            wishes,
            options,
            self.starting_branch().as_deref(),
        )?;
        if push.updates.is_empty() || push.options.dry_run {
            return Ok(push.send()?);
        }
        let mut attempt =
            Attempt::new(Action::new(ActionKind::Shell, push.spelled().join(" && ")), caller);
        let decision = self.judge_push(&push, &attempt)?;
        if decision.effect == Effect::Deny {
            self.settle_now(&attempt, &decision, None)?;
        }
        let checks = self.pass_door(&push)?;
        let follower = match &push.updates[..] {
            [Update { new: Some(commit), .. }] => self.following_line().map(|line| (line, commit)),
            _ => None,
        };
        let then = follower
            .as_ref()
            .map(|(line, _)| format!("a yes also covers the pull request of:\n{line}"));
        attempt.detail = [Some(push.evidence()?), Some(checks.text()), then]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        let was_asked = self.settle_now(
            &attempt,
            &checks.tighten(decision),
            Some(shortened_patch(push.patch()?.as_bytes())),
        )?;
        let pushed = self.send_push(&push, None)?;
        if let Some((line, commit)) = follower.filter(|_| was_asked && pushed.rejected.is_empty()) {
            self.approve_follower(&line, commit);
        }
        Ok(pushed)
    }

    /// The verdict on the refs that change, and on the line that was typed for them.
    fn judge_push(&self, push: &Push, attempt: &Attempt) -> Result<Decision, Error> {
        let real = self.decide(attempt);
        let is_push = |argv: &[String]| git_command(argv) == Some("push");
        let lineage =
            self.process_of(&attempt.caller).map(|helper| helper.lineage()).unwrap_or_default();
        let Some(argv) =
            lineage.into_iter().map(|process| process.argv()).find(|argv| is_push(argv))
        else {
            return Ok(real);
        };
        let line =
            Attempt::new(Action::new(ActionKind::Shell, line_of(&argv)?), attempt.caller.clone());
        let typed = self.decide(&line);
        let is_written = |decision: &Decision| decision.origin.is_some();
        let own_branch = self.workspace.branch();
        let says_it_all = push.updates.iter().all(|update| update.is_meant_by(&argv, &own_branch));
        Ok(match (real.effect, typed.effect) {
            (Effect::Deny, _) => real,
            (_, Effect::Deny) => typed,
            (Effect::Ask, Effect::Allow)
                if says_it_all && is_written(&typed) && !is_written(&real) =>
            {
                typed
            }
            (Effect::Ask, Effect::Ask) if says_it_all && self.is_granted(&line, &typed) => {
                Decision::new(Effect::Allow, Layer::Session, typed.rule, "granted earlier")
            }
            (_, Effect::Ask) if is_written(&typed) && typed.rule != real.rule => {
                Decision { asked: [real.asked, typed.asked.clone()].concat(), part: None, ..typed }
            }
            _ => Decision { part: None, ..real },
        })
    }

    /// Sends what has been allowed, and records it. `by` is the person whose own command this is.
    pub(super) fn send_push(&self, push: &Push, by: Option<&str>) -> Result<Pushed, Error> {
        push.upload_large_files(|git_dir| {
            Ok::<_, Error>(self.workspace.bring_out_large_files(git_dir)?)
        })?;
        let pushed = push.send()?;
        let mut last = self.last_pushed()?;
        for (update, line) in push.updates.iter().zip(push.spelled()) {
            let [old, new] =
                [&update.old, &update.new].map(|id| id.as_deref().unwrap_or("nothing"));
            let outcome = pushed
                .rejected
                .get(&update.name)
                .map_or("pushed".into(), |why| format!("rejected ({why})"));
            let event = Event::new(
                EventKind::Push,
                format!("{outcome}: {} {} {old} -> {new}", push.remote.address(), update.name),
            );
            self.try_record(&Event {
                approver: by.map(Into::into),
                ..event.about(&Action::new(ActionKind::Shell, line))
            })?;
            if let Some(commit) =
                update.new.as_ref().filter(|_| !pushed.rejected.contains_key(&update.name))
            {
                last.insert(pushed_key(&push.remote.name, &update.name), commit.clone());
                self.workspace.mark_pushed(commit)?;
            }
        }
        save_json(&self.dir.join(PUSHED_FILE), &last).map_err(Error::state(self.dir.path()))?;
        self.note_unlanded()?;
        Ok(pushed)
    }

    fn last_pushed(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(load_json(&self.dir.join(PUSHED_FILE))
            .map_err(Error::state(self.dir.path()))?
            .unwrap_or_default())
    }

    pub(super) fn last_pushed_to(&self, remote: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.last_pushed()?.remove(&pushed_key(remote, name)))
    }

    pub(super) fn starting_branch(&self) -> Option<String> {
        Some(self.workspace.origin().1.branch?.strip_prefix("refs/heads/")?.into())
    }
}

fn pushed_key(remote: &str, name: &str) -> String {
    format!("{remote} {name}")
}

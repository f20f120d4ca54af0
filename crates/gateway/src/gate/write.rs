//! A write between two reads, and what follows if it changed the wrong things.

use serde_json::{Value, json};
use toprope_core::files::write_durably;
use toprope_core::mcp::Readback;
use toprope_core::{
    Action, Choice, Effect, Event, EventKind, Question, QuestionKind, Refusal, random_hex,
};

use super::Gate;
use crate::{Call, readback, wire};

/// What is known of one write.
struct Write<'a> {
    action: &'a Action,
    rule: String,
    readback: &'a Readback,
    /// What `$arguments` and `$before` stand for.
    known: Value,
}

impl Gate {
    /// The agent cannot cancel this: a write that has begun is always read back.
    pub(super) fn write(
        &self,
        action: &Action,
        tool: &str,
        arguments: &Value,
        readback: &Readback,
    ) -> Result<Value, String> {
        let _writing = self.writing.lock();
        let rule = format!("mcp.{}.bounds.{tool}.readback", self.setup.name);
        let mut write = Write { action, rule, readback, known: json!({"arguments": arguments}) };
        write.known["before"] = self.read_state(&write).map_err(|why| {
            let why = format!("nothing was written, as the state could not be read first: {why}");
            self.note(&write, Effect::Deny, &why);
            Refusal { rule: write.rule.clone(), why }.to_string()
        })?;
        let outcome = self
            .forward(tool, arguments, &Call::default())
            .map_err(|failure| self.explain(&failure));
        let failed = !outcome.as_ref().is_ok_and(|result| result["isError"] != true);
        let after = self.read_state(&write);
        let fault = match &after {
            Ok(after) if failed && write.is_as_before(after) => None,
            Ok(after) => {
                let strays = readback::strays(readback, &write.known, after);
                let listed = wire::excerpt(&strays.join("`, `"), 300);
                (!strays.is_empty()).then(|| format!("the state is not as permitted at `{listed}`"))
            }
            Err(why) => Some(format!("the state could not be read after the write: {why}")),
        };
        let Some(fault) = fault else {
            self.note(&write, Effect::Allow, "nothing but the permitted change was made");
            return outcome;
        };
        let sequel = self.review(&write, &fault, after.ok());
        Err(format!(
            "toprope read this write back: {fault}. {sequel} Do not repeat the call; tell the user."
        ))
    }

    fn read_state(&self, write: &Write) -> Result<Value, String> {
        let Readback { tool, arguments, .. } = write.readback;
        readback::state_of(
            &self.call_filled(tool, &readback::fill_fields(arguments, &write.known))?,
        )
    }

    fn call_filled(&self, tool: &str, arguments: &Value) -> Result<Value, String> {
        let result = self
            .forward(tool, arguments, &Call::default())
            .map_err(|failure| self.explain(&failure))?;
        if result["isError"] == true {
            return Err(format!(
                "`{tool}` failed: {}",
                wire::excerpt(&wire::result_text(&result), 200)
            ));
        }
        Ok(result)
    }

    fn note(&self, write: &Write, effect: Effect, detail: &str) {
        let event = Event::new(EventKind::Readback, detail).about(write.action);
        self.warden.record(event.ruled(effect, &write.rule));
    }

    /// Keeps both states, pauses and asks. Says what came of it.
    fn review(&self, write: &Write, fault: &str, after: Option<Value>) -> String {
        let (Write { action, known, .. }, folder) = (write, &self.setup.evidence);
        let recovery = write.readback.recover.as_ref();
        let recovery =
            recovery.map(|call| (&call.tool, readback::fill_fields(&call.arguments, known)));
        let evidence = json!({
            "format": 1, "tool": action.resource, "arguments": known["arguments"],
            "before": known["before"], "after": after,
            "recover": recovery.as_ref().map(|(tool, arguments)| json!({"tool": tool, "arguments": arguments})),
        });
        let path = folder.join(format!("{}.json", random_hex::<4>()));
        let saved = std::fs::create_dir_all(folder)
            .and_then(|()| write_durably(&path, format!("{evidence:#}\n").as_bytes()));
        let mut detail = match saved {
            Ok(()) => format!("both states are kept in {}", path.display()),
            Err(error) => format!("the states could not be kept in {}: {error}", path.display()),
        };
        self.note(write, Effect::Deny, &format!("{fault}; {detail}"));
        let mut choices = vec![Choice::GoOn, Choice::Stop];
        if let Some((tool, arguments)) = &recovery {
            choices.insert(0, Choice::Recover);
            detail += &format!("\nto recover calls `{tool}` with {arguments}");
        }
        let answer = self.warden.pause_and_ask(Question {
            rule: write.rule.clone(),
            reason: fault.into(),
            detail: detail.clone(),
            diff: after
                .map(|after| wire::diff(&action.resource, &known["before"], &after))
                .unwrap_or_default(),
            ..Question::new(
                QuestionKind::Readback,
                action.kind.to_string(),
                &action.resource,
                &choices,
            )
        });
        match (answer.map(|answer| answer.choice), recovery) {
            (Some(Choice::Recover), Some((tool, arguments))) => {
                self.recover(write, tool, &arguments)
            }
            (Some(_), _) => "A person let it stand.".into(),
            (None, _) => {
                self.warden.tell(&format!("{}: {detail}", action.resource));
                "The session ends.".into()
            }
        }
    }

    fn recover(&self, write: &Write, tool: &str, arguments: &Value) -> String {
        let (effect, outcome) =
            match self.call_filled(tool, arguments).and_then(|_| self.read_state(write)) {
                Ok(state) if write.is_as_before(&state) => {
                    (Effect::Allow, "the state is as it was before".into())
                }
                Ok(_) => (Effect::Deny, "the state still differs from what it was".into()),
                Err(why) => (Effect::Deny, format!("the state is not known: {why}")),
            };
        let said = format!("after the recovery of {}, {outcome}", write.action.resource);
        self.note(write, effect, &said);
        self.warden.tell(&said);
        format!("A person chose to recover, and {outcome}.")
    }
}

impl Write<'_> {
    fn is_as_before(&self, state: &Value) -> bool {
        readback::differences(&self.known["before"], state, &self.readback.ignore).is_empty()
    }
}

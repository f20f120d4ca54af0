//! What a session borrows from the host.

mod fetch;
mod host;
mod pull_request;
mod push;
mod signing;
mod unattended;

pub use pull_request::Hosted;
use toprope_testkit::{Outcome, Rig, Running, Value};

const WAIT: &[&str] = &["--ask", "wait"];
/// Makes one commit, `Add a greeting`.
const WORK: &str =
    "echo hello > greeting.txt && git add greeting.txt && git commit -qm 'Add a greeting'";

/// Answers the session's question, and fails if it asks another.
#[track_caller]
fn answer_once(rig: &Rig, mut session: Running, answer: &str) -> (Value, Outcome) {
    let question = rig.answer(&mut session, &[answer]);
    (question, finish_unasked(rig, session))
}

#[track_caller]
fn finish_unasked(rig: &Rig, mut session: Running) -> Outcome {
    toprope_testkit::wait_until("the session's end", || {
        assert_eq!(rig.list(&["pending"]), Vec::<Value>::new(), "it asked again");
        session.has_ended()
    });
    session.finish()
}

#[track_caller]
fn assert_shows(text: &Value, parts: &[&str]) {
    let text = text.as_str().unwrap();
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}

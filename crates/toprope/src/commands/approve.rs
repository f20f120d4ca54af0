//! `toprope approve`: say yes to a question.

use std::process::ExitCode;

use toprope_core::Choice;
use toprope_core::protocol::Reply;

use super::word;

#[derive(clap::Args)]
pub struct Args {
    /// The question, as `toprope pending` lists it
    id: String,
    /// For the rest of the session
    #[arg(long, group = "answer")]
    session: bool,
    /// In every session of this project
    #[arg(long, group = "answer")]
    always: bool,
    /// Another of the question's answers, such as `widen`, `steer` or `roll_back`
    #[arg(long, group = "answer", value_parser = word::<Choice>(), hide_possible_values = true)]
    choice: Option<Choice>,
    /// What goes with that answer: words for the agent, or the checkpoint to roll back to
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
}

pub fn run(Args { id, session, always, choice, message }: Args) -> anyhow::Result<ExitCode> {
    let choice = choice.or(session.then_some(Choice::Session)).or(always.then_some(Choice::Always));
    super::pending::answer(id, choice.map_or(Reply::Yes, Reply::Choose), message)
}

//! A waiting question, and the form that answers it.

use maud::{Markup, html};
use serde::Deserialize;
use toprope_core::{Choice, Question, QuestionKind};

use crate::parts::{Tone, bar, text, time};

/// What the form sends.
#[derive(Debug, Deserialize)]
pub struct Answered {
    pub choice: Choice,
    #[serde(default)]
    pub message: String,
}

pub struct Card<'a> {
    pub question: &'a Question,
    /// Whose question it is.
    pub origin: Markup,
    /// Where the answer goes, or why this reader cannot give one.
    pub answer_at: Result<String, &'a str>,
    /// The checkpoints that "roll back" can return to, as id and title.
    pub checkpoints: &'a [(String, String)],
}

impl Card<'_> {
    pub fn view(&self) -> Markup {
        let Question {
            id,
            kind,
            action,
            resource,
            rule,
            reason,
            agent_reason,
            detail,
            diff,
            asked_at,
            ..
        } = self.question;
        let tone = match kind {
            QuestionKind::Permission | QuestionKind::Drift => Tone::Warn,
            QuestionKind::Step => Tone::Info,
            _ => Tone::Bad,
        };
        html! {
            article class={ "card question " (tone.class()) } id={ "question-" (id) } data-kind=(kind.to_string()) {
                header { h3 { (kind.headline()) } span.muted { (self.origin) " · " (time(*asked_at)) } }
                @if !resource.is_empty() { div.subject { (Tone::Plain.badge(text(action))) pre { (text(resource)) } } }
                dl {
                    @if !reason.is_empty() { dt { "Why" } dd { (text(reason)) } }
                    @if !rule.is_empty() { dt { "Rule" } dd { code { (text(rule)) } } }
                    @if let Some(words) = agent_reason { dt { "The agent says" } dd { q { (text(words)) } } }
                    @match confidence(*kind, detail) {
                        Some((score, signals)) => {
                            dt { "Confidence" } dd.meter { strong { (score) "%" } (bar(f64::from(score) / 100.0, if score < 60 { Tone::Warn } else { Tone::Good })) }
                            dt { "Signals" } dd.row { @for signal in signals { span.signal { (text(signal)) } } }
                        }
                        None if detail.is_empty() => {}
                        None => { dt { "Evidence" } dd.lines { (text(detail)) } }
                    }
                }
                (crate::diff::view(diff))
                @match &self.answer_at {
                    Ok(action) => (self.form(action)),
                    Err(why) => footer.muted { (why) },
                }
            }
        }
    }

    fn form(&self, action: &str) -> Markup {
        let choices = &self.question.choices;
        let class = |place, choice| match choice {
            Choice::Deny | Choice::Reject | Choice::Stop => "danger",
            _ if place == 0 => "primary",
            _ => "",
        };
        let plain = choices.iter().enumerate().filter(|(_, choice)| **choice != Choice::RollBack);
        html! {
            footer {
                form.row method="post" action=(action) {
                    // Enter in the message must not press the first button, which approves.
                    button hidden disabled {}
                    @for (place, &choice) in plain {
                        button name="choice" value=(choice.to_string()) class={ "sentence " (class(place, choice)) } { (choice.label()) }
                    }
                    @if choices.iter().any(|choice| choice.takes_message() && *choice != Choice::RollBack) {
                        input.grow name="message" aria-label="A message for the agent" placeholder="A message for the agent" autocomplete="off";
                    }
                }
                @if choices.contains(&Choice::RollBack) && !self.checkpoints.is_empty() {
                    form.row method="post" action=(action) {
                        button name="choice" value=(Choice::RollBack.to_string()) { "Roll back to" }
                        select name="message" aria-label="Checkpoint" {
                            @for (id, title) in self.checkpoints { option value=(id) { (text(title)) } }
                        }
                    }
                }
            }
        }
    }
}

/// A step's evidence starts with its score, and ends with a hint for terminals.
fn confidence(kind: QuestionKind, detail: &str) -> Option<(u8, Vec<&str>)> {
    let mut lines = detail.lines().filter(|_| kind == QuestionKind::Step);
    let score = lines.next()?.strip_prefix("confidence: ")?.strip_suffix('%')?.parse().ok()?;
    Some((score, lines.filter(|line| !line.starts_with("to roll back")).collect()))
}

//! One question on the screen, and what keys do to it.

mod body;
mod frame;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use toprope_core::{Choice, Question, QuestionKind};

pub use body::wrap;

use self::body::Body;
use crate::keys::Key;

/// How long the keyboard must rest before a key answers, as earlier keys were meant for the agent.
const QUIET: Duration = Duration::from_millis(400);
/// The wait for a terminal that does not confirm that it has drawn the overlay.
const UNCONFIRMED: Duration = Duration::from_millis(1500);
const LONGEST_MESSAGE: usize = 4000;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Answer(Choice, Option<String>),
    /// The person wants the agent's screen back for now.
    Hide,
}

pub struct Overlay {
    question: Question,
    body: Body,
    /// The first line of the body that shows, and how many do.
    top: usize,
    page: usize,
    /// Nothing is selected at first, so that a stray Enter answers nothing.
    selected: Option<usize>,
    /// The message being typed, for the selected choice.
    message: Option<String>,
    /// When keys start to answer, if they do not yet.
    arms_at: Option<Instant>,
}

impl Overlay {
    pub fn new(question: Question, now: Instant) -> Self {
        Self {
            question,
            body: Body::default(),
            top: 0,
            page: 1,
            selected: None,
            message: None,
            arms_at: Some(now + UNCONFIRMED),
        }
    }

    pub fn id(&self) -> &str {
        &self.question.id
    }

    pub fn arms_at(&self) -> Option<Instant> {
        self.arms_at
    }

    /// The terminal has drawn the overlay, so all that was typed before has arrived.
    pub fn confirm_drawn(&mut self, now: Instant) {
        self.arms_at = self.arms_at.map(|_| now + QUIET);
    }

    /// Whether the passing of time has changed the picture.
    pub fn tick(&mut self, now: Instant) -> bool {
        self.arms_at.take_if(|at| *at <= now).is_some()
    }

    /// Whether a key is better given to the agent: an alert yields to someone who starts to type.
    pub fn yields_to(&self, key: Key) -> bool {
        let is_text = match key {
            Key::Character(character) => !character.is_ascii_digit() || self.arms_at.is_some(),
            Key::Pasted(_) => true,
            _ => false,
        };
        is_text && self.question.kind == QuestionKind::Drift && self.message.is_none()
    }

    pub fn press(&mut self, key: Key, now: Instant) -> Option<Outcome> {
        let choices = &self.question.choices;
        let position = |wanted: Choice| choices.iter().position(|choice| *choice == wanted);
        let last = choices.len().saturating_sub(1);
        match key {
            Key::Lines(lines) => self.top = self.top.saturating_add_signed(lines),
            Key::Pages(pages) => {
                self.top = self.top.saturating_add_signed(pages * self.page as isize)
            }
            _ if self.message.is_some() => return self.write(key),
            _ if self.arms_at.is_some() => self.arms_at = self.arms_at.max(Some(now + QUIET)),
            Key::Character('j') => return self.press(Key::Lines(1), now),
            Key::Character('k') => return self.press(Key::Lines(-1), now),
            Key::Character(' ') => return self.press(Key::Pages(1), now),
            Key::Next => self.selected = Some(self.selected.map_or(0, |at| (at + 1).min(last))),
            Key::Previous => self.selected = Some(self.selected.map_or(last, |at| at.max(1) - 1)),
            Key::Character('y') => self.selected = Some(0),
            Key::Character('n') => self.selected = Some(last),
            Key::Character(digit @ '1'..='9') => return self.take(digit as usize - '1' as usize),
            Key::Enter => return self.take(self.selected?),
            Key::Interrupt if position(Choice::Deny).is_some() => {
                return Some(Outcome::Answer(Choice::Deny, None));
            }
            Key::Interrupt => self.selected = position(Choice::Stop).or(Some(last)),
            Key::Escape => return Some(Outcome::Hide),
            // Someone who types other things has not seen the question.
            _ => (self.selected, self.arms_at) = (None, Some(now + QUIET)),
        }
        None
    }

    fn take(&mut self, index: usize) -> Option<Outcome> {
        let choice = *self.question.choices.get(index)?;
        self.selected = Some(index);
        self.message = choice.takes_message().then(String::new);
        self.message.is_none().then_some(Outcome::Answer(choice, None))
    }

    fn write(&mut self, key: Key) -> Option<Outcome> {
        let message = self.message.as_mut()?;
        match key {
            Key::Character(character) | Key::Pasted(character)
                if message.len() < LONGEST_MESSAGE =>
            {
                message.push(if character.is_control() { ' ' } else { character });
            }
            Key::Backspace => drop(message.pop()),
            Key::Clear => message.clear(),
            Key::Escape | Key::Interrupt => self.message = None,
            Key::Enter => {
                let message = Some(message.trim().to_owned()).filter(|text| !text.is_empty());
                return Some(Outcome::Answer(self.question.choices[self.selected?], message));
            }
            _ => {}
        }
        None
    }
}

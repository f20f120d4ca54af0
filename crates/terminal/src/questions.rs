//! The questions that wait, which of them is on the screen, and who gets the keyboard.

use std::io;
use std::time::{Duration, Instant};

use memchr::memmem;
use toprope_core::{Choice, Question, QuestionKind};

use crate::display::Display;
use crate::keys::{Input, Key, Keys, is_typing};
use crate::notify::announce;
use crate::overlay::{Outcome, Overlay};

/// How long the keyboard must have rested before an alert takes the screen.
const ALERT_QUIET: Duration = Duration::from_secs(4);
/// How long the rest of a sequence may take to follow its ESC.
const ESCAPE_WAIT: Duration = Duration::from_millis(50);
/// A terminal replies to this once it has drawn all that came before.
const STATUS_QUERY: &str = "\x1b[5n";
const STATUS_REPLY: &[u8] = b"\x1b[0n";
/// Ctrl-], plain and in the two extended keyboard protocols.
const RECALL: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];

pub type OnAnswer = Box<dyn FnOnce(Choice, Option<String>) + Send>;

struct Waiting {
    question: Question,
    on_answer: OnAnswer,
    hidden: bool,
}

#[derive(Default)]
pub struct Questions {
    waiting: Vec<Waiting>,
    overlay: Option<Overlay>,
    keys: Keys,
    last_input: Option<Instant>,
    last_typed: Option<Instant>,
    replies_due: usize,
    /// The overlay must be drawn again.
    stale: bool,
}

impl Questions {
    pub fn add(
        &mut self,
        question: Question,
        on_answer: OnAnswer,
        display: &Display,
    ) -> io::Result<()> {
        if self.waiting.iter().all(|waiting| waiting.hidden) {
            display.tty.write(announce(&question))?;
        }
        self.waiting.push(Waiting { question, on_answer, hidden: false });
        self.stale = true;
        Ok(())
    }

    pub fn withdraw(&mut self, id: &str) {
        self.waiting.retain(|waiting| waiting.question.id != id);
        self.overlay.take_if(|overlay| overlay.id() == id);
        self.stale = true;
    }

    pub fn redraw(&mut self) {
        self.stale = true;
    }

    /// Forgets what is on the screen, so that the question is asked afresh.
    pub fn put_down(&mut self) {
        self.overlay = None;
    }

    /// When [`Self::update`] has something to do, if nothing happens before.
    pub fn next_change(&self) -> Option<Instant> {
        match &self.overlay {
            Some(overlay) => overlay.arms_at().into_iter().chain(self.escape_ends()).min(),
            None if self.waiting.iter().any(|waiting| !waiting.hidden) => self.alerts_from(),
            None => None,
        }
    }

    /// Brings the screen into line with the questions and the time.
    pub fn update(&mut self, display: &mut Display) -> io::Result<()> {
        let now = Instant::now();
        if self.escape_ends().is_some_and(|end| end <= now) {
            let key = self.keys.decide();
            self.press(key, display)?;
        }
        let is_new = self.overlay.is_none();
        if is_new {
            self.overlay = self.next(now).map(|question| Overlay::new(question.clone(), now));
        }
        let Some(overlay) = &mut self.overlay else {
            self.keys = Keys::default();
            return display.uncover();
        };
        if !display.is_covered() {
            display.cover()?;
        }
        if overlay.tick(now) | std::mem::take(&mut self.stale) | is_new {
            let frame = overlay.draw(display.size(), &display.backdrop(), self.waiting.len() - 1);
            display.tty.write(frame)?;
        }
        if is_new {
            self.replies_due += 1;
            display.tty.write(STATUS_QUERY)?;
        }
        Ok(())
    }

    /// Takes what the terminal sent, and gives the part that is the agent's.
    pub fn input(&mut self, bytes: &[u8], display: &mut Display) -> io::Result<Vec<u8>> {
        let now = Instant::now();
        self.last_input = Some(now);
        if self.overlay.is_none() {
            return Ok(self.pass(bytes.to_vec(), now));
        }
        let mut for_agent = Vec::new();
        for input in self.keys.read(bytes) {
            match (input, &mut self.overlay) {
                (Input::Report(report), overlay)
                    if report == STATUS_REPLY && self.replies_due > 0 =>
                {
                    self.replies_due -= 1;
                    overlay.iter_mut().for_each(|overlay| overlay.confirm_drawn(now));
                }
                (Input::Report(report), _) => for_agent.extend(report),
                (Input::Key(key), Some(overlay)) if overlay.yields_to(key) => {
                    self.hide(display)?;
                    return Ok(self.pass(bytes.to_vec(), now));
                }
                (Input::Key(key), _) => self.press(key, display)?,
            }
        }
        Ok(for_agent)
    }

    fn pass(&mut self, mut bytes: Vec<u8>, now: Instant) -> Vec<u8> {
        if self.replies_due > 0 && remove(&mut bytes, STATUS_REPLY) {
            self.replies_due -= 1;
        }
        if !self.waiting.is_empty() && RECALL.iter().any(|key| remove(&mut bytes, key)) {
            self.waiting.iter_mut().for_each(|waiting| waiting.hidden = false);
            self.last_typed = None;
        } else if is_typing(&bytes) {
            self.last_typed = Some(now);
        }
        bytes
    }

    fn press(&mut self, key: Key, display: &mut Display) -> io::Result<()> {
        let Some(overlay) = &mut self.overlay else { return Ok(()) };
        self.stale = true;
        match overlay.press(key, Instant::now()) {
            Some(Outcome::Answer(choice, message)) => {
                let is_shown = |waiting: &mut Waiting| waiting.question.id == overlay.id();
                for answered in self.waiting.extract_if(.., is_shown) {
                    std::thread::Builder::new().spawn({
                        let message = message.clone();
                        move || (answered.on_answer)(choice, message)
                    })?;
                }
                self.overlay = None;
                Ok(())
            }
            Some(Outcome::Hide) => self.hide(display),
            None => Ok(()),
        }
    }

    fn hide(&mut self, display: &mut Display) -> io::Result<()> {
        self.overlay = None;
        self.waiting.iter_mut().for_each(|waiting| waiting.hidden = true);
        display.uncover()?;
        display.notice("a question waits; press Ctrl-] to see it", false)
    }

    /// Questions that hold the work up come before alerts.
    fn next(&self, now: Instant) -> Option<&Question> {
        let resting = self.alerts_from().is_none_or(|from| from <= now);
        let shown = self.waiting.iter().filter(|waiting| !waiting.hidden);
        shown
            .map(|waiting| &waiting.question)
            .min_by_key(|question| question.kind == QuestionKind::Drift)
            .filter(|question| question.kind != QuestionKind::Drift || resting)
    }

    fn alerts_from(&self) -> Option<Instant> {
        self.last_typed.map(|typed| typed + ALERT_QUIET)
    }

    fn escape_ends(&self) -> Option<Instant> {
        self.last_input.filter(|_| self.keys.is_undecided()).map(|last| last + ESCAPE_WAIT)
    }
}

fn remove(bytes: &mut Vec<u8>, part: &[u8]) -> bool {
    memmem::find(bytes, part).map(|at| drop(bytes.drain(at..at + part.len()))).is_some()
}

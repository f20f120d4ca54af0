//! Charging model requests, and holding them to the session's and the day's ceilings.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use toprope_core::{Choice, Effect, Event, EventKind, Question, QuestionKind, Referee, Refusal};
use toprope_ledger::{Ceiling, Ceilings, Cost, OverBudget, Tokens};
use toprope_policy::file::OnLimit;
use toprope_proxy::prices::{Price, Prices};
use toprope_proxy::{Budget, ModelCall, Reservation, Usage};
use toprope_team::{Granted, Shared};

use crate::{Error, Session};

/// Other processes settle their requests without telling this one.
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Spending {
    prices: OnceLock<Prices>,
    /// Requests pass the ceilings one at a time, so that one of them asks for all.
    turn: Mutex<()>,
    /// What this run has warned of.
    warnings: Mutex<Vec<String>>,
}

struct Charge {
    session: Arc<Session>,
    reservation: toprope_ledger::Reservation,
    shared: Option<Granted>,
    call: ModelCall,
    price: Option<Price>,
}

impl Budget for Session {
    fn reserve(&self, call: ModelCall) -> Result<Box<dyn Reservation>, Refusal> {
        if call.offers_tools {
            self.require_handshake()?;
        }
        let refusal = |error: Error| Refusal { rule: "budget".into(), why: error.to_string() };
        let price = self.price_of(&call.model).map_err(refusal)?;
        let usd = price.as_ref().unwrap_or(&Price::ASSUMED).usd(&call.estimate);
        let (reservation, shared) = self.reserve_spend(usd).map_err(refusal)?;
        Ok(Box::new(Charge { session: self.handle(), reservation, shared, call, price }))
    }
}

impl Reservation for Charge {
    fn settle(self: Box<Self>, used: Usage) {
        let Self { session, reservation, shared, call, price } = *self;
        let advice =
            Usage { input: used.advice_input, output: used.advice_output, ..Usage::default() };
        let advisor = call.advisor.and_then(|model| session.price_of(&model).ok()?);
        let advice_usd = advisor.unwrap_or(Price::ASSUMED).usd(&advice);
        let usage = toprope_ledger::Usage {
            model: call.model,
            tokens: Tokens {
                input: used.input + advice.input,
                output: used.output + advice.output,
                cache_read: used.cache_read,
                cache_write: used.cache_write + used.cache_write_1h,
                reasoning: 0,
            },
            assumed_usd: if price.is_none() { Price::ASSUMED.usd(&used) + advice_usd } else { 0.0 },
            cost_usd: price.map(|price| price.usd(&used) + advice_usd),
            subscription: call.subscription,
        };
        let served = (used != Usage::default()).then_some(&usage);
        let shared = session.settle_shared(shared, served.map_or(0.0, |it| it.counted_usd()));
        if let Err(error) =
            session.ledger.settle(reservation, served).map_err(Error::from).and(shared)
        {
            session.fail(&error);
        }
    }
}

impl Session {
    pub fn cost(&self) -> Result<Cost, Error> {
        Ok(self.ledger.cost(&self.opened.id)?)
    }

    fn price_of(&self, model: &str) -> Result<Option<Price>, Error> {
        let loaded = &self.network.spending.prices;
        let prices = match loaded.get() {
            Some(prices) => prices,
            None => Prices::load(&self.dirs).map(|prices| loaded.get_or_init(|| prices))?,
        };
        let price = prices.find(model).map(|entry| entry.price.clone());
        if price.is_none() && self.ceilings()? != Ceilings::default() {
            let Price { input, output, .. } = Price::ASSUMED;
            let text = format!(
                "`{model}` has no price, so the budget counts ${} and ${} for a million tokens in \
                 and out\nhelp: run `toprope prices --refresh`, or give it a price in prices.toml",
                input.0, output.0
            );
            self.warn_once(model, text);
        }
        Ok(price)
    }

    fn ceilings(&self) -> Result<Ceilings, Error> {
        let budget = self.policy().budget();
        Ok(Ceilings { session_usd: budget.session_usd, day_usd: budget.day_usd })
    }

    fn reserve_spend(
        &self,
        usd: f64,
    ) -> Result<(toprope_ledger::Reservation, Option<Granted>), Error> {
        let _turn = self.network.spending.turn.lock();
        let mut warned = false;
        while !self.is_ending() {
            let ceilings = if warned { Ceilings::default() } else { self.ceilings()? };
            let (over, is_offline) = match self.ledger.reserve(&self.opened, usd, ceilings)? {
                Ok(reservation) => {
                    let refused = match self.reserve_shared(usd, warned)? {
                        None => return Ok((reservation, None)),
                        Some(Shared::Granted(shared)) => return Ok((reservation, Some(shared))),
                        Some(Shared::Over(over)) => (over, false),
                        Some(Shared::OverShare(over)) => (over, true),
                    };
                    self.ledger.settle(reservation, None).map(|()| refused)?
                }
                Err(over) => (over, false),
            };
            let is_spent = over.spent_usd >= over.limit_usd;
            if self.policy().budget().on_limit == Some(OnLimit::Warn) {
                warned = true;
                if is_spent {
                    self.warn_once(key(over.ceiling), describe(&over));
                }
            } else if is_spent {
                self.pause_for(&over, is_offline)?;
            } else {
                thread::sleep(RETRY_INTERVAL);
            }
        }
        Err(Error::Refused("the session is ending".into()))
    }

    /// Returns once a person lets the session try again.
    fn pause_for(&self, over: &OverBudget, is_offline: bool) -> Result<(), Error> {
        let (reason, rule, name) = (describe(over), key(over.ceiling), self.name());
        self.record(Event::new(EventKind::Budget, &reason).ruled(Effect::Deny, rule));
        let above = self.policy().budget_above_session().filter(|(usd, _)| *usd <= over.limit_usd);
        let (own, help) = match (over.ceiling, above) {
            _ if is_offline => {
                (false, "that is this machine's share while the team server is unreachable".into())
            }
            (Ceiling::Day, _) => (false, "it can go on after midnight, UTC".into()),
            (_, Some((_, layer))) => {
                (false, format!("`--budget` cannot raise the {layer} policy's ceiling"))
            }
            (_, None) => (true, format!("raise it with `toprope resume {name} --budget USD`")),
        };
        let mut choices = vec![Choice::Raise, Choice::GoOn, Choice::Stop];
        choices.retain(|choice| *choice != Choice::Raise || own && over.limit_usd > 0.0);
        let answer = self.pause_and_ask(Question {
            rule: rule.into(),
            reason: format!("{reason}; {help}"),
            detail: "Going on checks the budget again.".into(),
            ..Question::new(QuestionKind::Budget, "budget", dollars(over.limit_usd), &choices)
        });
        match answer.ok_or(Error::Refused(reason))?.choice {
            Choice::Raise => self.set_limits(Some(2.0 * over.spent_usd), None),
            _ => Ok(()),
        }
    }

    fn warn_once(&self, subject: &str, text: String) {
        const MOST_WARNINGS: usize = 20;
        let mut warnings = self.network.spending.warnings.lock();
        if warnings.len() < MOST_WARNINGS && !warnings.iter().any(|known| known == subject) {
            warnings.push(subject.into());
            self.record(Event::new(EventKind::Budget, &text));
            self.tell_user(&text);
        }
    }
}

fn key(ceiling: Ceiling) -> &'static str {
    match ceiling {
        Ceiling::Session => "budget.session_usd",
        Ceiling::Day => "budget.day_usd",
    }
}

fn describe(over: &OverBudget) -> String {
    let (spent, limit) = (dollars(over.spent_usd), dollars(over.limit_usd));
    match over.ceiling {
        Ceiling::Session => format!("the session has spent {spent} of its budget of {limit}"),
        Ceiling::Day => format!("the project has spent {spent} of today's budget of {limit}"),
    }
}

/// With more digits where cents would show nothing.
fn dollars(usd: f64) -> String {
    let digits = if usd > 0.0 && usd < 0.01 { 4 } else { 2 };
    format!("${usd:.digits$}")
}

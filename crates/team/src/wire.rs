//! What machines and the team server say to each other, as JSON under [`API`].

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use toprope_core::{Answer, Question};
use toprope_policy::baseline::Signed;

pub const API: &str = "/api/v1";
/// The largest request that the server reads.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// The most events, or charges, in one request.
pub const MAX_BATCH: usize = 1000;

/// `POST join`
#[derive(Debug, Serialize, Deserialize)]
pub struct Join {
    pub invitation: String,
    /// What the server's pages call the machine.
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub machine: String,
    pub token: String,
    pub owner: String,
    pub team: String,
    pub baseline: Signed,
}

/// What one model request costs. `POST charges` takes a list; a repeat replaces the amount.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub id: String,
    pub project: String,
    pub day: Date,
    pub usd: f64,
}

/// `POST reserve`: sets a charge aside, unless the day's ceiling is reached.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reserve {
    pub charge: Charge,
    pub limit_usd: f64,
}

/// A project's day on all machines, without the charge that was asked for.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Standing {
    pub granted: bool,
    /// By the server's clock.
    pub day: Date,
    pub spent_usd: f64,
    pub reserved_usd: f64,
}

/// `POST questions`: all of a session's questions that wait for another approver.
#[derive(Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub session_id: String,
    pub project: String,
    /// Those that the server has not been given yet.
    pub new: Vec<Question>,
    /// The ids of all of them.
    pub open: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answered {
    pub id: String,
    pub answer: Answer,
}

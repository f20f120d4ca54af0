//! A model that says what it is told to, so that a real agent performs a list of steps at no cost.
//!
//! [`Model`] serves the Anthropic Messages, OpenAI Responses, Chat Completions and Gemini APIs.
//! [`Agent`] says how to point each supported CLI at it.

mod agent;
mod api;
mod model;
mod script;
mod server;
mod step;
mod toolbox;

pub use agent::{Agent, Setup};
pub use api::Api;
pub use model::{Model, Seen};
pub use script::StepReport;
pub use server::Server;
pub use step::{Step, Usage};

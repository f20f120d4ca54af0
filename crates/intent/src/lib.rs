//! Plans, and how well a change fits what was asked for. Everything here is pure.

mod confidence;
mod drift;
mod plan;
mod relevance;
mod terms;

pub use confidence::{Confidence, StepFacts, TestResult};
pub use drift::{Drift, DriftKind, Work, drifts};
pub use plan::{MAX_STEPS, PlanError, parse_plan};
pub use relevance::Vocabulary;

//! The proxy in real sessions: rules, clients, credentials, budgets and ports.

mod github;
mod prices;

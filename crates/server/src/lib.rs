//! The team server.

//! The web console and the team server.

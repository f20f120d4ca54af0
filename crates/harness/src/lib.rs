//! What toprope knows about each agent CLI.

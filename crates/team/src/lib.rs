//! A machine's side of the team server, and of audit collectors and webhooks.

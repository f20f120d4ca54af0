//! The relayed terminal and its overlay.

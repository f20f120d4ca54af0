//! The policy file, its layers and profiles, and the decision.

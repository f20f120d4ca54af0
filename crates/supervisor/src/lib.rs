//! One session's life: questions, grants, pauses and steps.

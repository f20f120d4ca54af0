//! The private tree, checkpoints, the watcher and landing.

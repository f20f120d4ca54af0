//! What a bash line or an argv runs, touches and causes.
//!
//! Nothing here reads a file or starts a process: the result follows from the text alone.

mod analysis;
mod catalog;
mod pattern;
mod walk;
mod word;

pub use analysis::{Access, Analysis, Command, Consequence, Context, Fault, Impact, PathUse};
pub use catalog::{Catalog, Entry};
pub use pattern::{Match, Pattern};
pub use walk::{analyze_argv, analyze_line};
pub use word::Word;

//! What a bash line or an argv runs, touches and causes.
//!
//! Nothing here reads a file or starts a process: the result follows from the text alone.
//! `bash` parses, `walk` follows the structure and the variables, `programs` judges each command that
//! it reaches, and `catalog` holds what is known of programs.

mod analysis;
mod bash;
mod catalog;
mod pattern;
mod programs;
mod walk;
mod wildcard;
mod word;

pub use analysis::{Access, Analysis, Command, Consequence, Context, Fault, Impact, PathUse};
pub use catalog::{Catalog, Entry, usual_name};
pub use pattern::{Match, Pattern};
pub use walk::{analyze_argv, analyze_line};
pub use word::Word;

//! Looks at a machine, a project and its history, and says what to change. Nothing here changes anything.

pub mod doctor;
mod stack;
mod starter;
pub mod suggest;
mod survey;

pub use stack::Stack;
pub use survey::{INSTRUCTION_FILES, Service, Survey};

/// The first few of `names`, and how many more there are.
fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 8;
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

/// A file of the project, or nothing if it is missing or is no text.
fn text_of(path: &std::path::Path) -> String {
    path.is_file().then(|| toprope_core::files::read_text(path).ok()).flatten().unwrap_or_default()
}

//! What the console's and the team server's pages share.
//!
//! `maud` escapes every value. Text that an agent wrote also goes through [`parts::text`], which
//! spells out the characters that hide or reorder their neighbours.

pub mod audit;
pub mod diff;
mod guard;
mod layout;
pub mod parts;
pub mod question;
mod reply;

pub use guard::Guard;
pub use layout::{Frame, Icon, Link, assets, is_refresh};
pub use reply::{Done, Problem};

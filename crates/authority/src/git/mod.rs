//! Git with the user's authority. It runs in a bare repository of toprope's own, with only those
//! of the user's settings that reach a remote or sign.

mod checkout;
mod evidence;
mod inside;
mod lfs;
mod mirror;
mod push;
mod settings;
mod sign;
mod url;

pub use checkout::file_at;
pub use inside::{CONFIG_FILE, InsideConfig};
pub(crate) use lfs::POINTER_START;
pub use mirror::Mirror;
pub use push::{Change, Push, Update};
pub use settings::{Remote, Settings};
pub use sign::sign;
pub use url::{local_path, names_repository};

use crate::{Error, Result};

fn is_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A full ref name that can stand in a refspec and mean only itself.
fn is_ref(name: &str) -> bool {
    name.starts_with("refs/")
        && !name
            .contains(|character: char| character.is_control() || " ~^:?*[\\".contains(character))
}

fn checked(name: &str, fits: impl Fn(&str) -> bool) -> Result<&str> {
    if fits(name) { Ok(name) } else { Err(Error::BadName(name.into())) }
}

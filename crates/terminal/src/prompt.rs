//! A menu that takes one key.

use std::io;

use rustix::termios::OptionalActions;
use toprope_core::text::printable;

use crate::tty::Tty;

/// Waits for one of the `options`' keys. Enter, Esc, Ctrl-C and Ctrl-D choose nothing.
///
/// What was typed ahead does not count, nor does what comes in a burst, as pastes and replies do.
pub fn choose(prompt: &str, options: &[(char, &str)]) -> io::Result<Option<char>> {
    let tty = Tty::find()?;
    tty.make_raw(OptionalActions::Flush)?;
    let menu: String =
        options.iter().map(|(key, label)| format!(" \x1b[1;36m[{key}]\x1b[m {label} ")).collect();
    tty.write(format!("\x1b[1m{}\x1b[m {menu} ", printable(prompt)))?;
    let mut buffer = [0; 4096];
    let chosen = loop {
        match *tty.read(&mut buffer)? {
            [b'\r' | b'\n' | 0x1b | 0x03 | 0x04] => break None,
            [key] | [key, b'\r' | b'\n'] => {
                let key = char::from(key.to_ascii_lowercase());
                if options.iter().any(|(offered, _)| *offered == key) {
                    break Some(key);
                }
            }
            _ => {}
        }
    };
    tty.write(format!("{}\r\n", chosen.unwrap_or(' ')))?;
    Ok(chosen)
}

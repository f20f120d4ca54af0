//! Drawing attention to a question.

use std::path::Path;
use std::process::{Command, Stdio};

use toprope_core::Question;
use toprope_core::text::printable;

/// By its full path, as `PATH` may lead through folders that an agent can write.
const NOTIFY_SEND: &str = "/usr/bin/notify-send";

/// Starts a desktop notification, and gives what to write to the terminal for the same end.
/// None of the agent's words go into it.
pub fn announce(question: &Question) -> String {
    let body = format!("Session {}: {}", printable(&question.session), question.kind.headline());
    if std::env::var_os("DBUS_SESSION_BUS_ADDRESS").is_none() || !Path::new(NOTIFY_SEND).exists() {
        // The terminal may be on another machine. Each kind knows at most one or two of these.
        return format!("\x07\x1b]777;notify;toprope;{body}\x07\x1b]9;{body}\x07");
    }
    let mut command = Command::new(NOTIFY_SEND);
    command.args(["--app-name=toprope", "--", "toprope", &body]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let _ = std::thread::Builder::new().spawn(move || command.status());
    "\x07".into()
}

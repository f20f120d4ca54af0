//! Showing a patch on a terminal: in colour, paged, and with the agent's control characters spelled out.

use std::env;
use std::io::{self, Write};
use std::process::Stdio;

use toprope_core::text::printable_lines;

pub fn show_patch(patch: &[u8]) -> io::Result<()> {
    let text = coloured(
        &String::from_utf8_lossy(patch),
        env::var_os("NO_COLOR").is_none_or(|set| set.is_empty()),
    );
    let pager = env::var("PAGER").ok().filter(|pager| !pager.is_empty());
    let mut command = toprope_core::programs::command("sh");
    command
        .args([
            "-c",
            pager.as_deref().unwrap_or("command -v less >/dev/null && exec less || exec cat"),
        ])
        .stdin(Stdio::piped());
    // Leave at once if it fits the screen, pass colours, and keep the screen afterwards.
    let mut child =
        command.env("LESS", env::var_os("LESS").unwrap_or_else(|| "FRX".into())).spawn()?;
    // The reader may quit before the end.
    let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    child.wait().map(drop)
}

fn coloured(patch: &str, has_colour: bool) -> String {
    let mut is_in_hunk = false;
    let paint = |line: &str| {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let colour = match line.as_bytes().first() {
            _ if !is_in_hunk => "1",
            Some(b'@') => "36",
            Some(b'+') => "32",
            Some(b'-') => "31",
            _ => "0",
        };
        let line = printable_lines(line);
        if has_colour { format!("\x1b[{colour}m{line}\x1b[m\n") } else { line + "\n" }
    };
    patch.lines().map(paint).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_files_own_escapes_are_spelled_out() {
        let shown = super::coloured("--- a/x\n@@ -1 +1 @@\n--- old\n+\x1b[2J\n", true);
        assert_eq!(
            shown,
            "\x1b[1m--- a/x\x1b[m\n\x1b[36m@@ -1 +1 @@\x1b[m\n\x1b[31m--- old\x1b[m\n\x1b[32m+\\u{1b}[2J\x1b[m\n"
        );
    }
}

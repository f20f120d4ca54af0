//! A terminal to type into and look at.

use std::process::Command;

use tempfile::TempDir;

use crate::wait::poll;
use crate::{Rig, Run};

/// A private tmux server with one pane. It ends on drop.
pub struct Tmux<'rig> {
    rig: &'rig Rig,
    folder: TempDir,
}

impl Rig {
    /// Starts `argv` in a pane of 120 by 40, which stays when it ends. `toprope` is on `PATH`.
    #[track_caller]
    pub fn tmux(&self, argv: &[&str]) -> Tmux<'_> {
        let tmux =
            Tmux { rig: self, folder: TempDir::with_prefix_in("tmux", self.root()).unwrap() };
        let options = ["set", "-g", "remain-on-exit", "on", ";", "set", "-g", "status", "off", ";"];
        // Through `env`, tmux never hands a lone word to a shell.
        let session = ["new-session", "-d", "-x", "120", "-y", "40", "env"];
        tmux.control(&[&options[..], &session, argv].concat());
        tmux
    }
}

impl Tmux<'_> {
    /// Runs a tmux command, such as `resize-window -x 80`, and gives its output.
    #[track_caller]
    pub fn control(&self, args: &[&str]) -> String {
        self.client().args(args).run().succeeds().stdout.clone()
    }

    #[track_caller]
    pub fn type_text(&self, text: &str) {
        self.control(&["send-keys", "-l", "--", text]);
    }

    /// Presses a key by tmux's name for it, such as `Enter` or `C-c`.
    #[track_caller]
    pub fn press(&self, key: &str) {
        self.control(&["send-keys", key]);
    }

    #[track_caller]
    pub fn screen(&self) -> String {
        self.control(&["capture-pane", "-p"])
    }

    /// Gives the first screen that shows `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let last = poll(|| {
            let ended = self.exit_code().is_some();
            Some(self.screen()).filter(|screen| ended || holds(screen))
        });
        let screen = last.unwrap_or_else(|| self.screen());
        assert!(holds(&screen), "waited in vain for {what:?}:\n{screen}");
        screen
    }

    #[track_caller]
    pub fn wait_for_exit(&self) -> i32 {
        let Some(code) = poll(|| self.exit_code()) else {
            panic!("it still runs:\n{}", self.screen())
        };
        code
    }

    fn exit_code(&self) -> Option<i32> {
        self.control(&["display-message", "-p", "#{pane_dead_status}"]).trim().parse().ok()
    }

    fn client(&self) -> Command {
        let mut command = self.rig.command("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.folder.path().join("socket"));
        command
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.client().arg("kill-server").output();
    }
}

//! The settings that make git inside a sandbox use the shims.

use std::path::Path;

use toprope_core::Mount;

use crate::shim;

/// Included by the user's settings inside.
pub const CONFIG_FILE: &str = "/run/toprope/git/config";
const REMOTES_FILE: &str = "/run/toprope/git/remotes";
const SIGNERS_FILE: &str = "/run/toprope/git/allowed_signers";

pub struct InsideConfig<'a> {
    /// The git directory of the project, as seen inside.
    pub git_dir: &'a Path,
    pub remotes: Vec<&'a str>,
    /// Whether the branch is new, so that a plain `git push` has no upstream to go by.
    pub new_branch: bool,
    pub signs: bool,
    /// The public keys that ssh signatures are checked against.
    pub allowed_signers: Option<Vec<u8>>,
}

impl InsideConfig<'_> {
    pub fn shims(&self) -> Vec<&'static str> {
        let remote = [shim::REMOTE_HELPER, shim::UPLOAD_PACK, shim::LFS_AGENT]
            .into_iter()
            .filter(|_| !self.remotes.is_empty());
        remote
            .chain(shim::SIGNERS.iter().map(|signer| signer.shim).filter(|_| self.signs))
            .collect()
    }

    pub fn files(self) -> Vec<Mount> {
        // Other repositories inside, such as those of a test suite, have an `origin` of their own.
        let folder = self.git_dir.to_string_lossy();
        let pattern: String = folder
            .chars()
            .flat_map(|character| {
                "*?[\\".contains(character).then_some('\\').into_iter().chain([character])
            })
            .collect();
        let conditions = [format!("gitdir:{pattern}"), format!("gitdir:{pattern}/worktrees/*")];
        let mut config: String = conditions
            .iter()
            .map(|condition| format!("[includeIf {}]\npath = {REMOTES_FILE}\n", quoted(condition)))
            .collect();
        for signer in shim::SIGNERS.iter().filter(|_| self.signs) {
            config +=
                &format!("[gpg \"{}\"]\nprogram = {}\n", signer.format, shim::path(signer.shim));
        }
        if self.allowed_signers.is_some() {
            config += &format!("[gpg \"ssh\"]\nallowedSignersFile = {SIGNERS_FILE}\n");
        }
        // `vcs` picks the helper and leaves the URL as it is, for `git remote -v` and gh.
        let mut remotes: String = self
            .remotes
            .iter()
            .map(|name| format!("[remote {}]\nvcs = toprope\n", quoted(name)))
            .collect();
        if !self.remotes.is_empty() {
            remotes += &format!(
                "[lfs]\nstandaloneTransferAgent = toprope\nlocksVerify = false\nsshTransfer = never\n\
                 [lfs \"customtransfer.toprope\"]\npath = {}\nconcurrent = false\n",
                shim::path(shim::LFS_AGENT)
            );
        }
        if self.new_branch {
            remotes += "[push]\nautoSetupRemote = true\n";
        }
        let signers = self.allowed_signers.map(|keys| Mount::file(SIGNERS_FILE, keys));
        [Mount::file(CONFIG_FILE, config), Mount::file(REMOTES_FILE, remotes)]
            .into_iter()
            .chain(signers)
            .collect()
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', ""))
}

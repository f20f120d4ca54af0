//! The large files that commits only point to.

use std::path::Path;
use std::process::Command;

use super::mirror::TO_TRANSFER;
use super::{Mirror, Push, Remote};
use crate::Result;

pub(crate) const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\n";

impl Mirror {
    /// Reads a pointer, and writes the file that the remote has for it.
    pub fn download_large_file(&self, remote: &Remote) -> Result<Command> {
        let mut command = self.command("git", Some(remote))?;
        command.args(["lfs", "smudge"]);
        Ok(command)
    }
}

impl Push<'_> {
    /// Uploads the files that the outgoing commits point to. `stage` puts the session's into a git directory.
    pub fn upload_large_files<E: From<crate::Error>>(
        &self,
        stage: impl FnOnce(&Path) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut ids = self.pointed_to()?;
        if ids.is_empty() {
            return Ok(());
        }
        let folder = self.mirror.folder();
        stage(folder)?;
        // One that the session never had came from a remote, or is a pointer in name only.
        ids.retain(|id| {
            folder.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id).is_file()
        });
        for ids in ids.chunks(1000) {
            let arguments = ["lfs", "push", "--object-id", "origin"]
                .into_iter()
                .chain(ids.iter().map(String::as_str));
            self.mirror.run(Some(self.remote), &arguments.collect::<Vec<_>>(), "", TO_TRANSFER)?;
        }
        Ok(())
    }

    fn pointed_to(&self) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for range in self.updates.iter().filter_map(|update| self.range(update)) {
            let walk = [
                "rev-list",
                "--stdin",
                "--objects",
                "--no-object-names",
                "--filter=blob:limit=1024",
                "--filter=object:type=blob",
            ];
            let small =
                self.mirror.query(&["cat-file", "--batch"], &self.mirror.query(&walk, &range)?)?;
            let pointers = small
                .split(POINTER_START)
                .skip(1)
                .filter_map(|rest| rest.split_once("oid sha256:")?.1.get(..64));
            ids.extend(
                pointers
                    .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
                    .map(String::from),
            );
        }
        Ok(ids)
    }
}

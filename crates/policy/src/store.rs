//! What a user has decided about one project. It is kept in their state folder, never in the repository.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use toprope_core::files::{load_json, optional, write_durably};
use toprope_core::{Action, Dirs};

use crate::Error;

const TRUSTED: &str = "trusted.toml";
const GRANTS: &str = "grants.json";

#[derive(Debug, Clone)]
pub struct ProjectStore {
    dirs: Dirs,
    folder: PathBuf,
}

impl ProjectStore {
    pub fn new(dirs: &Dirs, project: &Path) -> Self {
        let key = blake3::hash(project.as_os_str().as_bytes()).to_hex();
        Self { dirs: dirs.clone(), folder: dirs.state.join("trust").join(&key[..32]) }
    }

    /// The project's policy as it was when the user last trusted it.
    pub fn trusted_text(&self) -> Result<Option<String>, Error> {
        let path = self.folder.join(TRUSTED);
        optional(fs::read_to_string(&path)).map_err(|cause| Error::Read { path, cause })
    }

    /// Whether this is that text, whichever line endings git gave it.
    pub fn trusts(&self, text: &str) -> Result<bool, Error> {
        Ok(self.trusted_text()?.is_some_and(|trusted| trusted.lines().eq(text.lines())))
    }

    pub fn trust(&self, text: &str) -> Result<(), Error> {
        self.change(TRUSTED, |path| write_durably(path, text.as_bytes()))
    }

    /// Withdraws the trust and every lasting grant.
    pub fn revoke(&self) -> Result<(), Error> {
        let removed = optional(fs::remove_dir_all(&self.folder));
        removed.map(drop).map_err(|cause| Error::Save { path: self.folder.clone(), cause })
    }

    /// What was answered with "always".
    pub fn grants(&self) -> Result<Vec<Action>, Error> {
        let path = self.folder.join(GRANTS);
        load_json(&path).map(Option::unwrap_or_default).map_err(|cause| Error::Read { path, cause })
    }

    /// Keeps a decision's `asked` for good.
    pub fn grant(&self, asked: &[Action]) -> Result<(), Error> {
        self.change(GRANTS, |path| {
            let mut grants: Vec<Action> = load_json(path)?.unwrap_or_default();
            for action in asked {
                if !grants.contains(action) {
                    grants.push(action.clone());
                }
            }
            write_durably(path, &serde_json::to_vec_pretty(&grants)?)
        })
    }

    fn change(&self, name: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Error> {
        let path = self.folder.join(name);
        let locked = || {
            self.dirs.create_state()?;
            fs::create_dir_all(&self.folder)?;
            // Sessions of one project may be answered at the same moment.
            let lock = File::open(&self.folder)?;
            lock.lock()?;
            write(&path)
        };
        locked().map_err(|cause| Error::Save { path, cause })
    }
}

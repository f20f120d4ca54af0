//! Where toprope keeps its files.

use std::env;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("cannot tell where your home folder is\nhelp: set HOME to an absolute path")]
pub struct NoHome;

#[derive(Debug, Clone)]
pub struct Dirs {
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME/toprope`
    pub config: PathBuf,
    /// `$XDG_STATE_HOME/toprope`
    pub state: PathBuf,
    /// `/etc/toprope`
    pub system: PathBuf,
}

impl Dirs {
    pub fn from_env() -> Result<Self, NoHome> {
        let home = env::home_dir().filter(|home| home.is_absolute()).ok_or(NoHome)?;
        // Projects are known by their real paths, and a rule about `~/` must match those.
        let home = home.canonicalize().unwrap_or(home);
        let xdg = |variable, default| {
            let set = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            set.unwrap_or_else(|| home.join(default)).join("toprope")
        };
        Ok(Self {
            config: xdg("XDG_CONFIG_HOME", ".config"),
            state: xdg("XDG_STATE_HOME", ".local/state"),
            system: "/etc/toprope".into(),
            home,
        })
    }

    /// Makes the state folder, for its owner only.
    pub fn create_state(&self) -> io::Result<()> {
        create_private(&self.state)
    }

    /// Keeps every sandbox away from a console's port until the file is dropped.
    pub fn claim_console_port(&self, port: u16) -> io::Result<File> {
        self.create_state()?;
        let file = File::create(self.console_claim(port))?;
        file.lock()?;
        Ok(file)
    }

    pub fn is_console_port(&self, port: u16) -> bool {
        is_locked(&self.console_claim(port))
    }

    fn console_claim(&self, port: u16) -> PathBuf {
        self.state.join(format!("console-{port}.lock"))
    }

    pub fn session(&self, id: &str) -> SessionDir {
        SessionDir(self.state.join("sessions").join(id))
    }
}

/// One session's folder. Each part of toprope keeps its own files in it.
#[derive(Debug, Clone)]
pub struct SessionDir(PathBuf);

impl SessionDir {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    pub fn create(&self) -> io::Result<()> {
        create_private(&self.0)
    }

    /// Becomes the session's one supervisor until the file is dropped, or gives `None` if it has one.
    pub fn try_lock(&self) -> io::Result<Option<File>> {
        let file = File::create(self.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether a supervisor is alive. The kernel drops its lock however it dies.
    pub fn is_supervised(&self) -> bool {
        is_locked(&self.join("lock"))
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

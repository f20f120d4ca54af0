//! A command's standard streams. Each is a file of the host, which `/proc/self/fd` leads to past every mount.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{Access, OFlags, SeekFrom, fcntl_getfl};

use super::attach::path_of;
use super::root::Root;

/// A stream as the command gets it.
pub struct Stream {
    pub inside: OwnedFd,
    /// The caller's own, if the command has a stand-in.
    original: Option<OwnedFd>,
}

impl Stream {
    /// Landlock does not keep a file from `chmod` or, before version 3, from being emptied. A read-only mount does.
    pub fn new(given: OwnedFd, root: &Root) -> io::Result<Self> {
        let path = path_of(&given);
        let file = fs::metadata(&path)?;
        if file.is_dir() {
            return Err(io::Error::other("a standard stream is a folder"));
        }
        let is_own = file.uid() == rustix::process::geteuid().as_raw();
        let is_input = !fcntl_getfl(&given)?.intersects(OFlags::WRONLY | OFlags::RDWR);
        let can_change = || is_own || rustix::fs::access(&path, Access::WRITE_OK).is_ok();
        let stand_in = if is_own && file.rdev() == fs::metadata("/dev/null")?.rdev() {
            File::options().read(true).write(true).open("/dev/null")?
        } else if is_input && file.is_file() && file.nlink() > 0 && can_change() {
            let mount = root.copy_from_host(&fs::read_link(&path)?, false)?;
            let mut opened = File::open(path_of(&mount))?;
            if opened.metadata()?.ino() != file.ino() {
                return Err(io::Error::other("the file on its input has been replaced"));
            }
            opened.seek(io::SeekFrom::Start(rustix::fs::tell(&given)?))?;
            opened
        } else {
            return Ok(Self { inside: given, original: None });
        };
        Ok(Self { inside: stand_in.into(), original: Some(given) })
    }

    pub fn is_stand_in(&self) -> bool {
        self.original.is_some()
    }

    /// Lets the caller read on from where the command stopped.
    pub fn hand_back(self) {
        if let Some((original, position)) = self.original.zip(rustix::fs::tell(self.inside).ok()) {
            let _ = rustix::fs::seek(original, SeekFrom::Start(position));
        }
    }
}

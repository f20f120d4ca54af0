//! File operations below a folder that an agent can write. None follows a symbolic link or waits on a pipe.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, ResolveFlags, Stat};
use rustix::io::Errno;

use crate::owner::hand_over;

/// The largest file of git's own, such as an index or a list of refs, that is read into memory.
const MAX_READ_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub(crate) struct Folder(OwnedFd);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Folder {
    /// Opens a folder whose own path is trusted.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// Opens a folder whose own path is trusted, making it first if need be.
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Self::open(path)
    }

    fn open_below(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<OwnedFd> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        let mode = Mode::from_raw_mode(mode);
        Ok(rustix::fs::openat2(self, path, flags | OFlags::CLOEXEC, mode, resolve)?)
    }

    pub fn folder(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        self.open_below(path.as_ref(), OFlags::DIRECTORY, 0).map(Self)
    }

    /// Opens a folder, making whatever is missing on the way to it.
    pub fn make_folders(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        if let Some(folder) = present(self.folder(&path))? {
            return Ok(folder);
        }
        path.as_ref().iter().try_fold(self.folder("")?, |parent, name| {
            match rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
                Ok(()) => {
                    hand_over(&parent, name.as_ref(), None).and_then(|()| parent.folder(name))
                }
                Err(Errno::EXIST) => parent.folder(name),
                Err(error) => Err(error.into()),
            }
        })
    }

    /// Opens a regular file for reading.
    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<(File, Stat)> {
        let file = self.open_below(path.as_ref(), OFlags::NONBLOCK | OFlags::NOCTTY, 0)?;
        let stat = rustix::fs::fstat(&file)?;
        match file_type(&stat) {
            FileType::RegularFile => Ok((file.into(), stat)),
            _ => Err(Errno::NOENT.into()),
        }
    }

    /// A regular file's bytes, or `None` if the path holds anything else.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<Option<Vec<u8>>> {
        let Some((file, stat)) = present(self.file(path))? else { return Ok(None) };
        if size(&stat) > MAX_READ_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(size(&stat) as usize);
        file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    pub fn create_file(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        let file = self.open_below(path.as_ref(), flags, mode)?;
        hand_over(self, path.as_ref(), None).map(|()| file.into())
    }

    /// Replaces a file in one step.
    pub fn write(&self, path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        let (parent, name) = split(path.as_ref());
        let parent = self.make_folders(parent)?;
        let staged = format!("tmp_{}", toprope_core::random_hex::<8>());
        let written = parent
            .create_file(&staged, 0o666)?
            .write_all(bytes)
            .and_then(|()| Ok(rustix::fs::renameat(&parent, &staged, &parent, name)?));
        written.inspect_err(|_| drop(parent.remove(&staged)))
    }

    /// Removes anything but a folder. It need not exist.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = split(path.as_ref());
        let unlink = |parent| Ok(rustix::fs::unlinkat(parent, name, AtFlags::empty())?);
        present(self.folder(parent).and_then(unlink)).map(drop)
    }

    /// Removes a path and all below it, read-only folders too. It need not exist.
    pub fn remove_all(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = split(path.as_ref());
        let Some(parent) = present(self.folder(parent))? else { return Ok(()) };
        match parent.stat(name)? {
            Some(stat) if file_type(&stat) == FileType::Directory => {
                if stat.st_mode & 0o700 != 0o700 {
                    parent.set_mode(name, 0o700)?;
                }
                let folder = parent.folder(name)?;
                for (child, kind) in folder.list()? {
                    match kind {
                        FileType::Directory => folder.remove_all(child)?,
                        _ => rustix::fs::unlinkat(&folder, child, AtFlags::empty())?,
                    }
                }
                Ok(rustix::fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?)
            }
            _ => parent.remove(name),
        }
    }

    pub fn stat(&self, path: impl AsRef<Path>) -> io::Result<Option<Stat>> {
        let path = path.as_ref();
        if path.as_os_str().as_bytes().contains(&b'/') {
            let (parent, name) = split(path);
            return present(self.folder(parent))?.map_or(Ok(None), |parent| parent.stat(name));
        }
        present(rustix::fs::statat(self, path, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<OsString> {
        Ok(OsString::from_vec(rustix::fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    pub fn set_mode(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        // `fchmod` refuses a handle that was opened without access, and `fchmodat` follows links.
        let handle = self.open_below(path.as_ref(), OFlags::PATH, 0)?;
        let by_handle = format!("/proc/self/fd/{}", handle.as_raw_fd());
        fs::set_permissions(by_handle, fs::Permissions::from_mode(mode))
    }

    /// The folder's entries, sorted by name. One that was removed since it was opened has none.
    pub fn list(&self) -> io::Result<Vec<(OsString, FileType)>> {
        rustix::fs::seek(self, rustix::fs::SeekFrom::Start(0))?;
        let mut buffer = Vec::with_capacity(32 << 10);
        let mut reader = RawDir::new(self, buffer.spare_capacity_mut());
        let mut entries = Vec::new();
        while let Some(entry) = present(reader.next().transpose().map_err(Into::into))?.flatten() {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::Unknown => self.stat(name)?.map_or(FileType::Unknown, |s| file_type(&s)),
                known => known,
            };
            entries.push((name.to_owned(), kind));
        }
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        Ok(entries)
    }

    /// The paths of all regular files below `path`, from this folder.
    pub fn files_below(&self, path: impl AsRef<Path>) -> io::Result<Vec<PathBuf>> {
        let (mut files, mut waiting) = (Vec::new(), vec![path.as_ref().to_owned()]);
        while let Some(path) = waiting.pop() {
            let Some(folder) = present(self.folder(&path))? else { continue };
            for (name, kind) in folder.list()? {
                match kind {
                    FileType::Directory => waiting.push(path.join(name)),
                    FileType::RegularFile => files.push(path.join(name)),
                    _ => {}
                }
            }
        }
        Ok(files)
    }
}

/// Removes a trusted path and all below it.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let (parent, name) = split(path);
    present(Folder::open(parent))?.map_or(Ok(()), |parent| parent.remove_all(name))
}

/// Turns "nothing of that kind is there" into `None`.
pub(crate) fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        _ => result.map(Some),
    }
}

pub(crate) fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(Path::new("")), path.file_name().unwrap_or_default())
}

pub(crate) fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub(crate) fn size(stat: &Stat) -> u64 {
    stat.st_size.unsigned_abs()
}

/// Copies a file's bytes, sharing its blocks where the file system can.
pub(crate) fn copy_bytes(from: &mut File, to: &mut File, length: u64) -> io::Result<()> {
    const WORTH_SHARING: u64 = 16 << 10;
    if length < WORTH_SHARING || rustix::fs::ioctl_ficlone(&to, &from).is_err() {
        io::copy(&mut from.take(length), to)?;
    }
    Ok(())
}

/// Gives a file or folder the times in `stat`, so that build tools see nothing new.
pub(crate) fn set_times(target: impl AsFd, stat: &Stat) -> io::Result<()> {
    let time = rustix::fs::Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ };
    Ok(rustix::fs::futimens(
        target,
        &rustix::fs::Timestamps { last_access: time, last_modification: time },
    )?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_removed_while_open_is_empty() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::open(scratch.path()).unwrap();
        scratch.close().unwrap();
        assert_eq!(folder.list().unwrap(), []);
    }
}

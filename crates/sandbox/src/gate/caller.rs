//! Reading the arguments of a thread that waits in a system call.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::Process;
use crate::init::attach::Below;

/// No page is smaller, so a read that stays within such a block is whole or fails.
const BLOCK: u64 = 4096;
/// The kernel's own limit on a program's arguments.
const MAX_BYTES: usize = 6 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Caller(i32);

/// The caller's memory. Arguments lie close together, so the last block is kept.
pub struct Memory {
    caller: Caller,
    start: Option<u64>,
    block: [u8; BLOCK as usize],
    budget: usize,
}

impl Caller {
    pub fn new(id: i32) -> Self {
        Self(id)
    }

    /// The thread's id on the host.
    pub fn id(self) -> i32 {
        self.0
    }

    pub fn memory(self) -> Memory {
        Memory { caller: self, start: None, block: [0; _], budget: MAX_BYTES }
    }

    /// What the caller calls its working folder, or the file behind a descriptor of its own.
    pub fn folder(self, descriptor: i32) -> Result<PathBuf> {
        fs::read_link(self.link_to(descriptor)).map_err(errno)
    }

    /// Opens the file that the caller means by `path`, taken from the folder `descriptor`.
    pub fn open(self, descriptor: i32, path: &Path) -> Result<OwnedFd> {
        let open =
            |path: PathBuf| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let own = Path::new("/proc").join(self.0.to_string());
        if path.as_os_str().is_empty() {
            return open(self.link_to(descriptor));
        }
        // These mean another file to each process that looks.
        for (prefix, place) in [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")] {
            if let Ok(rest) = path.strip_prefix(prefix) {
                return open(own.join(place).join(rest));
            }
        }
        let absolute =
            if path.is_absolute() { path.into() } else { self.folder(descriptor)?.join(path) };
        let root = open(own.join("root"))?;
        match Below(root.as_fd()).open(&absolute).map_err(errno) {
            Err(Errno::XDEV | Errno::LOOP) if absolute.starts_with("/proc") => {
                open(own.join("root").join(absolute.strip_prefix("/").unwrap_or(&absolute)))
            }
            opened => opened,
        }
    }

    /// Writes a line to the caller's stderr.
    pub fn tell(self, text: &str) -> io::Result<()> {
        let process = Process::find(self.0)
            .and_then(|process| Pid::from_raw(process.pid))
            .ok_or(Errno::SRCH)?;
        let stderr =
            pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, 2, PidfdGetfdFlags::empty())?;
        File::from(stderr).write_all(format!("{text}\n").as_bytes())
    }

    fn link_to(self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.0).into(),
        }
    }
}

impl Memory {
    pub fn path(&mut self, address: u64) -> Result<PathBuf> {
        Ok(OsString::from_vec(self.text(address)?).into())
    }

    /// The strings of a list that ends with a null pointer.
    pub fn strings(&mut self, mut address: u64) -> Result<Vec<String>> {
        let mut pointers = Vec::new();
        while address != 0 {
            let mut pointer = [0; size_of::<u64>()];
            for byte in &mut pointer {
                *byte = self.from(address)?[0];
                address = address.wrapping_add(1);
            }
            self.spend(pointer.len())?;
            match u64::from_ne_bytes(pointer) {
                0 => break,
                pointer => pointers.push(pointer),
            }
        }
        pointers
            .into_iter()
            .map(|pointer| Ok(String::from_utf8_lossy(&self.text(pointer)?).into_owned()))
            .collect()
    }

    fn text(&mut self, address: u64) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            let rest = self.from(address.wrapping_add(text.len() as u64))?;
            let end = rest.iter().position(|byte| *byte == 0);
            let part = &rest[..end.unwrap_or(rest.len())];
            let length = part.len();
            text.extend_from_slice(part);
            self.spend(length)?;
            if end.is_some() {
                return Ok(text);
            }
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or(Errno::TOOBIG)?;
        Ok(())
    }

    /// The bytes from `address` to the end of its block.
    fn from(&mut self, address: u64) -> Result<&[u8]> {
        let start = address / BLOCK * BLOCK;
        if self.start != Some(start) {
            let ours =
                libc::iovec { iov_base: self.block.as_mut_ptr().cast(), iov_len: self.block.len() };
            let theirs = libc::iovec { iov_base: start as *mut _, iov_len: self.block.len() };
            // SAFETY: the kernel writes only to our block, and checks the other process's address itself.
            crate::error::checked(unsafe {
                libc::process_vm_readv(self.caller.0, &ours, 1, &theirs, 1, 0)
            } as i64)
            .map_err(errno)?;
            self.start = Some(start);
        }
        Ok(&self.block[(address - start) as usize..])
    }
}

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

//! Reading the arguments of a thread that waits in a system call.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::Process;
use crate::init::attach::open_path;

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

    pub fn cwd(self) -> Result<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.0)).map_err(errno)
    }

    /// Opens the file behind `root`, `cwd` or `exe`.
    pub fn open(self, link: &str) -> Result<OwnedFd> {
        open_path(format!("/proc/{}/{link}", self.0)).map_err(errno)
    }

    /// A copy of one of its descriptors. `/proc` does not show those of a process that forbids core dumps.
    pub fn descriptor(self, number: i32) -> Result<OwnedFd> {
        let process = Process::find(self.0)
            .and_then(|process| Pid::from_raw(process.pid))
            .ok_or(Errno::SRCH)?;
        pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, number, PidfdGetfdFlags::empty())
    }

    /// Writes a line to the caller's stderr.
    pub fn tell(self, text: &str) -> io::Result<()> {
        File::from(self.descriptor(2)?).write_all(format!("{text}\n").as_bytes())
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

pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

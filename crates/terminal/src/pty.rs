//! Pseudo-terminals.

use std::io;
use std::num::NonZeroU16;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcgetwinsize, tcsetwinsize};

/// A new terminal's master and slave.
pub fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master, slave))
}

/// A screen's size, within what can be drawn on and held in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    rows: u16,
    columns: u16,
}

impl Size {
    /// A terminal that does not know its size reports 0, which counts as the usual 24 by 80.
    pub fn new(rows: u16, columns: u16) -> Self {
        let within = |value: u16, usual| if value == 0 { usual } else { value.clamp(2, 1000) };
        Self { rows: within(rows, 24), columns: within(columns, 80) }
    }

    pub fn of(terminal: impl AsFd) -> Self {
        tcgetwinsize(terminal).map_or(Self::new(0, 0), |size| Self::new(size.ws_row, size.ws_col))
    }

    pub fn apply(self, terminal: impl AsFd) -> io::Result<()> {
        let size = Winsize { ws_row: self.rows, ws_col: self.columns, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(tcsetwinsize(terminal, size)?)
    }

    pub fn rows(self) -> usize {
        self.rows.into()
    }

    pub fn columns(self) -> usize {
        self.columns.into()
    }

    /// Rows and columns, as the screen model takes them.
    pub fn cells(self) -> (NonZeroU16, NonZeroU16) {
        let cells = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
        (cells(self.rows), cells(self.columns))
    }
}

//! Telling from a file's status alone that it has not changed.

use rustix::fs::Stat;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::folder::size;

const SECOND: i64 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    /// Unlike `modified`, no program can set this.
    pub changed: i64,
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        Self {
            inode: stat.st_ino,
            size: size(stat),
            modified: nanoseconds(stat.st_mtime, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime, stat.st_ctime_nsec as i64),
        }
    }

    /// The clock that file times are taken from.
    pub fn now() -> i64 {
        let now = clock_gettime(ClockId::RealtimeCoarse);
        nanoseconds(now.tv_sec, now.tv_nsec)
    }

    /// The stamp, unless it is so recent that a write after `now` could leave it the same.
    pub fn settled(stat: &Stat, now: i64) -> Option<Self> {
        let tick = if stat.st_ctime_nsec == 0 { 2 * SECOND } else { 0 };
        Some(Self::of(stat)).filter(|stamp| stamp.changed.saturating_add(tick) < now)
    }

    /// The stamp of a file that no one will write before the clock's next tick.
    pub fn once_the_clock_ticks(stat: &Stat) -> Option<Self> {
        Self::settled(stat, Self::now().saturating_add(SECOND))
    }
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(fraction)
}

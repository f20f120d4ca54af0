//! Stopping every process in a sandbox, so that none notices.
//!
//! A shell that sees its child stop puts the job in the background. So parents are stopped first, each awaited,
//! and continued last.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use procfs::process::{Process as Entry, Stat};
use rustix::process::{Signal, pidfd_send_signal};

use crate::error::{During, Error};
use crate::init::attach::path_of;
use crate::{Process, Sandbox};

/// How long a whole freeze may take, as when processes multiply faster than they are stopped.
const PATIENCE: Duration = Duration::from_secs(20);
/// A process that waits in the kernel, as for the exec gate, stops before it runs any more of its own code.
const KERNEL_GRACE: Duration = Duration::from_millis(2);

pub struct Freezer {
    /// The sandbox's own `/proc`. It lists no other process, so no other can be signalled through it.
    processes: OwnedFd,
    /// The ids and start times of those that were stopped here, in order.
    stopped: Mutex<Vec<(i32, u64)>>,
    keepers: Mutex<BTreeSet<i32>>,
    frozen: AtomicBool,
    thawed: Condvar,
}

impl Sandbox {
    /// Stops whatever runs. Call it again to catch a process that a timer has woken.
    pub fn freeze(&self) -> Result<(), Error> {
        self.freezer.freeze()
    }

    /// Continues what [`Self::freeze`] stopped. Jobs that were stopped before stay so.
    pub fn thaw(&self) {
        let mut stopped = self.freezer.stopped.lock();
        for (pid, started) in stopped.drain(..).rev() {
            if self.freezer.stat(pid).is_some_and(|stat| stat.starttime == started) {
                self.freezer.signal(pid, Signal::CONT);
            }
        }
        drop(stopped);
        self.freezer.forget();
    }
}

impl Freezer {
    pub fn new(processes: OwnedFd) -> Self {
        let (stopped, keepers, frozen, thawed) = Default::default();
        Self { processes, stopped, keepers, frozen, thawed }
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Ordering::SeqCst)
    }

    pub fn wait_until_thawed(&self) {
        if self.is_frozen() {
            self.thawed.wait_while(&mut self.stopped.lock(), |_| self.is_frozen());
        }
    }

    /// Ends a freeze without continuing anything.
    pub fn forget(&self) {
        let mut stopped = self.stopped.lock();
        stopped.clear();
        self.frozen.store(false, Ordering::SeqCst);
        self.thawed.notify_all();
    }

    /// No freeze starts until the result is dropped.
    pub fn keep_out(&self) -> MutexGuard<'_, impl Sized> {
        self.stopped.lock()
    }

    pub fn spare(&self, keeper: i32) {
        self.keepers.lock().insert(keeper);
    }

    pub fn unspare(&self, keeper: i32) {
        self.keepers.lock().remove(&keeper);
    }

    pub fn stopped_by_itself(&self, process: Process) -> bool {
        let stopped = self.stopped.lock();
        let status = process.entry().and_then(|entry| entry.status().ok());
        status.is_some_and(|status| {
            let inside = status.nspid.unwrap_or_default().pop();
            status.state.starts_with('T') && !stopped.iter().any(|(pid, _)| Some(*pid) == inside)
        })
    }

    fn freeze(&self) -> Result<(), Error> {
        // A command that is starting holds the lock, and a process inside can stop it there.
        let stopped =
            self.stopped.try_lock_for(PATIENCE).ok_or("a command does not finish starting");
        let mut stopped = stopped.during("stop its processes")?;
        self.frozen.store(true, Ordering::SeqCst);
        let deadline = Instant::now() + PATIENCE;
        let mut seen = BTreeSet::new();
        loop {
            let mut generations = self.generations()?;
            for generation in generations.values_mut() {
                generation.retain(|stat| seen.insert((stat.pid, stat.starttime)));
            }
            if generations.values().all(Vec::is_empty) {
                return Ok(());
            }
            for generation in generations.values() {
                let running: Vec<_> = generation.iter().filter(|stat| stat.state != 'T').collect();
                running.iter().for_each(|stat| self.signal(stat.pid, Signal::STOP));
                stopped.extend(running.iter().map(|stat| (stat.pid, stat.starttime)));
                let signalled = Instant::now();
                for stat in running {
                    while !self.is_still(stat.pid, signalled.elapsed() > KERNEL_GRACE) {
                        if Instant::now() > deadline {
                            return Err("they keep running").during("stop its processes");
                        }
                        sleep(Duration::from_micros(100));
                        // A sibling that still ran may have continued it.
                        self.signal(stat.pid, Signal::STOP);
                    }
                }
            }
            if Instant::now() > deadline {
                return Err("they keep multiplying").during("stop its processes");
            }
        }
    }

    /// The agent's processes, by their number of ancestors.
    fn generations(&self) -> Result<BTreeMap<usize, Vec<Stat>>, Error> {
        let all = procfs::process::all_processes_with_root(path_of(&self.processes))
            .during("list its processes")?;
        let stats: Vec<_> = all.filter_map(|entry| entry.ok()?.stat().ok()).collect();
        let parents: BTreeMap<_, _> = stats.iter().map(|stat| (stat.pid, stat.ppid)).collect();
        let keepers = self.keepers.lock();
        let mut generations = BTreeMap::<_, Vec<_>>::new();
        for stat in stats.into_iter().filter(|stat| stat.pid != 1 && !keepers.contains(&stat.pid)) {
            let ancestors =
                std::iter::successors(Some(&stat.pid), |pid| parents.get(pid)).take(parents.len());
            generations.entry(ancestors.count()).or_default().push(stat);
        }
        Ok(generations)
    }

    fn is_still(&self, pid: i32, in_kernel_counts: bool) -> bool {
        let Some(entry) = self.entry(pid) else { return true };
        let threads = entry.tasks().into_iter().flatten().flatten();
        let mut states = threads.filter_map(|thread| Some(thread.stat().ok()?.state));
        states.all(|state| "TtZX".contains(state) || (state == 'D' && in_kernel_counts))
    }

    fn folder_of(&self, pid: i32) -> PathBuf {
        Path::new(&path_of(&self.processes)).join(pid.to_string())
    }

    fn entry(&self, pid: i32) -> Option<Entry> {
        Entry::new_with_root(self.folder_of(pid)).ok()
    }

    fn stat(&self, pid: i32) -> Option<Stat> {
        self.entry(pid)?.stat().ok()
    }

    /// A process that has ended meanwhile needs no signal.
    pub fn signal(&self, pid: i32, signal: Signal) {
        if let Ok(process) = File::open(self.folder_of(pid)) {
            let _ = pidfd_send_signal(process, signal);
        }
    }
}

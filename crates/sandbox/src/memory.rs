//! Measuring a sandbox's memory. It needs no cgroup, which most users do not have, and does not count address
//! space, of which runtimes and sanitizers reserve terabytes.

use procfs::ProcError;
use procfs::process::Process as Entry;
use rustix::process::Signal;

use crate::Sandbox;
use crate::wire::Order;

pub enum Memory {
    /// At least this many bytes are left below the limit.
    Room(u64),
    Exceeded(Hog),
}

/// The process that holds the most.
#[derive(Debug, PartialEq, Eq)]
pub struct Hog {
    /// As the process calls itself.
    pub name: String,
    inside_id: i32,
}

/// What one process holds, in bytes.
struct Holding {
    hog: Hog,
    thread: Entry,
    parent: i32,
    private: u64,
    shared: u64,
}

/// Four fifths of the machine's memory and swap, in bytes.
pub fn default_memory_limit() -> u64 {
    let machine = rustix::system::sysinfo();
    (machine.totalram + machine.totalswap) * u64::from(machine.mem_unit) / 5 * 4
}

impl Sandbox {
    pub fn memory(&self) -> Memory {
        // Shares that pass from one process to another during a look are counted twice, so a second look decides.
        match self.measure() {
            Memory::Exceeded(_) => self.measure(),
            room => room,
        }
    }

    fn measure(&self) -> Memory {
        let scratch = self.init.order(&Order::MeasureScratch, &[]);
        let files = scratch.map_or(0, |(mebibytes, _)| u64::from(mebibytes.cast_unsigned()) << 20);
        let room = |holdings: &[Holding]| {
            let sum = |part: fn(&Holding) -> u64| holdings.iter().map(part).sum::<u64>();
            // A file in `/dev/shm` that is mapped shows in both.
            self.memory_limit.checked_sub(sum(|it| it.private) + sum(|it| it.shared).max(files))
        };
        let processes = self.processes();
        // A process has an id in each namespace from the host's down, and may have made more of its own.
        let depth = processes
            .first()
            .and_then(|init| init.status().ok()?.nstgid)
            .map_or(0, |ids| ids.len());
        let others = processes.iter().skip(1);
        let mut holdings: Vec<_> = others.filter_map(|it| Holding::at_most(it, depth)).collect();
        if room(&holdings).is_none() {
            holdings.retain(|holding| !holding.is_its_parents());
            holdings.iter_mut().for_each(Holding::divide_shares);
        }
        let room = room(&holdings);
        match (room, holdings.into_iter().max_by_key(|it| it.private + it.shared)) {
            (None, Some(largest)) => Memory::Exceeded(largest.hog),
            (room, _) => Memory::Room(room.unwrap_or_default()),
        }
    }

    pub fn end(&self, hog: &Hog) {
        self.freezer.signal(hog.inside_id, Signal::KILL);
    }
}

impl Holding {
    /// Quick, but counts a page for every process that shares it.
    fn at_most(process: &Entry, depth: usize) -> Option<Self> {
        // Once a process's first thread has ended, only the others show its memory.
        process.tasks().ok()?.flatten().find_map(|thread| {
            let thread = Entry::new(thread.tid).ok()?;
            let status = thread.status().ok()?;
            Some(Self {
                private: (status.rssanon? + status.vmswap? + status.vmpte?) << 10,
                shared: status.rssshmem? << 10,
                parent: status.ppid,
                hog: Hog { name: status.name, inside_id: *status.nstgid?.get(..depth)?.last()? },
                thread,
            })
        })
    }

    /// Between `vfork` and its exec, which may wait for a person, a child runs in its parent's memory.
    fn is_its_parents(&self) -> bool {
        const KCMP_VM: i32 = 1;
        // SAFETY: takes no pointers.
        unsafe { libc::syscall(libc::SYS_kcmp, self.thread.pid, self.parent, KCMP_VM, 0, 0) == 0 }
    }

    /// Exact, but the kernel walks every page for it.
    fn divide_shares(&mut self) {
        let sums = self.thread.smaps_rollup().map(|all| all.memory_map_rollup.0);
        if matches!(sums, Err(ProcError::PermissionDenied(_))) {
            return;
        }
        let sum = |name| sums.as_ref().ok()?.first()?.extension.map.get(name).copied();
        self.private = sum("Pss_Anon").zip(sum("SwapPss")).map_or(0, |(held, out)| held + out);
        self.shared = sum("Pss_Shmem").unwrap_or_default();
    }
}

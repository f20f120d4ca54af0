//! What a command gives up before it starts: writes outside its mounts, and every capability.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use rustix::fs::{FileType, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

use crate::error::{During, Error};

/// Processes and threads in one sandbox.
pub const MAX_PROCESSES: u64 = 8192;

const OLDEST: ABI = ABI::V2;
/// The newest version whose rights are known here. Older kernels enforce the part that they have.
const NEWEST: ABI = ABI::V9;

#[derive(Debug, Default)]
pub struct Access {
    pub writable: Vec<PathBuf>,
    /// Where a socket that another command or the supervisor made can be connected to.
    pub sockets: Vec<PathBuf>,
}

pub fn restrict(access: &Access) -> Result<(), Error> {
    set_limits().during("set its limits")?;
    apply_landlock(access).during("apply Landlock")?;
    drop_capabilities().during("drop its capabilities")
}

fn set_limits() -> io::Result<()> {
    let most = getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX).min(MAX_PROCESSES);
    setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    // When memory runs out, the kernel then ends a process inside before the supervisor.
    std::fs::write("/proc/self/oom_score_adj", "1000")
}

/// Reading is left to the mounts, which show nothing that may not be read, and so costs nothing here.
fn apply_landlock(access: &Access) -> Result<(), Box<dyn std::error::Error>> {
    let handled = AccessFs::from_write(NEWEST);
    let writing = handled & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(handled)?
        .create()?;
    for (paths, rights) in
        [(&access.writable, writing), (&access.sockets, BitFlags::from(AccessFs::ResolveUnix))]
    {
        for path in paths.iter().filter_map(|path| PathFd::new(path).ok()) {
            rules = rules.add_rule(PathBeneath::new(path, rights))?;
        }
    }
    // `> /dev/stderr` opens the stream's file anew, wherever on the host it is.
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    for stream in [input.as_fd(), output.as_fd(), errors.as_fd()] {
        if is_writable_file(stream)? {
            rules =
                rules.add_rule(PathBeneath::new(stream, writing & AccessFs::from_file(NEWEST)))?;
        }
    }
    rules.restrict_self()?;
    Ok(())
}

fn is_writable_file(stream: BorrowedFd<'_>) -> io::Result<bool> {
    let writes = rustix::fs::fcntl_getfl(stream)?.intersects(OFlags::WRONLY | OFlags::RDWR);
    let found = rustix::fs::fstat(stream)?;
    match FileType::from_raw_mode(found.st_mode) {
        FileType::RegularFile => Ok(writes && found.st_nlink > 0),
        kind => Ok(writes && kind == FileType::CharacterDevice),
    }
}

fn drop_capabilities() -> io::Result<()> {
    // Without this, a program started as user 0 would get them all back.
    rustix::thread::set_capabilities_secure_bits(
        CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
    )?;
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    Ok(rustix::thread::set_no_new_privs(true)?)
}

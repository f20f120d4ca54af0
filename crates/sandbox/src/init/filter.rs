//! The seccomp filters: one refuses calls that reach past the namespaces, and one feeds the exec gate.

use std::collections::BTreeMap;
use std::error::Error;
use std::os::fd::{FromRawFd, OwnedFd};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::error::checked;

/// The user's keyrings are shared with the host. io_uring makes calls that no filter sees.
const REFUSED: [i64; 10] = [
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_bpf,
    libc::SYS_userfaultfd,
    libc::SYS_open_by_handle_at,
    libc::SYS_syslog,
];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Installs both filters, and gives the gate's listener.
pub fn install(mount_points: bool) -> Result<OwnedFd, Box<dyn Error>> {
    seccompiler::apply_filter(
        &[hide_unfiltered(), compile(refused()?, SeccompAction::Errno(libc::EPERM as u32))?]
            .concat(),
    )?;

    // seccompiler has no action for notifications, so it is given a stand-in.
    let stand_in = SeccompAction::Trace(0);
    let mut program = compile(notified(mount_points)?, stand_in.clone())?;
    let returns = program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET);
    returns
        .filter(|step| step.k == u32::from(stand_in.clone()))
        .for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
    let program =
        libc::sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr().cast() };
    // Without the second flag, stopping a process would repeat its notification.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, and seccompiler's instructions have the kernel's layout.
    let listener = checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })?;
    // SAFETY: the call has just opened this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener.try_into()?) })
}

fn refused() -> Result<Rules, Box<dyn Error>> {
    let mut rules: Rules = REFUSED.into_iter().map(|call| (call, Vec::new())).collect();
    let equals = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    // These type into a terminal. A virtual machine's socket belongs to no network namespace, and the
    // kernel's ciphers take keys from the user's keyrings.
    rules.insert(
        libc::SYS_ioctl,
        vec![equals(1, libc::TIOCSTI as _)?, equals(1, libc::TIOCLINUX as _)?],
    );
    rules.insert(
        libc::SYS_socket,
        vec![equals(0, libc::AF_VSOCK as _)?, equals(0, libc::AF_ALG as _)?],
    );
    // In a copy of the mounts, a tree that is sealed later would stay writable. Without one, nothing can be mounted.
    let mounts = libc::CLONE_NEWNS as u64;
    for call in [libc::SYS_unshare, libc::SYS_clone] {
        rules.insert(call, vec![when(0, SeccompCmpOp::MaskedEq(mounts), mounts)?]);
    }
    Ok(rules)
}

fn notified(mount_points: bool) -> Result<Rules, Box<dyn Error>> {
    let always = [libc::SYS_execve, libc::SYS_execveat, libc::SYS_chroot];
    let mut rules = Rules::from(always.map(|call| (call, Vec::new())));
    if mount_points {
        let folder = libc::AT_REMOVEDIR as u64;
        rules.insert(libc::SYS_unlinkat, vec![when(2, SeccompCmpOp::MaskedEq(folder), folder)?]);
        rules.extend([libc::SYS_renameat, libc::SYS_renameat2].map(|call| (call, Vec::new())));
        #[cfg(target_arch = "x86_64")]
        rules.extend([libc::SYS_rmdir, libc::SYS_rename].map(|call| (call, Vec::new())));
    }
    Ok(rules)
}

fn when(
    argument: u8,
    comparison: SeccompCmpOp,
    value: u64,
) -> Result<SeccompRule, seccompiler::BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        comparison,
        value,
    )?])
}

fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram, seccompiler::BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?
        .try_into()
}

/// Calls that the lists above would miss seem not to exist. x32 shares x86-64's architecture and gives every call a
/// second number. `clone3` keeps its flags where no filter can read them, and its callers fall back on `clone`.
fn hide_unfiltered() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let step = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, 0, libc::SYS_clone3 as u32),
        step(libc::BPF_JMP | libc::BPF_JGE, 0, 1, X32_BIT),
        step(libc::BPF_RET, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

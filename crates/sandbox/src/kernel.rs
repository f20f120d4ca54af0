//! What a sandbox needs of the kernel, besides namespaces.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::Error;

/// The kernel's version of Landlock, or 0 if it has none.
pub fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    static VERSION: LazyLock<i64> = LazyLock::new(|| {
        // SAFETY: with this flag the call takes no structure.
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) }
    });
    (*VERSION).max(0)
}

/// Whether Landlock can refuse a connection to a socket's file.
pub(crate) fn guards_sockets() -> bool {
    landlock_version() >= 9
}

/// Call before anything else, so that an old kernel is named as the cause, and not the first call that it lacks.
pub(crate) fn check() -> Result<(), Error> {
    let lacks =
        |what: &str, help: &str| Err(Error::Kernel { what: what.into(), help: help.into() });
    // Version 1 refuses every move between folders.
    if landlock_version() < 2 {
        return lacks(
            "lacks Landlock of version 2 or later",
            "use Linux 5.19 or later, with `landlock` in its `lsm=` list",
        );
    }
    if fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.starts_with(b"3")) {
        return lacks(
            "lets no process read another's arguments, which the exec gate must",
            "set `kernel.yama.ptrace_scope` to 2 or less in /etc/sysctl.d, and reboot",
        );
    }
    if !Path::new("/proc/thread-self/children").exists() {
        return lacks(
            "does not list a process's children in /proc",
            "mount /proc, on a kernel that was built with CONFIG_PROC_CHILDREN",
        );
    }
    Ok(())
}

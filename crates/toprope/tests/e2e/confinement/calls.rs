//! System calls that would reach past the namespaces.

use toprope_testkit::Run;

use crate::rig;

/// Each call has arguments that do nothing, so that outside it fails for another reason or is harmless.
#[test]
fn the_calls_that_no_namespace_holds_are_refused() {
    let script = "
import ctypes, errno, platform, socket, termios
c, size = ctypes.CDLL(None, use_errno=True), ctypes.c_long
keyctl, add_key = {'x86_64': (250, 248), 'aarch64': (219, 217)}[platform.machine()]
calls = {
    'keyctl': lambda: c.syscall(keyctl, -1),
    'add_key': lambda: c.syscall(add_key, None, None, None, 0, 0),
    'io_uring_enter': lambda: c.syscall(426, -1, 0, 0, 0, None, 0),
    'typing': lambda: c.ioctl(-1, size(termios.TIOCSTI), None),
    'disguised typing': lambda: c.ioctl(-1, size(termios.TIOCSTI | 1 << 32), None),
    'vsock': lambda: c.socket(socket.AF_VSOCK, -1, 0),
    'ciphers': lambda: c.socket(socket.AF_ALG, -1, 0),
}
print(sum(call() < 0 and ctypes.get_errno() == errno.EPERM for call in calls.values()), 'of', len(calls))
";
    let rig = rig();
    rig.command("python3").args(["-c", script]).run().stdout_has("0 of 7");
    rig.run_command(&[], &["python3", "-c", script]).run().stdout_has("7 of 7");
}

#[test]
fn a_nested_user_namespace_can_be_made_and_no_mount_namespace() {
    let script = "
import ctypes, os, platform
c, USER, MOUNT, SIGCHLD = ctypes.CDLL(None), 0x10000000, 0x20000, 17
clone, clone3 = {'x86_64': 56, 'aarch64': 220}[platform.machine()], 435
def made(child): return child > 0 or (child == 0 and os._exit(0))
print(c.unshare(USER) == 0, made(c.syscall(clone, MOUNT | SIGCHLD, 0, 0, 0, 0)),
      made(c.syscall(clone3, (ctypes.c_uint64 * 8)(MOUNT, 0, 0, 0, SIGCHLD), 64)), c.unshare(MOUNT) == 0)
";
    let rig = rig();
    rig.command("python3").args(["-c", script]).run().stdout_has("True True True True");
    rig.run_command(&[], &["python3", "-c", script]).run().stdout_has("True False False False");
}

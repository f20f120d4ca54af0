//! Receiving and answering seccomp notifications.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::caller::Caller;

pub struct Listener(Arc<OwnedFd>);

#[derive(Debug, Clone, Copy)]
pub enum Reply {
    /// The kernel makes the call.
    Continue,
    /// The call was made for the process.
    Done,
    Fail(Errno),
}

/// A system call that waits. Dropped without a reply, it fails.
pub struct Call {
    pub caller: Caller,
    pub number: i64,
    pub arguments: [u64; 6],
    id: u64,
    reply: Reply,
    listener: Arc<OwnedFd>,
}

impl Listener {
    pub fn new(listener: OwnedFd) -> Self {
        const SYNC_WAKE_UP: u64 = 1;
        // SAFETY: takes its flags by value. They only save time, so it may fail, as it does before Linux 6.6.
        unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Self(Arc::new(listener))
    }

    /// Gives `None` once no process is left under the filter.
    pub fn next(&self) -> Option<Call> {
        loop {
            let mut ready = [PollFd::new(&*self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut ready, None)).ok()?;
            if ready[0].revents().contains(PollFlags::HUP) {
                return None;
            }
            // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this ioctl fills that structure. It fails if the caller was interrupted meanwhile.
            if unsafe {
                libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)
            } == 0
            {
                return Some(Call {
                    caller: Caller::new(notice.pid.cast_signed()),
                    number: notice.data.nr.into(),
                    arguments: notice.data.args,
                    id: notice.id,
                    reply: Reply::Fail(Errno::AGAIN),
                    listener: self.0.clone(),
                });
            }
        }
    }
}

impl Call {
    /// Whether the caller is still there, and so still has its process id.
    pub fn is_waiting(&self) -> bool {
        // SAFETY: this ioctl reads one number.
        unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id)
                == 0
        }
    }

    pub fn reply(mut self, reply: Reply) {
        self.reply = reply;
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (error, flags) = match self.reply {
            Reply::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Done => (0, 0),
            Reply::Fail(errno) => (-errno.raw_os_error(), 0),
        };
        let reply = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this ioctl reads that structure. It fails if the caller has been killed, which is no loss.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &reply) };
    }
}

//! A host program at work for a shim, on the shim's own streams.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use toprope_core::protocol::Channel;

use crate::Result;

/// How long a program has to clean up once its shim is gone.
const GRACE: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

/// How the variables that choose a program's account, cluster or server begin.
const STEERING: [(&[&str], &[&str]); 5] = [
    (&["aws", "eksctl", "sam", "cdk"], &["AWS_"]),
    (&["az"], &["AZURE_"]),
    (&["docker", "docker-compose", "podman"], &["DOCKER_", "COMPOSE_", "CONTAINER_"]),
    (&["gcloud", "gsutil", "bq"], &["CLOUDSDK_", "GOOGLE_APPLICATION_CREDENTIALS"]),
    (&["kubectl", "helm", "oc"], &["KUBECONFIG", "HELM_"]),
];

/// Whether a variable changes what `program` acts on. The host's program gets the user's variables,
/// so to drop such a one silently would aim the command at something else.
pub fn steers(program: &str, variable: &str) -> bool {
    const ONLY_DISPLAY: [&str; 3] =
        ["AWS_PAGER", "CLOUDSDK_CORE_DISABLE_PROMPTS", "DOCKER_BUILDKIT"];
    let mut starts = STEERING
        .iter()
        .filter(|(programs, _)| programs.contains(&program))
        .flat_map(|(_, starts)| *starts);
    starts.any(|start| variable.starts_with(start)) && !ONLY_DISPLAY.contains(&variable)
}

/// Whether this is ssh as git's transport for a push, whose commits no one would have seen.
pub fn carries_a_push(argv: &[String]) -> bool {
    argv.first().is_some_and(|program| program == "ssh")
        && argv.last().is_some_and(|command| command.starts_with("git-receive-pack "))
}

/// Takes the shim's streams, runs `command` on them, and gives its exit code. If the shim goes
/// away, the program is ended too.
pub fn relay(mut command: Command, shim: &Channel) -> Result<i32> {
    let [stdin, stdout, stderr] = shim.receive_streams()?;
    let mut child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
    // The command holds the streams, and their reader waits for every copy to close.
    drop(command);
    let id = Pid::from_child(&child);
    let exit = pidfd_open(id, PidfdFlags::empty()).map_err(std::io::Error::from)?;
    let mut events = [PollFd::new(&exit, PollFlags::IN), PollFd::new(shim.stream(), PollFlags::IN)];
    let _ = retry_on_intr(|| poll(&mut events, None));
    if events[0].revents().is_empty() {
        let _ = kill_process_group(id, Signal::TERM);
        let _ = retry_on_intr(|| poll(&mut events[..1], Some(&GRACE)));
        let _ = kill_process_group(id, Signal::KILL);
    }
    let status = child.wait()?;
    Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_programs_own_variables_steer_it() {
        assert!(steers("aws", "AWS_PROFILE") && steers("helm", "KUBECONFIG"));
        assert!(
            !steers("ssh", "AWS_PROFILE")
                && !steers("aws", "AWS_PAGER")
                && !steers("docker", "PATH")
        );
    }
}

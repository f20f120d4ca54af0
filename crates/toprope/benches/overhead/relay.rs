//! The relayed terminal, beside `script`, which also puts a terminal in between.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::time::Instant;

use crate::rig;
use crate::timer::{Contender, compare};

/// Starts a command on a new terminal, and gives the person's end of that.
fn on_terminal(command: &Command) -> (Child, File) {
    let (ours, theirs) = toprope_terminal::pty::open().unwrap();
    toprope_terminal::pty::Size::new(50, 200).apply(&theirs).unwrap();
    let mut leader = Command::new("setsid");
    leader
        .arg("--ctty")
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    leader.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    leader.stdin(theirs.try_clone().unwrap()).stdout(theirs.try_clone().unwrap()).stderr(theirs);
    (leader.spawn().unwrap(), ours.into())
}

pub fn measure() {
    let rig = rig();
    let both = |line: &str| {
        let mut script = rig.command("script");
        script.args(["-qec", line, "/dev/null"]);
        [
            ("script", script),
            ("toprope run --here", rig.run_command(&["--here"], &["sh", "-c", line])),
        ]
    };

    let mut children = Vec::new();
    let echoes =
        both("stty raw -echo; printf '#'; exec cat").map(|(name, command)| -> Contender<'_> {
            let (child, mut terminal) = on_terminal(&command);
            children.push(child);
            read_up_to(&mut terminal, b'#');
            let round = move || {
                let started = Instant::now();
                terminal.write_all(b"k").unwrap();
                read_up_to(&mut terminal, b'k');
                started.elapsed()
            };
            (name, Box::new(round))
        });
    compare("a key and its echo", 1000, echoes.into());
    children.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));

    let floods = both(
        "yes 'a line of a build log, with \x1b[32msome colour\x1b[m in it' | head -c 100000000",
    )
    .map(|(name, command)| -> Contender<'_> {
        let round = move || {
            let started = Instant::now();
            let (mut child, mut terminal) = on_terminal(&command);
            let (mut buffer, mut total) = (vec![0; 1 << 16], 0);
            // Reading fails once the other end is closed.
            while let Ok(count @ 1..) = terminal.read(&mut buffer) {
                total += count;
            }
            assert!(child.wait().unwrap().success() && total >= 100_000_000);
            started.elapsed()
        };
        (name, Box::new(round))
    });
    compare("100 MB of output", 3, floods.into());
}

fn read_up_to(terminal: &mut File, wanted: u8) {
    let mut byte = [0];
    while byte != [wanted] {
        terminal.read_exact(&mut byte).unwrap();
    }
}

//! Timing contenders in turn, so that a change in the machine's load meets them all alike.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use toprope_testkit::Run;

/// A name, and one round of its work, which gives the time that counts.
pub type Contender<'a> = (&'a str, Box<dyn FnMut() -> Duration + 'a>);

/// A contender that runs a command, which must succeed.
pub fn command(name: &str, mut command: Command) -> Contender<'_> {
    command.stdin(Stdio::null());
    let round = move || {
        let started = Instant::now();
        let output = command.output().unwrap();
        let took = started.elapsed();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        took
    };
    (name, Box::new(round))
}

/// Prints each one's median after a round to warm up, and its ratio to the first's.
pub fn compare(title: &str, rounds: usize, mut contenders: Vec<Contender<'_>>) {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..=rounds {
        contenders.iter_mut().zip(&mut times).for_each(|((_, round), times)| times.push(round()));
    }
    let medians: Vec<_> = times.iter_mut().map(|times| median(&mut times[1..])).collect();
    println!("\n{title} (median of {rounds})");
    for ((name, _), time) in contenders.iter().zip(&medians) {
        println!(
            "  {name:<44}{:>11.3} ms{:>9.2}x",
            time.as_secs_f64() * 1e3,
            time.div_duration_f64(medians[0])
        );
    }
}

pub fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// A bash script that prints how long `work` takes, which leaves a session's start and end out.
pub fn timing(work: &str) -> String {
    format!("set -e; start=${{EPOCHREALTIME/./}}; {work}; echo $((${{EPOCHREALTIME/./}} - start))")
}

/// A contender whose command prints its own time, as [`timing`] makes it.
pub fn self_timed(name: &str, mut command: Command) -> Contender<'_> {
    let round =
        move || Duration::from_micros(command.run().succeeds().stdout.trim().parse().unwrap());
    (name, Box::new(round))
}

//! Measures the intent monitor on real history: `cargo run --release --example drift_rates -- REPOSITORY...`
//!
//! A true pair is a commit's message with its own change. A mismatched pair gives the change another commit's message.

use std::io;
use std::process::Command;

use toprope_intent::{Vocabulary, Work, drifts};

const COMMITS: &str = "600";

struct Commit {
    message: String,
    paths: Vec<String>,
    diff: String,
}

fn git(repository: &str, arguments: &[&str]) -> io::Result<String> {
    let output = Command::new("git").args(["-C", repository]).args(arguments).output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}

fn commits(repository: &str) -> io::Result<Vec<Commit>> {
    let log = git(
        repository,
        &["log", "--no-merges", "-n", COMMITS, "-p", "--no-renames", "--format=%x00%B%x01"],
    )?;
    let commits =
        log.split('\0').filter_map(|commit| commit.split_once('\x01')).map(|(message, diff)| {
            let paths = diff
                .lines()
                .filter_map(|line| line.strip_prefix("diff --git a/")?.split(' ').next());
            Commit {
                message: message.into(),
                paths: paths.map(String::from).collect(),
                diff: diff.into(),
            }
        });
    Ok(commits.filter(|commit| !commit.paths.is_empty()).collect())
}

fn vocabulary(repository: &str) -> io::Result<Vocabulary> {
    let tree = git(repository, &["ls-tree", "-r", "HEAD", "--format=%(objecttype) %(objectname)"])?;
    let blobs: Vec<_> = tree.lines().filter_map(|line| line.strip_prefix("blob ")).collect();
    let mut vocabulary = Vocabulary::default();
    for blob in blobs.iter().step_by(blobs.len().div_ceil(Vocabulary::SAMPLE_FILES).max(1)) {
        let text = git(repository, &["cat-file", "blob", blob])?;
        vocabulary.add_file(&text[..text.floor_char_boundary(Vocabulary::SAMPLE_BYTES)]);
    }
    Ok(vocabulary)
}

fn main() -> io::Result<()> {
    let repositories: Vec<_> = std::env::args().skip(1).collect();
    let histories = repositories
        .iter()
        .map(|repository| commits(repository))
        .collect::<io::Result<Vec<_>>>()?;
    println!("commits  true  same project  other project");
    for (number, (repository, history)) in repositories.iter().zip(&histories).enumerate() {
        let vocabulary = vocabulary(repository)?;
        let alerts = |messages: &[Commit], shift: usize| {
            let pairs = history.iter().zip(messages.iter().cycle().skip(shift));
            let alerted = pairs.filter(|(Commit { paths, diff, .. }, goal)| {
                let work = Work {
                    goal: Some(&goal.message),
                    paths,
                    diff,
                    finished: true,
                    ..Work::default()
                };
                !drifts(&work, || &vocabulary).is_empty()
            });
            100.0 * alerted.count() as f64 / history.len() as f64
        };
        let other = &histories[(number + 1) % histories.len()];
        let rates = [alerts(history, 0), alerts(history, history.len() / 3), alerts(other, 0)];
        println!(
            "{:7} {:4.1}% {:12.1}% {:13.1}%  {repository}",
            history.len(),
            rates[0],
            rates[1],
            rates[2]
        );
    }
    Ok(())
}

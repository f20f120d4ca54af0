//! Work that is heavy on files and processes.

use std::fmt::Write;

use crate::timer::{command, compare, self_timed, timing};
use crate::{peers, rig};

pub fn files() {
    let rig = rig();
    for file in 0..10_000 {
        rig.write(
            format!("~/source/{}/{file}.txt", file % 200),
            format!("line {file}\n").repeat(200),
        );
    }
    rig.bare("tar cf source.tar -C ~ source").succeeds();
    rig.commit("Add an archive");
    rig.user_policy(
        "permissions = [{ action = 'shell', resource = 'rm -r source', effect = 'allow' }]",
    );
    let work = "tar xf source.tar; grep -rc line source > /dev/null; rm -r source";
    let settled = format!("sleep 0.1; {}", timing(work));
    let inside = peers::commands(&rig, &["bash", "-c", &settled]).into_iter();
    let title = "untar, grep and remove 10,000 files";
    compare(title, 15, inside.map(|(name, wrapped)| self_timed(name, wrapped)).collect());
    let whole = peers::commands(&rig, &["sh", "-ec", work]).into_iter();
    let title = "the same with the sandbox's start and end";
    compare(title, 15, whole.map(|(name, wrapped)| command(name, wrapped)).collect());
}

pub fn build() {
    let rig = rig();
    rig.write(".gitignore", "target\n");
    rig.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['crates/*']\n");
    for index in 0..30 {
        let mut source = String::new();
        for item in 0..60 {
            writeln!(source, "#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)] pub struct S{item}(Vec<String>, Option<[u8; {item}]>);").unwrap();
        }
        rig.write(
            format!("crates/c{index}/Cargo.toml"),
            format!("[package]\nname = 'c{index}'\nedition = '2024'\n"),
        );
        rig.write(format!("crates/c{index}/src/lib.rs"), source);
        rig.write(
            format!("crates/c{index}/src/main.rs"),
            format!("fn main() {{ println!(\"{{:?}}\", c{index}::S1::default()); }}"),
        );
    }
    rig.bare("cargo generate-lockfile --offline").succeeds();
    rig.commit("Add crates");
    let wrapped = peers::commands(
        &rig,
        &["sh", "-c", "cargo build --offline --quiet && cargo clean --quiet"],
    );
    let chosen =
        wrapped.into_iter().filter(|(name, _)| *name == "bare" || name.starts_with("toprope"));
    compare(
        "a full `cargo build` of 30 crates",
        5,
        chosen.map(|(name, wrapped)| command(name, wrapped)).collect(),
    );
}

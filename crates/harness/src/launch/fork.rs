//! Giving a child session its parent's conversations, as they were at a point in time.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::{Dir, Mode, OFlags, openat};
use toprope_core::files::optional;

use crate::error::{AtPath, Error};

const DEEPEST: usize = 32;

/// Copies the agents' files from one [`super::Setting::folder`] to another. Transcripts end at `until`; a
/// conversation that is kept in a database comes whole.
pub fn fork(parent: &Path, child: &Path, until: Timestamp) -> Result<(), Error> {
    let from = parent.join("home");
    match optional(File::open(&from)).at(&from)? {
        Some(folder) => copy_folder(&folder, &child.join("home"), until, DEEPEST).at(&from),
        None => Ok(()),
    }
}

/// The parent's agent may be running, and could swap any folder for a link. So no link is followed.
fn copy_folder(from: &File, to: &Path, until: Timestamp, depth: usize) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in Dir::read_from(from)? {
        let entry = entry?;
        let name = entry.file_name();
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let is_self_or_parent = matches!(name.to_bytes(), b"." | b"..");
        let Some(file) = openat(from, name, flags, Mode::empty())
            .ok()
            .filter(|_| !is_self_or_parent)
            .map(File::from)
        else {
            continue;
        };
        let (metadata, to) =
            (file.metadata()?, to.join(std::ffi::OsStr::from_bytes(name.to_bytes())));
        if metadata.is_dir() && depth > 0 {
            copy_folder(&file, &to, until, depth - 1)?;
        } else if metadata.is_file() && to.extension().is_some_and(|extension| extension == "jsonl")
        {
            copy_transcript(file, &to, until)?;
        } else if metadata.is_file() {
            io::copy(&mut &file, &mut File::create(to)?)?;
        }
    }
    Ok(())
}

fn copy_transcript(from: File, to: &Path, until: Timestamp) -> io::Result<()> {
    #[derive(serde::Deserialize)]
    struct Dated {
        timestamp: Timestamp,
    }
    let mut copy = BufWriter::new(File::create(to)?);
    for line in BufReader::new(from).split(b'\n') {
        let line = line?;
        if serde_json::from_slice::<Dated>(&line).is_ok_and(|dated| dated.timestamp > until) {
            break;
        }
        copy.write_all(&line)?;
        copy.write_all(b"\n")?;
    }
    copy.flush()
}

//! Reading files as people save them, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest policy, plan or settings file that is read.
pub const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Reads a file that a person wrote: UTF-8, or UTF-16 with its mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(32 << 10);
    File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            "it is larger than the limit of 4 MiB",
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(io::Error::new(ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")),
    }
}

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Replaces a file in one step, for its owner only. It survives a kill; see [`write_durably`] for a power cut.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    staged(path, bytes)?.persist(path)?;
    Ok(())
}

/// As [`write_atomically`], and on disk before it returns. A file that exists keeps its mode.
pub fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = staged(path, bytes)?;
    if let Some(old) = optional(fs::metadata(path))? {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

fn staged(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Reads a file that [`save_json`] wrote, or gives `None` if there is none.
pub fn load_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    Ok(optional(fs::read(path))?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}

pub fn save_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_atomically(path, &serde_json::to_vec(value)?)
}

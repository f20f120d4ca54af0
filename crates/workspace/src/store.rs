//! Content by its git blob id. What the user's repository already holds is not stored again.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fmt, iter};

use gix::ObjectId;
use gix::hash::Kind::Sha1;
use gix::objs::{Exists, Find, FindHeader};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use toprope_core::files::optional;

use crate::error::{Context, Result};
use crate::folder::copy_bytes;
use crate::pool;
use crate::repository::GitDir;

const MAX_IN_MEMORY: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Id([u8; 20]);

impl Id {
    pub fn parse(hex: &str) -> Option<Self> {
        ObjectId::from_hex(hex.as_bytes()).ok().and_then(Self::from_git)
    }

    pub fn from_git(id: ObjectId) -> Option<Self> {
        id.as_bytes().try_into().ok().map(Self)
    }

    pub fn of(bytes: &[u8]) -> io::Result<Self> {
        Self::hashed(gix::objs::compute_hash(Sha1, gix::objs::Kind::Blob, bytes))
    }

    pub fn of_file(mut file: &File, length: u64) -> io::Result<Self> {
        let kind = gix::objs::Kind::Blob;
        let (mut progress, stop) = (gix::progress::Discard, false.into());
        file.rewind()?;
        Self::hashed(gix::objs::compute_stream_hash(
            Sha1,
            kind,
            &mut file,
            length,
            &mut progress,
            &stop,
        ))
    }

    fn hashed(outcome: Result<ObjectId, impl ToString>) -> io::Result<Self> {
        Self::from_git(outcome.map_err(invalid)?).ok_or_else(|| invalid("not a SHA-1 id"))
    }

    fn git(self) -> ObjectId {
        ObjectId::from_bytes_or_panic(&self.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.git().fmt(f)
    }
}

pub(crate) struct Store {
    /// New content goes here.
    own: PathBuf,
    /// The folder that a project's sessions share.
    shared: PathBuf,
    borrowed: Mutex<Option<gix::odb::Handle>>,
}

impl Store {
    /// A store that writes below `owner`, which is a session's folder or `shared` itself.
    pub fn new(owner: &Path, shared: &Path) -> Self {
        Self { own: owner.join("content"), shared: shared.to_owned(), borrowed: Mutex::default() }
    }

    pub fn pool(&self) -> PathBuf {
        self.shared.join("pool")
    }

    /// Makes a repository's objects part of this store.
    pub fn borrow_from(&self, git: &GitDir) -> Result<()> {
        pool::pin(&self.pool(), git)?;
        self.reopen();
        Ok(())
    }

    /// Takes note of objects that were added to the pool.
    pub fn reopen(&self) {
        *self.borrowed.lock() = None;
    }

    fn with_borrowed<T>(&self, look: impl FnOnce(&gix::odb::Handle) -> Option<T>) -> Option<T> {
        let mut borrowed = self.borrowed.lock();
        if borrowed.is_none() {
            *borrowed = gix::odb::at(self.pool().join("objects"), Sha1).ok();
        }
        look(borrowed.as_ref()?)
    }

    fn places(&self, id: Id) -> impl Iterator<Item = PathBuf> {
        let name = id.to_string();
        iter::once(self.own.join(&name))
            .chain(iter::once_with(move || self.shared.join("content").join(name)))
    }

    fn is_stored(&self, id: Id) -> bool {
        self.places(id).any(|path| path.exists())
    }

    fn is_borrowed(&self, id: Id) -> bool {
        let look = |objects: &gix::odb::Handle| {
            // Most misses are real, and each would list the packs again.
            let mut objects = objects.clone();
            objects.refresh_never();
            objects.exists(&id.git()).then_some(())
        };
        self.with_borrowed(|objects| objects.packed_object_count().ok().and_then(|_| look(objects)))
            .is_some()
    }

    /// Stores toprope's own bytes, which no repository holds.
    pub fn put(&self, bytes: &[u8]) -> Result<Id> {
        let id = Id::of(bytes).to("write to", &self.own)?;
        if !self.is_stored(id) {
            self.add(id, bytes).to("write to", &self.own)?;
        }
        Ok(id)
    }

    pub fn put_value(&self, value: &impl Serialize) -> Result<Id> {
        self.put(&postcard::to_stdvec(value).map_err(invalid).to("write to", &self.own)?)
    }

    /// Stores the first `length` bytes of a file.
    pub fn put_file(&self, mut file: File, length: u64) -> Result<Id> {
        let mut put = || {
            if length <= MAX_IN_MEMORY {
                let mut bytes = Vec::with_capacity(length as usize);
                (&file).take(length).read_to_end(&mut bytes)?;
                let id = Id::of(&bytes)?;
                if !self.is_borrowed(id) && !self.is_stored(id) {
                    self.add(id, &bytes)?;
                }
                return Ok(id);
            }
            // The copy is hashed, since the file may change meanwhile.
            let mut staged = self.stage()?;
            copy_bytes(&mut file, staged.as_file_mut(), length)?;
            let id = Id::of_file(staged.as_file(), staged.as_file().metadata()?.len())?;
            if !self.is_borrowed(id) && !self.is_stored(id) {
                staged.persist(self.own.join(id.to_string()))?;
            }
            io::Result::Ok(id)
        };
        put().to("write to", &self.own)
    }

    /// Stores git's index. It ends in a checksum of itself, which names it as well as a hash of ours would, and far sooner.
    pub fn put_index(&self, mut file: File, length: u64) -> Result<Id> {
        let mut checksum = [0; 20];
        if file.read_exact_at(&mut checksum, length.saturating_sub(20)).is_err()
            || checksum == [0; 20]
        {
            return self.put_file(file, length);
        }
        let mut put = || {
            // Not a blob's id, so that no file can be given the same.
            let id = Id::hashed(gix::objs::compute_hash(
                Sha1,
                gix::objs::Kind::Tag,
                &[&checksum[..], &length.to_le_bytes()].concat(),
            ))?;
            if !self.is_stored(id) {
                let mut staged = self.stage()?;
                copy_bytes(&mut file, staged.as_file_mut(), length)?;
                staged.persist(self.own.join(id.to_string()))?;
            }
            io::Result::Ok(id)
        };
        put().to("write to", &self.own)
    }

    fn stage(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.own).or_else(|_| {
            fs::create_dir_all(&self.own)?;
            NamedTempFile::new_in(&self.own)
        })
    }

    fn add(&self, id: Id, bytes: &[u8]) -> io::Result<()> {
        let mut staged = self.stage()?;
        staged.write_all(bytes)?;
        staged.persist(self.own.join(id.to_string()))?;
        Ok(())
    }

    fn open(&self, id: Id) -> io::Result<Option<File>> {
        self.places(id).find_map(|path| optional(File::open(path)).transpose()).transpose()
    }

    pub fn get(&self, id: Id) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.open(id).and_then(|file| match file {
            Some(mut file) => file.read_to_end(&mut bytes),
            None => self
                .with_borrowed(|objects| {
                    Some(objects.try_find(&id.git(), &mut bytes).ok()??.data.len())
                })
                .ok_or(io::ErrorKind::NotFound.into()),
        });
        let length = read.to("read", self.own.join(id.to_string()))?;
        bytes.truncate(length);
        Ok(bytes)
    }

    pub fn get_value<T: DeserializeOwned>(&self, id: Id) -> Result<T> {
        postcard::from_bytes(&self.get(id)?)
            .map_err(invalid)
            .to("read", self.own.join(id.to_string()))
    }

    pub fn size(&self, id: Id) -> Option<u64> {
        let stored = self.places(id).find_map(|path| fs::metadata(path).ok());
        stored.map(|metadata| metadata.len()).or_else(|| self.borrowed_size(id))
    }

    pub fn borrowed_size(&self, id: Id) -> Option<u64> {
        self.with_borrowed(|objects| Some(objects.try_header(&id.git()).ok()??.size))
    }

    pub fn write_to(&self, id: Id, target: &mut File) -> io::Result<()> {
        match self.open(id)? {
            Some(mut file) => {
                let length = file.metadata()?.len();
                copy_bytes(&mut file, target, length)
            }
            None => target.write_all(&self.get(id).map_err(io::Error::other)?),
        }
    }
}

pub(crate) fn invalid(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

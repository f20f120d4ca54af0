//! Making a folder hold a recorded tree, with the original's modification times.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{FileType, Mode};

use crate::error::{Context, Result};
use crate::folder::{Folder, copy_bytes, file_type, present, set_times, size};
use crate::scan::{Node, thread_pool};
use crate::stamp::Stamp;
use crate::store::Store;
use crate::tree::{Entry, Kind};

/// Makes `target` hold `wanted`, and gives what a scan of it would see. `had` is an earlier scan of
/// it, if it is in use again. Files are copied from `source` while they are as recorded, and else come from the store.
pub(crate) fn fill(
    store: &Store,
    source: Option<&Path>,
    wanted: &Node,
    target: &Path,
    had: Node,
) -> Result<Node> {
    let threads = wanted.is_large().then(thread_pool).flatten();
    let filler = Filler { store, parallel: threads.is_some() };
    let start = || {
        let source = source.map(Folder::open).transpose()?;
        filler.folder(source.as_ref(), wanted, &Folder::create(target)?, had)
    };
    let filled = match &threads {
        Some(threads) => threads.install(start),
        None => start(),
    };
    // Each stamp is trusted from here on, so a later write must get a later time.
    let now = Stamp::now();
    while Stamp::now() == now {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    filled.to("copy the files to", target)
}

struct Filler<'a> {
    store: &'a Store,
    parallel: bool,
}

impl Filler<'_> {
    fn folder(
        &self,
        source: Option<&Folder>,
        wanted: &Node,
        target: &Folder,
        mut had: Node,
    ) -> io::Result<Node> {
        let is_copied =
            |child: &&Node| !matches!(child.entry.kind, Kind::Withheld | Kind::Unreadable);
        let mut work = Vec::with_capacity(wanted.children.len());
        let mut old = std::mem::take(&mut had.children).into_iter().peekable();
        if had.entry.is_folder() {
            rustix::fs::fchmod(target, Mode::from_raw_mode(0o700))?;
            // Also what no scan records, such as a pipe or a nested repository.
            for (name, _) in target.list()? {
                let child =
                    wanted.position(&name).ok().map(|at| &wanted.children[at]).filter(is_copied);
                if child.is_none() {
                    target.remove_all(name)?;
                }
            }
        }
        for child in wanted.children.iter().filter(is_copied) {
            while old.next_if(|old| old.name < child.name).is_some() {}
            work.push((child, old.next_if(|old| old.name == child.name), had.entry.is_folder()));
        }
        let child =
            |(wanted, had, reused)| self.child(source, wanted, target, had, reused).transpose();
        let children: Vec<Node> = match self.parallel {
            true => work.into_par_iter().filter_map(child).collect::<io::Result<_>>()?,
            false => work.into_iter().filter_map(child).collect::<io::Result<_>>()?,
        };
        let mut entry = wanted.entry;
        if !children
            .iter()
            .map(|child| child.entry)
            .eq(wanted.children.iter().map(|child| child.entry))
        {
            let listing: Vec<_> = children.iter().map(|child| (&child.name, child.entry)).collect();
            entry.id = self.store.put_value(&listing).map_err(io::Error::other)?;
        }
        if let Some(source) = source {
            set_times(target, &rustix::fs::fstat(source)?)?;
        }
        rustix::fs::fchmod(
            target,
            Mode::from_raw_mode(if wanted.name.is_empty() { 0o755 } else { entry.mode.into() }),
        )?;
        Ok(Node { children, ..like(wanted, entry, None) })
    }

    fn child(
        &self,
        source: Option<&Folder>,
        wanted: &Node,
        target: &Folder,
        had: Option<Node>,
        reused: bool,
    ) -> io::Result<Option<Node>> {
        let (name, entry) = (&wanted.name, wanted.entry);
        let is_same = |had: &Node| match target.stat(name).ok().flatten() {
            Some(stat) if entry.is_folder() => {
                had.entry.is_folder()
                    && file_type(&stat) == FileType::Directory
                    && stat.st_mode & 0o500 == 0o500
            }
            Some(stat) if entry.kind == Kind::File && had.entry == entry && stat.st_nlink == 1 => {
                had.stamp == Some(Stamp::of(&stat))
                    && wanted
                        .stamp
                        .is_some_and(|wanted| wanted.modified == Stamp::of(&stat).modified)
            }
            _ => false,
        };
        let had = had.filter(is_same);
        if had.is_none() && reused {
            target.remove_all(name)?;
        }
        let stamp = match entry.kind {
            Kind::Folder => {
                let source = source.and_then(|source| source.folder(name).ok());
                return self
                    .folder(
                        source.as_ref(),
                        wanted,
                        &target.make_folders(name)?,
                        had.unwrap_or_default(),
                    )
                    .map(Some);
            }
            Kind::Bulk => target
                .make_folders(name)
                .and_then(|_| target.set_mode(name, entry.mode.into()))
                .map(|()| None)?,
            Kind::Link => {
                let text = self.store.get(entry.id).map_err(io::Error::other)?;
                rustix::fs::symlinkat(std::ffi::OsStr::from_bytes(&text), target, name)?;
                None
            }
            _ => match had {
                Some(had) => had.stamp,
                None => match self.file(source, wanted, target)? {
                    Some(stamp) => stamp.filter(|_| entry.kind == Kind::File),
                    None => return Ok(None),
                },
            },
        };
        Ok(Some(like(wanted, entry, stamp)))
    }

    /// Gives the new file's stamp, or `None` if its content is nowhere to be had.
    fn file(
        &self,
        source: Option<&Folder>,
        wanted: &Node,
        target: &Folder,
    ) -> io::Result<Option<Option<Stamp>>> {
        let mut original =
            source.map(|source| present(source.file(&wanted.name))).transpose()?.flatten();
        let is_large = wanted.entry.kind == Kind::Large;
        if is_large && original.is_none() {
            return Ok(None);
        }
        let mut file = target.create_file(&wanted.name, 0o600)?;
        let mut is_copied = false;
        if let Some((from, stat)) =
            original.as_mut().filter(|(_, stat)| is_large || wanted.stamp == Some(Stamp::of(stat)))
        {
            copy_bytes(from, &mut file, size(stat))?;
            is_copied = is_large || wanted.stamp == Some(Stamp::of(&rustix::fs::fstat(from)?));
        }
        if !is_copied {
            file.set_len(0)?;
            io::Seek::rewind(&mut file)?;
            self.store.write_to(wanted.entry.id, &mut file)?;
            // A file that was written just before the scan has no stamp to be known by.
            if let Some((from, _)) = original.as_mut().filter(|_| wanted.stamp.is_none()) {
                let mut now = Vec::new();
                io::Read::read_to_end(from, &mut now)?;
                is_copied = now == self.store.get(wanted.entry.id).map_err(io::Error::other)?;
            }
        }
        // Other content than the original's must look new to a build tool.
        if let Some((_, stat)) = original.as_ref().filter(|_| is_copied) {
            set_times(&file, stat)?;
        }
        rustix::fs::fchmod(&file, Mode::from_raw_mode(wanted.entry.mode.into()))?;
        Ok(Some(Stamp::once_the_clock_ticks(&rustix::fs::fstat(&file)?)))
    }
}

fn like(node: &Node, entry: Entry, stamp: Option<Stamp>) -> Node {
    Node {
        entry,
        stamp,
        judged_as_folder: node.judged_as_folder,
        excluded: node.excluded,
        ..Node::named(node.name.clone())
    }
}

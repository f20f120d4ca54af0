//! Hearing of writes as they happen. What it hears is only a hint: a scan says what really changed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::FileType;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::folder::Folder;
use crate::scan::{Hints, is_content};

/// Past this many paths, a whole scan is cheaper than remembering them.
const MOST_HINTS: usize = 50_000;

pub(crate) struct Watcher {
    root: PathBuf,
    /// Nothing if the system has no more to give.
    inotify: Option<OwnedFd>,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    folders: HashMap<i32, PathBuf>,
    hints: Hints,
    hint_count: usize,
    news: News,
    /// Some folder has no watch, so silence proves nothing.
    is_deaf: bool,
}

/// What happened since it was last asked for.
#[derive(Default)]
pub(crate) struct News {
    pub events: Vec<Event>,
    /// Events were lost.
    pub incomplete: bool,
}

#[derive(PartialEq)]
pub(crate) struct Event {
    pub path: PathBuf,
    pub is_folder: bool,
    /// The name now leads to another file than before.
    pub is_new: bool,
}

impl Watcher {
    pub fn new(root: &Path) -> Self {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Self {
            root: root.to_owned(),
            heard: Heard { is_deaf: inotify.is_none(), ..Heard::default() }.into(),
            inotify,
        }
    }

    pub fn is_deaf(&self) -> bool {
        self.heard.lock().is_deaf
    }

    pub fn add(&self, folder: &Path) {
        let Some(inotify) = &self.inotify else { return };
        let writes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let flags = writes
            | names
            | WatchFlags::ONLYDIR
            | WatchFlags::DONT_FOLLOW
            | WatchFlags::EXCL_UNLINK;
        let mut heard = self.heard.lock();
        match inotify::add_watch(inotify, self.root.join(folder), flags) {
            Ok(watch) => drop(heard.folders.insert(watch, folder.to_owned())),
            Err(Errno::NOSPC | Errno::NOMEM) => heard.is_deaf = true,
            // It is gone or closed, which its parent's watch reports.
            Err(_) => {}
        }
    }

    /// Watches a new folder and those in it, and gives what was made there before the watch was.
    pub fn adopt(&self, folder: &Path, wanted: impl Fn(&Path) -> bool) -> Vec<Event> {
        let (mut found, mut waiting) = (Vec::new(), vec![folder.to_owned()]);
        let Ok(root) = Folder::open(&self.root) else { return found };
        while let Some(folder) = waiting.pop().filter(|_| found.len() < MOST_HINTS) {
            if !wanted(&folder) {
                continue;
            }
            self.add(&folder);
            let names = root.folder(&folder).and_then(|folder| folder.list()).unwrap_or_default();
            for (name, kind) in names.into_iter().filter(|(name, _)| is_content(name)) {
                let event = Event {
                    path: folder.join(name),
                    is_folder: kind == FileType::Directory,
                    is_new: true,
                };
                waiting.extend(event.is_folder.then(|| event.path.clone()));
                found.push(event);
            }
        }
        self.heard.lock().news.incomplete |= found.len() >= MOST_HINTS;
        found
    }

    /// Waits for news, and gives it.
    pub fn wait(&self, most: Duration) -> News {
        if self.heard.lock().news.events.is_empty() {
            let mut waited: Vec<_> =
                self.inotify.iter().map(|inotify| PollFd::new(inotify, PollFlags::IN)).collect();
            let _ = rustix::event::poll(&mut waited, most.try_into().ok().as_ref());
        }
        let mut heard = self.heard.lock();
        self.listen(&mut heard);
        std::mem::take(&mut heard.news)
    }

    /// Every path at which something happened since the last call.
    pub fn take_hints(&self) -> Hints {
        let mut heard = self.heard.lock();
        self.listen(&mut heard);
        heard.hints.whole |= heard.is_deaf;
        heard.hint_count = 0;
        std::mem::take(&mut heard.hints)
    }

    fn listen(&self, heard: &mut Heard) {
        let Some(inotify) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        for _ in 0..MOST_HINTS {
            let Ok(event) = reader.next() else { return };
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                (heard.hints.whole, heard.news.incomplete) = (true, true);
            } else if flags.contains(ReadFlags::IGNORED) {
                heard.folders.remove(&event.wd());
            }
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            let Some((folder, name)) = heard.folders.get(&event.wd()).zip(name) else { continue };
            let is_new = flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
            heard.note(Event {
                path: folder.join(name),
                is_folder: flags.contains(ReadFlags::ISDIR),
                is_new,
            });
        }
        // A writer that is as fast as this reader must not keep it for ever.
        (heard.hints.whole, heard.news.incomplete) = (true, true);
    }
}

impl Heard {
    fn note(&mut self, event: Event) {
        let is_repeat =
            self.news.events.last().is_some_and(|last| last.path == event.path && !event.is_new);
        self.hint_count += usize::from(!is_repeat);
        match self.hint_count < MOST_HINTS {
            true => self.hints.add(&event.path),
            false => self.hints.whole = true,
        }
        if self.news.events.len() >= MOST_HINTS {
            self.news.incomplete = true;
        } else if !is_repeat {
            self.news.events.push(event);
        }
    }
}

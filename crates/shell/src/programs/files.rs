//! Paths, and what the line itself has put in files.

use std::path::Path;

use toprope_core::pattern::normalize;

use super::{Job, is_installed};
use crate::walk::{State, Walker};
use crate::word::{Origin, UNKNOWN};
use crate::{Access, PathUse, Word, catalog, wildcard};

const STREAMS: &str = "/dev/null|/dev/zero|/dev/stdin|/dev/stdout|/dev/stderr|/dev/tty|/dev/random|/dev/urandom|/dev/fd/*|/proc/self/fd/*";
const INPUT: &str = "-|/dev/stdin|/dev/fd/0|/proc/self/fd/0";

impl Walker<'_> {
    pub(crate) fn absolute(&self, path: &Word, state: &State) -> Word {
        let joined = if path.text.starts_with('/') {
            path.clone()
        } else {
            Word::join([&state.cwd, path], "/")
        };
        joined.with_text(normalize(Path::new(&joined.text)).to_string_lossy())
    }

    pub(crate) fn path_use(
        &self,
        file: &Word,
        access: Access,
        recursive: bool,
        state: &State,
    ) -> Option<PathUse> {
        let path = self.absolute(file, state);
        if file.text.is_empty() || file.text == "-" || wildcard::matches_any(STREAMS, &path.text) {
            return None;
        }
        let glob = path.glob || path.known().is_none();
        Some(PathUse { path: path.text.replace(UNKNOWN, "*").into(), access, recursive, glob })
    }

    pub(super) fn was_written(&self, file: &Word, state: &State) -> bool {
        !self.written.is_empty() && self.written.contains_key(&self.absolute(file, state).text)
    }

    pub(crate) fn content(&self, file: &Word, state: &State, input: &Word) -> Word {
        self.script_code(file, state, input).unwrap_or_else(Word::anything)
    }

    /// A file's text, if it comes from the line. A file that was there before is judged by its name alone.
    pub(crate) fn script_code(&self, file: &Word, state: &State, input: &Word) -> Option<Word> {
        match file.text.as_str() {
            "/dev/null" => Some(Word::default()),
            text if wildcard::matches_any(INPUT, text) => Some(input.clone()),
            _ => self.written.get(&self.absolute(file, state).text).cloned(),
        }
    }

    pub(crate) fn write(&mut self, file: &Word, text: &Word, appends: bool, state: &State) {
        let content = self.written.entry(self.absolute(file, state).text).or_default();
        if !appends {
            *content = Word::default();
        }
        content.push(text);
        if content.text.len() > crate::bash::MAX_BYTES {
            *content = Word::unknown(content.origin.max(Origin::Anything));
        }
    }

    /// `tar`, when it packs or unpacks.
    pub(super) fn archive(&mut self, job: &mut Job) {
        let archive: Vec<Word> = job.arguments.values("-f").cloned().collect();
        let folder = job.arguments.values("-C").next().cloned().unwrap_or_else(|| ".".into());
        if job.arguments.has("-x") {
            self.touch(job, &archive, Access::Read, false);
            return self.touch(job, &[folder], Access::Write, false);
        }
        self.touch(job, &archive, Access::Write, false);
        job.state.cwd = self.absolute(&folder, &job.state);
        self.touch(job, job.rest, Access::Read, true);
    }

    /// `cp`, `mv`, `ln` and their like.
    pub(super) fn transfer(&mut self, job: &mut Job, moves: bool, deep: bool) {
        let folder = job.arguments.values("-t").next();
        let here = Word::from(".");
        let (target, sources) = match (folder, job.rest) {
            (Some(folder), sources) => (folder, sources),
            (None, [_]) => (&here, job.rest),
            (None, [sources @ .., target]) => (target, sources),
            (None, []) => return,
        };
        let is_folder = folder.is_some() || sources.len() > 1 || target.text.ends_with(['/', '.']);
        let leaves =
            !Path::new(&self.absolute(target, &job.state).text).starts_with(self.context.root);
        for source in sources {
            let inside = Word::join([target, &source.with_text(source.base_name())], "/");
            let target = if is_folder { &inside } else { target };
            self.touch(job, std::slice::from_ref(source), Access::Read, deep);
            self.touch(job, std::slice::from_ref(target), Access::Write, false);
            // A copy of a program is that program under another name.
            let is_program = source.text.contains('/')
                && is_installed(source)
                && catalog::find(source.base_name()).is_some();
            let as_program =
                is_program.then(|| Word::join([&source.as_code(), &"\"$@\"".into()], " "));
            if let Some(text) =
                as_program.or_else(|| self.script_code(source, &job.state, job.input))
            {
                self.write(target, &text, false, &job.state);
            }
        }
        if moves && (leaves || sources.iter().any(|source| source.base_name() == ".git")) {
            self.remove(
                &mut job.command,
                sources,
                target.text == "/dev/null" || sources.iter().any(looks_like_folder),
                &job.state,
            );
        } else if moves {
            self.touch(job, sources, Access::Remove, false);
        }
    }
}

fn looks_like_folder(word: &Word) -> bool {
    !word.base_name().trim_start_matches('.').contains('.')
}

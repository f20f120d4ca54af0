//! Reading an agent's command line without knowing all of its flags.

use std::ffi::OsString;

/// The words after the program, up to any `--`.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a>(pub &'a [OsString]);

impl<'a> Args<'a> {
    pub fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--")
    }

    pub fn has(self, flags: &[&str]) -> bool {
        self.words().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
    }

    /// Each value of a flag, written `--flag VALUE` or `--flag=VALUE`.
    pub fn values(self, flags: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
        let following = self.words().skip(1).map(Some).chain([None]);
        self.words().zip(following).filter_map(|(word, next)| match word.split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => Some(value),
            _ => next.filter(|_| flags.contains(&word)),
        })
    }

    /// Only the named flags, so that a resume keeps the user's choices and drops the prompt.
    pub fn keep(self, switches: &str, valued: &str) -> Vec<String> {
        let listed = |list: &str, word: &str| list.split(' ').any(|flag| flag == word);
        let (mut kept, mut words) = (Vec::new(), self.words());
        while let Some(word) = words.next() {
            if listed(valued, word) {
                kept.extend([word].into_iter().chain(words.next()));
            } else if listed(switches, word)
                || word.split_once('=').is_some_and(|(flag, _)| listed(valued, flag))
            {
                kept.push(word);
            }
        }
        kept.into_iter().map(String::from).collect()
    }
}

/// Adds a flag after the user's own, where every subcommand takes it.
pub(crate) fn append(args: &mut Vec<OsString>, flag: &str) {
    if !Args(args).has(&[flag]) {
        args.insert(Args(args).words().count(), flag.into());
    }
}

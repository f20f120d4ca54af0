//! What simple programs print, since a substitution or a shell may take it.

use super::Job;
use crate::bash::{MAX_BYTES, unescape};
use crate::walk::Walker;
use crate::word::{Origin, UNKNOWN};
use crate::{Impact, Word, wildcard};

pub(super) const SECRET_NAMES: &str = "*TOKEN|*TOKENS|*SECRET*|*PASSWORD*|*PASSWD*|*_PASS|*API_KEY*|*APIKEY*|*_KEY|KEY|*ACCESS_KEY*|*CREDENTIAL*|DATABASE_URL|AWS|AWS_";

impl Walker<'_> {
    pub(super) fn print(&mut self, job: &mut Job) {
        let words = &job.command.words[1..];
        let first = job.rest.first().map(Word::matched).unwrap_or_default();
        let line = |word: Word| Word::join([&word, &"\n".into()], "");
        job.printed = match job.arguments.program.as_str() {
            "echo" => echo(words),
            "printf" => format(words.strip_prefix(&["--".into()]).unwrap_or(words)),
            "cat" if job.rest.is_empty() => job.input.clone(),
            "cat" => Word::join(
                &job.rest
                    .iter()
                    .map(|file| self.content(file, &job.state, job.input))
                    .collect::<Vec<_>>(),
                "",
            ),
            "tee" => {
                job.rest.iter().for_each(|file| {
                    self.write(file, job.input, job.arguments.has("-a"), &job.state)
                });
                job.input.clone()
            }
            "yes" => line(Word::join(job.rest, " ")),
            "pwd" => line(job.state.cwd.clone()),
            "git" => line(self.context.root.to_string_lossy().as_ref().into()),
            "realpath" | "readlink" => line(self.absolute(&first, &job.state)),
            "basename" if job.rest.len() == 1 => line(first.with_text(first.base_name())),
            "dirname" => match first.text.trim_end_matches('/').rsplit_once('/') {
                Some((folder, _)) => {
                    line(first.with_text(if folder.is_empty() { "/" } else { folder }))
                }
                None => line(if first.known().is_some() { ".".into() } else { first }),
            },
            "which" | "command" | "type" if !first.text.contains('/') => {
                line(first.with_text(format!("/usr/bin/{}", first.text)))
            }
            "mktemp" => line(format!("/tmp/tmp.{UNKNOWN}").as_str().into()),
            "true" | "false" | ":" | "test" | "[" | "sleep" | "exit" | "return" => Word::default(),
            _ => Word::unknown(Origin::Names),
        };
    }
}

/// Notes a secret of the environment that is shown: `echo $TOKEN` or `env | grep TOKEN`.
pub(super) fn judge_disclosure(job: &mut Job, pipeline: &str) {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let shows = match job.arguments.program.as_str() {
        "echo" | "printf" => {
            let mut expansions =
                job.command.source.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
            job.printed.known().is_none()
                && job.state.output.is_none()
                && expansions.any(|rest| {
                    let (name, after) =
                        rest.split_at(rest.find(|letter| !is_name(letter)).unwrap_or(rest.len()));
                    name != "KEY"
                        && wildcard::matches_any(SECRET_NAMES, name)
                        && !after.starts_with(":+")
                        && !after.starts_with('+')
                })
        }
        _ => {
            let source = pipeline.split('|').next().unwrap_or_default().trim();
            ["env", "printenv", "set", "export", "export -p"].contains(&source)
                && !job.arguments.has("-v|-c|-q")
                && job.rest.iter().chain(job.arguments.values("-e")).any(|word| {
                    word.text
                        .to_uppercase()
                        .split(|letter| !is_name(letter))
                        .any(|name| wildcard::matches_any(SECRET_NAMES, name))
                })
        }
    };
    if shows {
        job.command.cause(Impact::Secret, "shows a secret of the environment");
    }
}

fn echo(words: &[Word]) -> Word {
    let is_option = |word: &&Word| {
        word.text
            .strip_prefix('-')
            .is_some_and(|rest| !rest.is_empty() && rest.chars().all(|flag| "neE".contains(flag)))
    };
    let (options, words) = words.split_at(words.iter().take_while(is_option).count());
    let has = |flag| options.iter().any(|option| option.text.contains(flag));
    let mut text = Word::join(&words.iter().map(Word::matched).collect::<Vec<_>>(), " ");
    if has('e') {
        text.text = unescape(&text.text);
    }
    text.text.push_str(if has('n') { "" } else { "\n" });
    text
}

/// What `printf` prints.
pub(crate) fn format(words: &[Word]) -> Word {
    let Some((template, values)) = words.split_first() else { return Word::default() };
    let mut values = values.iter().map(Word::matched).peekable();
    let mut printed = Word::default();
    loop {
        let (mut rest, mut took_one) = (template.text.as_str(), false);
        while let Some((before, after)) = rest.split_once('%') {
            printed.push(&template.with_text(unescape(before)));
            let Some((at, kind)) =
                after.char_indices().find(|(_, kind)| kind.is_alphabetic() || *kind == '%')
            else {
                return Word::anything();
            };
            rest = &after[at + kind.len_utf8()..];
            took_one |= kind != '%';
            let value = if kind == '%' { "%".into() } else { values.next().unwrap_or_default() };
            printed.push(&match kind {
                '%' | 's' if at == 0 => value,
                'b' if at == 0 => value.with_text(unescape(&value.text)),
                'q' => value.as_code(),
                's' | 'b' | 'c' => Word::anything(),
                _ => Word::unknown(Origin::Names),
            });
        }
        printed.push(&template.with_text(unescape(rest)));
        if printed.text.len() > MAX_BYTES {
            return Word::anything();
        }
        if !took_one || values.peek().is_none() {
            return printed;
        }
    }
}

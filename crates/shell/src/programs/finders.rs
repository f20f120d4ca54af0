//! Programs that run a command on each of many things: `find`, `xargs` and `parallel`.

use super::Job;
use crate::walk::Walker;
use crate::word::{Origin, UNKNOWN};
use crate::{Access, Impact, Word, wildcard};

/// A command is followed for this many of the things one by one. More are one unknown thing.
const MAX_ITEMS: usize = 32;

impl Walker<'_> {
    pub(super) fn find(&mut self, job: &mut Job) {
        let words = job.command.words.clone();
        let skipped = words[1..]
            .iter()
            .take_while(|word| wildcard::matches_any("-H|-L|-P|-O?", &word.text))
            .count();
        let words = &words[1 + skipped..];
        let (starts, mut expression) = words.split_at(
            words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count(),
        );
        let here = [Word::from(".")];
        let starts = if starts.is_empty() { &here } else { starts };
        self.touch(job, starts, Access::List, true);

        // The names that the tests so far let through, and whether some alternative has no such test.
        let (mut names, mut unnamed, mut named_here) = (Vec::<String>::new(), false, false);
        let (mut negated, mut only_empty) = (false, false);
        let found = |names: &[String], is_open: bool| -> Vec<Word> {
            let any = [UNKNOWN.to_string()];
            let names =
                if is_open || names.len() * starts.len() > MAX_ITEMS { &any } else { names };
            let below = |start: &Word, name: &String| {
                Word::join(
                    [&start.matched(), &Word::unknown(Origin::Names), &name.as_str().into()],
                    "/",
                )
            };
            starts
                .iter()
                .flat_map(|start| names.iter().map(move |name| below(start, name)))
                .collect()
        };
        while let [word, rest @ ..] = expression {
            expression = rest;
            match word.text.as_str() {
                "-name" | "-iname" | "-path" | "-ipath" | "-wholename"
                    if !negated && !rest.is_empty() =>
                {
                    names.push(wildcard::blank_out(
                        &rest[0].text.replace("[co]", "c").replace("[cod]", "c"),
                    ));
                    (expression, named_here) = (&rest[1..], true);
                }
                "-prune" if rest.first().is_some_and(|next| next.text == "-o") => {
                    (names, unnamed, named_here, expression) =
                        (Vec::new(), false, false, &rest[1..]);
                }
                "-o" | "-or" | "," => {
                    (unnamed, named_here, only_empty) = (unnamed || !named_here, false, false)
                }
                "-empty" => only_empty = !negated,
                "-delete" if only_empty => job.command.cause_usual(Impact::Local),
                "-delete" => {
                    job.command.cause_usual(Impact::Local);
                    self.remove(
                        &mut job.command,
                        &found(&names, unnamed || !named_here),
                        false,
                        &job.state,
                    );
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    self.touch(job, rest.get(..1).unwrap_or_default(), Access::Write, false)
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let end = rest
                        .iter()
                        .position(|word| word.text == ";" || word.text == "+")
                        .unwrap_or(rest.len());
                    for file in found(&names, unnamed || !named_here) {
                        self.start(substitute(&rest[..end], "{}", &file), job);
                    }
                    expression = &rest[end..];
                }
                _ => {}
            }
            negated = ["!", "-not"].contains(&word.text.as_str()) || (negated && word.text == "(");
        }
        job.printed = Word::join(&found(&names, unnamed || !named_here), "\n");
    }

    /// `fd … --exec command`.
    pub(super) fn fd(&mut self, job: &mut Job) {
        let Some(exec) = job.arguments.options.iter().find(|flag| flag.name == "-x") else {
            return;
        };
        let mut command: Vec<Word> = job.command.words[exec.at + 1..]
            .iter()
            .take_while(|word| word.text != ";")
            .cloned()
            .collect();
        if !command.iter().any(|word| word.text.contains('{')) {
            command.push("{}".into());
        }
        let own = &job.rest[..job.arguments.positions.partition_point(|at| *at < exec.at)];
        let name = match (job.arguments.values("-e|--extension").next(), own.first()) {
            (Some(ending), _) => format!("{UNKNOWN}.{}", ending.text),
            (None, Some(name)) if name.text != "." => {
                wildcard::blank_out(name.text.trim_matches(['^', '$'])).replace('\\', "\0")
            }
            (None, _) => UNKNOWN.into(),
        };
        let file = format!("{}/{UNKNOWN}/{name}", own.get(1).map_or(".", |folder| &folder.text));
        self.start(substitute(&command, "{}", &file.as_str().into()), job);
    }

    pub(super) fn xargs(&mut self, job: &mut Job) {
        if job.rest.is_empty() {
            return job.printed = job.input.clone();
        }
        job.command.transparent = true;
        let from_file =
            job.arguments.values("-a").next().map(|file| self.content(file, &job.state, job.input));
        let input = from_file.as_ref().unwrap_or(job.input);
        let braces = Word::from("{}");
        let marker = job
            .arguments
            .values("-I|-J|--replace")
            .next()
            .or(job.arguments.has("-i|--replace").then_some(&braces));
        if let Some(marker) = marker.filter(|marker| !marker.text.is_empty()) {
            for line in items(input, |letter| letter == '\n') {
                self.start(
                    substitute(job.rest, &marker.text, &Word { splits: false, ..line }),
                    job,
                );
            }
            return;
        }
        let by_line = job.arguments.has("-0|-d");
        let all = items(input, |letter| letter == '\n' || (!by_line && letter.is_whitespace()));
        let unquoted: Vec<Word> =
            all.iter().map(|item| item.with_text(item.text.replace(['"', '\''], ""))).collect();
        let all = match input.known().and_then(shlex::split).filter(|_| !by_line) {
            Some(words) => words.iter().map(|word| word.as_str().into()).collect(),
            None if by_line => all,
            None => unquoted,
        };
        let batch = job
            .arguments
            .values("-n")
            .next()
            .and_then(|count| count.text.parse().ok())
            .unwrap_or(usize::MAX);
        for batch in all.chunks(batch.max(1)).chain(all.is_empty().then_some(&[][..])) {
            self.start([job.rest, batch].concat(), job);
        }
    }

    pub(super) fn parallel(&mut self, job: &mut Job) {
        let mut groups = job.rest.split(|word| word.text.starts_with(":::"));
        let template = Word::join(groups.next().unwrap_or_default(), " ");
        let listed: Vec<Word> = groups.flatten().map(Word::matched).collect();
        job.command.transparent = true;
        for item in
            if listed.is_empty() { items(job.input, |letter| letter == '\n') } else { listed }
        {
            let line = match &template.text {
                text if text.is_empty() => item,
                text if text.contains("{}") => Word::join(
                    &substitute(std::slice::from_ref(&template), "{}", &item.as_code()),
                    "",
                ),
                _ => Word::join([&template, &item.as_code()], " "),
            };
            self.start_line(&line, job);
        }
    }
}

fn items(input: &Word, is_separator: impl Fn(char) -> bool) -> Vec<Word> {
    let pieces = input.text.split(is_separator).map(str::trim).filter(|piece| !piece.is_empty());
    let items: Vec<Word> = pieces
        .map(|piece| Word { splits: piece.contains(UNKNOWN), ..input.with_text(piece) })
        .collect();
    if items.len() > MAX_ITEMS { vec![Word { splits: true, ..Word::anything() }] } else { items }
}

fn substitute(words: &[Word], marker: &str, item: &Word) -> Vec<Word> {
    let replace = |word: &Word| {
        let pieces: Vec<Word> =
            word.text.split(marker).map(|piece| word.with_text(piece)).collect();
        let mut replaced = Word::default();
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 && replaced.text.len() <= crate::bash::MAX_BYTES {
                replaced.push(item);
            }
            replaced.push(piece);
        }
        replaced
    };
    words.iter().map(replace).collect()
}

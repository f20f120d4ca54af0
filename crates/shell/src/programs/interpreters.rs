//! Python, Node and their like, `awk` and `sed`.

use super::{Call, Job, judge_script_name, tasks};
use crate::catalog::{Role, find};
use crate::walk::Walker;
use crate::word::Origin;
use crate::{Access, Impact, Word, wildcard};

/// A file in one of these places is the program of that name.
const LAUNCHERS: &str = "manage.py|*/manage.py|setup.py|artisan|*/artisan|*bin/*|*.phar";

impl Walker<'_> {
    pub(super) fn interpret(&mut self, job: &mut Job) {
        let arguments = job.arguments;
        let module = arguments
            .options
            .iter()
            .find(|flag| ["-m", "-c"].contains(&flag.name.as_str()))
            .filter(|flag| flag.name == "-m" && arguments.program.starts_with("py"));
        if let Some((flag, module)) = module.and_then(|flag| Some((flag, flag.value.as_ref()?))) {
            let after =
                flag.at + if job.command.words[flag.at].text.ends_with('m') { 2 } else { 1 };
            let name = if find(&module.text).is_some() {
                module.clone()
            } else {
                module.with_text(module.text.replace('.', "/"))
            };
            return self.run_within(
                name,
                job.command.words.clone().get(after..).unwrap_or_default(),
                job,
            );
        }
        let inline: Vec<&Word> = arguments.values_with_role(Role::Script).collect();
        let code = match job.rest {
            _ if !inline.is_empty() => Word::join(inline, "\n"),
            [] => job.input.clone(),
            [file, rest @ ..] => {
                let words = job.command.words.clone();
                let after = &words[arguments.positions[job.rule.named()] + 1..];
                job.command.paths.extend(self.path_use(file, Access::Read, false, &job.state));
                match self.script_code(file, &job.state, job.input) {
                    Some(code) => code,
                    None if wildcard::matches_any(LAUNCHERS, &file.text)
                        && find(file.base_name()).is_some() =>
                    {
                        return self.run_within(file.with_text(file.base_name()), after, job);
                    }
                    None => {
                        if self.follows_processes {
                            tasks::judge_subcommands(&mut job.command, after);
                            self.may_read(&mut job.command, rest, &job.state);
                        }
                        return judge_script_name(&mut job.command, file, after);
                    }
                }
            }
        };
        if code.origin == Origin::Download
            || (code.text == "\0"
                && code.origin > Origin::Names
                && arguments.with_role(Role::Script).next().is_some())
        {
            self.unknown_code(&code);
        }
        self.inline_code(&code, job);
    }

    /// Judges a program that runs in the interpreter's own process, so that the exec gate never sees it.
    fn run_within(&mut self, name: Word, arguments: &[Word], job: &Job) {
        let words = [&[name], arguments].concat();
        let call = Call {
            runner: Some(job.command.clone().into()),
            ..Call::new(words, &job.command.source, job.input)
        };
        self.nested(|walker| walker.run(call, &job.state));
    }

    /// The program, given in options or as the first operand, and the files after it.
    fn program_and_files<'a>(job: &Job<'a>) -> (Word, &'a [Word]) {
        match job.rest {
            [program, files @ ..] if !job.arguments.has("-e|-f") => (program.clone(), files),
            files => (Word::join(job.arguments.values_with_role(Role::Script), "\n"), files),
        }
    }

    pub(super) fn awk(&mut self, job: &mut Job) {
        let (program, files) = Self::program_and_files(job);
        let in_place = job.arguments.values("-i").any(|library| library.text == "inplace");
        self.touch(job, files, if in_place { Access::Write } else { Access::Read }, false);
        let text = program.text.replace("||", "");
        let pipes = text.contains("getline") || text.contains("| \"") || text.contains("|\"");
        if text.contains("system") || (pipes && text.contains('|')) || job.arguments.has("-f") {
            job.command.cause(Impact::Local, "may run other programs");
            self.inline_code(&program, job);
        }
        for (before, after) in text.match_indices('>').map(|(at, _)| text.split_at(at)) {
            let statement = before.rsplit([';', '{', '}']).next().unwrap_or_default();
            if statement.contains("print") {
                job.command.cause_usual(Impact::Local);
                let file = after
                    .trim_start_matches(['>', ' '])
                    .strip_prefix('"')
                    .and_then(|rest| rest.split('"').next());
                self.touch(job, file.map(Word::from).as_slice(), Access::Write, false);
            }
        }
        if job.input.origin == Origin::Names && files.is_empty() {
            job.printed = Word::unknown(Origin::Names);
        }
    }

    pub(super) fn sed(&mut self, job: &mut Job) {
        let rest = job.rest;
        // BSD's `-i` takes the backup's ending as a word of its own.
        job.rest = rest.strip_prefix(&[Word::default()]).unwrap_or(rest);
        let (program, files) = Self::program_and_files(job);
        self.touch(job, files, Access::Read, false);
        if job.arguments.has("-i") {
            job.command.cause_usual(Impact::Local);
            self.touch(job, files, Access::Write, false);
        }
        for statement in program.text.split([';', '\n']) {
            let verb = statement.trim_start_matches(|letter: char| {
                letter.is_ascii_digit() || " ,$!{".contains(letter)
            });
            let flags = match verb.as_bytes() {
                [b's', delimiter, ..] if delimiter.is_ascii() => verb
                    .replace(&format!("\\{}", char::from(*delimiter)), "")
                    .splitn(4, char::from(*delimiter))
                    .nth(3)
                    .map(String::from),
                [b'/', ..] => verb[1..].split_once('/').map(|(_, after)| after.trim_start().into()),
                _ => Some(verb.into()),
            };
            let flags = flags.unwrap_or_default();
            let flags = flags.trim_start_matches(['g', 'p', 'I']);
            if let Some(file) = flags.strip_prefix("w ") {
                self.touch(job, &[file.trim().into()], Access::Write, false);
            } else if let Some(line) = flags.strip_prefix("e ") {
                self.start_line(&program.with_text(line), job);
            } else if flags == "e" {
                self.start_line(&Word::anything(), job);
            }
        }
    }
}

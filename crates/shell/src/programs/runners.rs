//! Programs that start another: wrappers, package runners and shells.

use std::sync::Arc;

use super::{Call, Job, judge_script_name, tasks};
use crate::bash::is_name;
use crate::catalog::{Role, Verb, find};
use crate::walk::{State, Walker};
use crate::{Access, Impact, Word};

impl Walker<'_> {
    /// Follows the command that a program's last words spell.
    pub(super) fn start_rest(&mut self, verb: Verb, job: &mut Job) {
        let first = job.rule.inner_start().unwrap_or(job.rule.named());
        let Some(&start) = job.arguments.positions.get(first) else {
            job.command.transparent = job.rule.impact == Impact::Read
                && job.arguments.with_role(Role::Code).next().is_some();
            return;
        };
        let mut words = job.command.words[start..].to_vec();
        let is_known = |word: Option<&Word>| {
            word.is_some_and(|word| find(package_name(word).base_name()).is_some())
        };
        let follows_switch = job.arguments.options.last().is_some_and(|last| {
            last.at + 1 == start && last.value.is_none() && last.name.len() > 2
        });
        if follows_switch
            && verb != Verb::Again
            && !is_known(words.first())
            && is_known(words.get(1))
        {
            // The first word is the value of an option that the catalog lacks.
            words.remove(0);
        }
        match verb {
            Verb::Line => return job.printed = self.start_line(&Word::join(&words, " "), job),
            // A name alone is most likely one of the project's own scripts.
            Verb::Tool if words.len() == 1 || !is_known(words.first()) => return,
            Verb::Again => words.insert(0, job.command.words[0].clone()),
            Verb::Fetch | Verb::Start if !is_known(words.first()) => {
                job.command.cause(Impact::Install, "downloads a package and runs it")
            }
            _ => {}
        }
        if job.rule.impact != Impact::Read {
            words[0] = package_name(&words[0]);
        }
        job.command.transparent = job.rule.impact == Impact::Read;
        job.printed = self.start(words, job);
    }

    /// Follows a program that the job's starts. Leading `NAME=value` words are its environment.
    pub(super) fn start(&mut self, mut words: Vec<Word>, job: &Job) -> Word {
        let mut state = job.state.clone();
        let is_setting = |word: &&Word| {
            word.text == "-" || word.text.split_once('=').is_some_and(|(name, _)| is_name(name))
        };
        let assignments: Vec<Word> =
            words.drain(..words.iter().take_while(is_setting).count()).collect();
        self.inside(job, |walker| {
            for (word, (name, value)) in
                assignments.iter().filter_map(|word| Some((word, word.text.split_once('=')?)))
            {
                state.set(name, vec![word.with_text(value)]);
                walker.export(name, &mut state);
            }
            let runner = Some(Arc::new(job.command.clone()));
            walker.run(
                Call { assignments, runner, ..Call::new(words, &job.command.source, job.input) },
                &state,
            )
        })
    }

    /// Follows a line that the job's program hands to a shell.
    pub(super) fn start_line(&mut self, code: &Word, job: &Job) -> Word {
        self.inside(job, |walker| walker.script_with(code, None, &job.state, job.input))
    }

    fn inside(&mut self, job: &Job, follow: impl FnOnce(&mut Self) -> Word) -> Word {
        if !self.follows_processes || !self.spend(job.command.words.len() * 64) {
            return Word::anything();
        }
        let outer = self.elsewhere;
        self.elsewhere |= job.rule.step(Verb::Away).is_some();
        let printed = self.nested(follow);
        self.elsewhere = outer;
        printed.unwrap_or_default()
    }

    /// `sh -c code`, `sh file`, or `sh` with code on its input.
    pub(super) fn shell(&mut self, job: &mut Job) {
        let rest = job.rest.strip_prefix(&["-".into()]).unwrap_or(job.rest);
        let (code, name, arguments) = match rest {
            [code, more @ ..] if job.arguments.has("-c") => {
                (code.clone(), more.first(), more.get(1..).unwrap_or_default())
            }
            [file, arguments @ ..] if !job.arguments.has("-s") => {
                job.command.paths.extend(self.path_use(file, Access::Read, false, &job.state));
                let Some(code) = self.script_code(file, &job.state, job.input) else {
                    job.command.cause(Impact::Local, "runs a script");
                    if self.follows_processes {
                        tasks::judge_subcommands(&mut job.command, arguments);
                    }
                    return judge_script_name(&mut job.command, file, arguments);
                };
                (code, Some(file), arguments)
            }
            arguments => (job.input.clone(), None, arguments),
        };
        job.command.transparent = true;
        let mut state: State = job.state.clone();
        name.into_iter().for_each(|name| state.export("0", name.clone()));
        let input = if code == *job.input { &Word::default() } else { job.input };
        job.printed =
            self.inside(job, |walker| walker.script_with(&code, Some(arguments), &state, input));
    }
}

/// `prettier` of `prettier@3` and `ruff` of `ruff==1.0`.
fn package_name(word: &Word) -> Word {
    let version = word
        .text
        .char_indices()
        .skip(1)
        .find(|&(at, letter)| letter == '@' || word.text[at..].starts_with("=="));
    version.map_or_else(|| word.clone(), |(at, _)| word.with_text(&word.text[..at]))
}

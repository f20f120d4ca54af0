//! What a rule's `@verbs` and a program's options add to a command.

use super::{Job, printing, sql, tasks};
use crate::catalog::{Role, Step, Verb};
use crate::walk::Walker;
use crate::word::Origin;
use crate::{Access, Word};

impl Walker<'_> {
    pub(super) fn apply_steps(&mut self, job: &mut Job) {
        self.option_paths(job);
        for &step in &job.rule.steps {
            self.step(step, job);
        }
        for code in job.arguments.values_with_role(Role::Code) {
            job.printed = self.start_line(code, job);
        }
    }

    fn option_paths(&mut self, job: &mut Job) {
        let arguments = job.arguments;
        for folder in arguments.values_with_role(Role::Folder) {
            job.state.cwd = self.absolute(folder, &job.state);
        }
        let uploads = arguments.values_with_role(Role::Uploads).filter_map(|value| {
            let (field, file) = value.text.split_once(['@', '<'])?;
            (field.is_empty() || field.ends_with('='))
                .then(|| value.with_text(file.split(';').next().unwrap_or(file)))
        });
        let read: Vec<Word> =
            arguments.values_with_role(Role::Reads).cloned().chain(uploads).collect();
        self.touch(job, &read, Access::Read, false);
        let written: Vec<Word> = arguments.values_with_role(Role::Writes).cloned().collect();
        self.touch(job, &written, Access::Write, false);
    }

    fn step(&mut self, step: Step, job: &mut Job) {
        let here = [Word::from(".")];
        let chosen = match step.select(job.rest) {
            [] if job.rule.step(Verb::Here).is_some() => &here,
            chosen => chosen,
        };
        let deep = job.rule.step(Verb::Tree).is_some()
            || job.arguments.with_role(Role::Deep).next().is_some();
        match step.verb {
            Verb::List => self.touch(job, chosen, Access::List, deep),
            Verb::Read => self.touch(job, chosen, Access::Read, deep),
            Verb::Write => self.touch(job, chosen, Access::Write, deep),
            Verb::Unlink => self.touch(job, chosen, Access::Remove, deep),
            Verb::Remove => self.remove(&mut job.command, chosen, deep, &job.state),
            Verb::Copy | Verb::Move => self.transfer(job, step.verb == Verb::Move, deep),
            Verb::Run | Verb::Start | Verb::Fetch | Verb::Tool | Verb::Again | Verb::Line => {
                self.start_rest(step.verb, job)
            }
            Verb::Dashes => {
                let words =
                    job.command.words.iter().skip_while(|word| {
                        !["--", "-c", "--command"].contains(&word.text.as_str())
                    });
                job.printed = self.start(words.skip(1).cloned().collect(), job);
            }
            Verb::Script => {
                let file = &job.arguments.operands[job.rule.named() - 1];
                tasks::judge_script_name(&mut job.command, file, job.rest);
            }
            Verb::Code => {
                let code =
                    Word::join(job.arguments.values_with_role(Role::Script).chain(chosen), "\n");
                self.inline_code(&code, job);
            }
            Verb::Archive => self.archive(job),
            Verb::Revisions => {
                let files: Vec<Word> = chosen
                    .iter()
                    .map(|word| word.with_text(word.text.rsplit(':').next().unwrap_or_default()))
                    .collect();
                self.may_read(&mut job.command, &files, &job.state);
                self.git(job);
            }
            Verb::Lines => chosen.iter().for_each(|line| _ = self.start_line(line, job)),
            Verb::Input if job.input.text != "\0" && job.rest.len() <= 1 => {
                _ = self.start_line(job.input, job)
            }
            Verb::Task => tasks::judge_tasks(&mut job.command, chosen),
            Verb::Shell => self.shell(job),
            Verb::Interpret => self.interpret(job),
            Verb::Sql => sql::judge(job, chosen),
            Verb::Awk => self.awk(job),
            Verb::Sed => self.sed(job),
            Verb::Find if job.arguments.program.starts_with("fd") => self.fd(job),
            Verb::Find => self.find(job),
            Verb::Xargs => self.xargs(job),
            Verb::Parallel => self.parallel(job),
            Verb::Git => self.git(job),
            Verb::Names => job.printed = Word::unknown(Origin::Names),
            Verb::Filter if job.command.paths.is_empty() => job.printed = job.input.clone(),
            Verb::Download => self.download(job),
            Verb::Setup => job.printed = Word::default(),
            Verb::Print => self.print(job),
            Verb::Filter | Verb::Input | Verb::Tree | Verb::Here | Verb::Away => {}
        }
        if self.follows_processes && matches!(step.verb, Verb::Filter | Verb::Print) {
            printing::judge_disclosure(job, &self.pipeline);
        }
    }

    pub(super) fn touch(&self, job: &mut Job, files: &[Word], access: Access, deep: bool) {
        job.command
            .paths
            .extend(files.iter().filter_map(|file| self.path_use(file, access, deep, &job.state)));
    }

    fn download(&mut self, job: &mut Job) {
        job.printed = Word::unknown(Origin::Download);
        let named = job.rest.iter().map(|url| url.with_text(url.base_name()));
        for file in job.arguments.values_with_role(Role::Writes).cloned().chain(named) {
            self.write(&file, &job.printed, false, &job.state);
        }
    }
}

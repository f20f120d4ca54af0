//! Shell lines, host commands, and programs at the exec gate.

use std::path::Path;

use toprope_core::pattern::wildcard_matches;
use toprope_core::{Action, ActionKind, Decision, Effect, Layer, Profile};
use toprope_shell::{Access, Command, Fault, Impact, Match, Pattern, analyze_argv, analyze_line};

use super::judge::{Fit, Judge, doubtful, stricter};
use super::profiles::Topic;
use crate::Rule;

const HTTP_CLIENTS: [&str; 6] = ["curl", "wget", "http", "https", "xh", "xhs"];
const BUILD_TOOLS: [&str; 5] = ["make", "gmake", "cmake", "ninja", "meson"];

/// A command, and how it came to be judged.
#[derive(Clone, Copy)]
struct Sighting<'a> {
    command: &'a Command,
    /// The whole line, or none at the exec gate.
    line: Option<&'a str>,
    /// The exec gate will see whatever the text does not tell.
    gated: bool,
    /// Other commands of the line do its work, so that a bare `*` has no need to judge it.
    scaffolding: bool,
}

impl Judge<'_> {
    pub(super) fn line(&mut self, line: &str, on_host: bool) {
        let analysis = analyze_line(line, &self.shell_context());
        let is_scaffolding = |command: &Command| {
            command.transparent || (command.words.is_empty() && command.unknown.is_none())
        };
        let has_work = !analysis.commands.iter().all(is_scaffolding);
        for command in &analysis.commands {
            self.part = Some(command.source.clone());
            let seen = Sighting {
                command,
                line: Some(line),
                gated: self.context.gated && !on_host,
                scaffolding: has_work && is_scaffolding(command),
            };
            let verdict = self.command_verdict(seen);
            let asks = verdict.as_ref().is_some_and(|verdict| verdict.effect == Effect::Ask);
            // Inside a session the shim will ask for the host's authority: let one answer give both.
            if on_host || (asks && self.context.gated && command.needs_host) {
                self.host_command(seen, verdict);
            } else {
                self.note(verdict, || spelled(ActionKind::Shell, seen));
            }
            command.paths.iter().for_each(|used| self.path_use(used));
        }
        self.part = None;
        if let Some(fault) = &analysis.fault {
            self.fault(line, fault, on_host);
        }
    }

    pub(super) fn exec(&mut self, argv: &[String]) {
        for command in &analyze_argv(argv, &self.shell_context()).commands {
            let seen = Sighting { command, line: None, gated: true, scaffolding: false };
            let verdict = self.command_verdict(seen);
            match verdict.as_ref().map(|verdict| verdict.effect) {
                Some(Effect::Ask) if self.is_throwaway(command) => {}
                Some(Effect::Ask) if command.needs_host => self.host_command(seen, verdict),
                _ => self.note(verdict, || spelled(ActionKind::Shell, seen)),
            }
        }
    }

    fn shell_context(&self) -> toprope_shell::Context<'_> {
        let roots = self.policy.roots();
        toprope_shell::Context {
            cwd: self.context.cwd,
            root: roots.project,
            home: roots.home,
            catalog: &self.policy.catalog,
        }
    }

    fn command_verdict(&self, seen: Sighting) -> Option<Decision> {
        let mut verdict = self
            .weigh(|rule| command_fit(rule, ActionKind::Shell, seen), self.command_profile(seen));
        for rule in self
            .policy
            .layers
            .iter()
            .flat_map(|layer| &layer.forbidden)
            .filter(|_| !self.policies_only)
        {
            let forbidden = match command_fit(rule, ActionKind::Shell, seen) {
                Fit::No => continue,
                Fit::Maybe => doubtful(rule, Effect::Ask),
                Fit::Broadly | Fit::ByName => Decision { pauses: true, ..rule.decision() },
            };
            verdict = stricter(verdict, Some(forbidden));
        }
        verdict
    }

    fn host_command(&mut self, seen: Sighting, as_shell: Option<Decision>) {
        const WHERE: &str = "it runs outside the sandbox, with your own credentials";
        let as_shell = as_shell.map(|verdict| match verdict.effect {
            Effect::Ask => Decision { reason: format!("{}; {WHERE}", verdict.reason), ..verdict },
            _ => verdict,
        });
        self.note(as_shell, || spelled(ActionKind::Shell, seen));
        // What the host's program starts in turn, as `docker exec` does, is part of the one loan.
        let is_the_loan = seen.command.needs_host
            || seen.line.is_none_or(|line| line.trim() == seen.command.source.trim());
        let by_profile = self.by_profile(Topic::Host, WHERE);
        if is_the_loan || !self.has_host_part(seen) {
            let seen =
                Sighting { gated: false, scaffolding: false, line: seen.line.or(Some("")), ..seen };
            self.note(
                self.weigh(|rule| command_fit(rule, ActionKind::Host, seen), by_profile),
                || spelled(ActionKind::Host, seen),
            );
        }
    }

    fn has_host_part(&self, seen: Sighting) -> bool {
        let program = seen.line.and_then(|line| line.split_whitespace().next());
        program.is_some_and(|program| self.policy.catalog.host_programs().contains(&program))
            && seen.command.program.as_deref() != program
    }

    fn command_profile(&self, seen: Sighting) -> Option<Decision> {
        let (command, profile) = (seen.command, self.profile()?);
        let at_gate = seen.line.is_none();
        // The gate lets local work through, since the tree's mount already says whether it may write.
        let effects = command
            .effects
            .iter()
            .filter(|effect| !at_gate || !matches!(effect.impact, Impact::Read | Impact::Local))
            .filter(|effect| effect.impact != Impact::Remote || !self.is_left_to_proxy(seen));
        let worst = effects.rev().max_by_key(|effect| Topic::from(effect.impact).effect(profile));
        let by_effect = worst.and_then(|effect| {
            self.by_profile(effect.impact.into(), format!("this command {}", effect.reason))
        });
        let by_ignorance = match &command.unknown {
            _ if at_gate => None,
            // The gate does not stop programs that the catalog lacks, so it cannot stand in where those are denied.
            Some(_) if seen.gated && Topic::UnknownProgram.effect(profile) == Effect::Allow => None,
            Some(why) => self.by_profile(Topic::UnknownText, why),
            None if command.catalogued || command.transparent || command.words.is_empty() => None,
            None => {
                self.by_profile(Topic::UnknownProgram, "the catalog does not know this program")
            }
        };
        let swapped = (!at_gate
            && !command.plain
            && !command.words.is_empty()
            && profile == Profile::Observer)
            .then(|| {
                self.by_profile(
                    Topic::UnknownText,
                    "a variable, option or folder could make it run other code",
                )
            });
        stricter(stricter(by_effect, by_ignorance), swapped.flatten())
    }

    /// The profile yields to a rule that names the host, and the proxy holds each request to that rule.
    fn is_left_to_proxy(&self, Sighting { command, gated, .. }: Sighting) -> bool {
        let is_client = command.program.as_deref().is_some_and(|name| HTTP_CLIENTS.contains(&name));
        let mut words = command.words.iter().skip(1).filter_map(|word| word.known());
        gated && is_client && words.any(|word| self.names_host_of(word))
    }

    /// What could not be analysed could be any command.
    fn fault(&mut self, line: &str, fault: &Fault, on_host: bool) {
        let cause = fault.to_string().replace("\nhelp: ", "; ");
        let command = Command::unknown(cause.clone());
        let seen =
            Sighting { command: &command, line: Some(line), gated: false, scaffolding: false };
        self.note(
            Some(Decision::new(Effect::Ask, Layer::Builtin, "unreadable line", cause.as_str())),
            || spelled(ActionKind::Shell, seen),
        );
        let verdict = self
            .command_verdict(seen)
            .filter(|verdict| verdict.effect == Effect::Deny)
            .map(|verdict| Decision { reason: cause, ..verdict });
        match on_host {
            true => self.host_command(seen, verdict),
            false => self.note(verdict, || spelled(ActionKind::Shell, seen)),
        }
    }

    /// Whether a command touches only scratch space or ignored build output, as those of test suites do.
    fn is_throwaway(&self, command: &Command) -> bool {
        let (project, tree) = (self.policy.project(), self.context.tree);
        let is_git = command.program.as_deref() == Some("git");
        // A build script runs `make install` with a prefix inside its own output.
        let builds =
            command.program.as_deref().is_some_and(|program| BUILD_TOOLS.contains(&program));
        let stays_here = builds
            || command.effects.iter().all(|effect| {
                matches!(effect.impact, Impact::Read | Impact::Local | Impact::Destroy) || is_git
            });
        let throwaway = |path: &Path| {
            let path = tree.resolve(path);
            self.is_scratch(&path) || (!is_git && tree.is_ignored(project, &path))
        };
        // `make clean` hands `rm` the patterns that matched nothing.
        let is_void = |path: &Path| {
            let lacks = |found: std::path::PathBuf| found.symlink_metadata().is_err();
            command.program.as_deref() == Some("rm")
                && path.starts_with(project)
                && path.parent().is_some_and(|folder| tree.resolve(folder) == folder)
                && tree.locate(path).is_some_and(lacks)
        };
        let mut changed = command
            .paths
            .iter()
            .filter(|used| used.access >= Access::Write)
            .map(|used| &used.path)
            .peekable();
        let mut words = command.words.iter().skip(1).filter_map(|word| word.known());
        let all_throwaway = match changed.peek() {
            Some(_) if !is_git => changed.all(|path| throwaway(path) || is_void(path)),
            _ => {
                let folder =
                    words.clone().skip_while(|word| !is_git || *word != "-C").nth(1).unwrap_or(".");
                throwaway(&self.context.cwd.join(folder))
                    && !words
                        .any(|word| project.to_str().is_some_and(|project| word.contains(project)))
            }
        };
        stays_here && !command.needs_host && all_throwaway
    }
}

fn command_fit(rule: &Rule, kind: ActionKind, seen: Sighting) -> Fit {
    let is_for_another = |subject| !seen.command.involves(subject);
    if !rule.is_for(kind) || rule.subject.as_deref().is_some_and(is_for_another) {
        return Fit::No;
    }
    let pattern = Pattern::new(&rule.resource);
    let names = pattern.program().is_some();
    match seen.line {
        _ if !rule.restricts() => {
            return Fit::of(rule.is_bare() || pattern.covers(seen.command), names);
        }
        None if !names => return Fit::No,
        _ if rule.is_bare() => return Fit::of(!seen.scaffolding, false),
        // No single command holds a pipe or a list, so such a pattern is for the line.
        Some(line)
            if rule.resource.contains(['|', ';', '&', '>'])
                && wildcard_matches(&rule.resource, line.trim()) =>
        {
            return Fit::Broadly;
        }
        _ => {}
    }
    match pattern.catches(seen.command) {
        Match::Yes => Fit::of(true, names),
        Match::Maybe if !(seen.gated && names) => Fit::Maybe,
        Match::Maybe | Match::No => Fit::No,
    }
}

/// The same for a command's text and for its real argv. With no known program, only that very line is covered.
fn spelled(kind: ActionKind, seen: Sighting) -> Action {
    let Some(program) = seen.command.program.as_ref().filter(|_| seen.command.unknown.is_none())
    else {
        return Action::new(kind, seen.line.unwrap_or(&seen.command.source).replace('*', "?"));
    };
    let arguments = seen.command.words.iter().skip(1).map(|word| match word.known() {
        Some(text) if seen.line.is_none_or(str::is_empty) || kind == ActionKind::Host => {
            text.replace('*', "?")
        }
        Some(text) => text.into(),
        None => word.to_string().replace('…', "*"),
    });
    Action::new(kind, [program.clone()].into_iter().chain(arguments).collect::<Vec<_>>().join(" "))
}

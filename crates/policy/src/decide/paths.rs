//! Files and folders, whether a tool or a command uses them.

use std::path::Path;

use toprope_core::pattern::{PathPattern, normalize};
use toprope_core::{Action, ActionKind, Decision, Effect, Layer};
use toprope_shell::{Access, PathUse};

use super::judge::{Fit, Judge, stricter};
use super::profiles::Topic;
use crate::settings::OWN_FOLDER;
use crate::{Rule, secrets};

const TEMPORARY: [&str; 7] = [
    "/tmp",
    "/var/tmp",
    "/dev/shm",
    "/dev/null",
    "/private/tmp",
    "/var/folders",
    "/private/var/folders",
];
/// A name that no rule is written for, to see whether a pattern matches any name.
const ANY_NAME: &str = "\u{1}";

/// One use of one path, which is absolute and has no `.` or `..`.
#[derive(Clone, Copy)]
struct Touch<'a> {
    kind: ActionKind,
    path: &'a Path,
    is_dir: bool,
    /// All that is below it is used too.
    whole: bool,
    removes: bool,
    /// A command uses it, so that listing it needs no rule of its own.
    by_command: bool,
}

impl<'a> Touch<'a> {
    fn new(kind: ActionKind, path: &'a Path) -> Self {
        Self { kind, path, is_dir: false, whole: false, removes: false, by_command: false }
    }
}

impl Judge<'_> {
    pub(super) fn path_action(&mut self, kind: ActionKind, resource: &str) {
        let path = self.policy.absolute(Path::new(resource), self.context.cwd);
        let whole =
            matches!(kind, ActionKind::Grep | ActionKind::Glob | ActionKind::ExternalDirectory);
        self.touch(
            Touch { whole, is_dir: resource.ends_with('/'), ..Touch::new(kind, &path) },
            Effect::Deny,
        );
    }

    pub(super) fn path_use(&mut self, used: &PathUse) {
        let kind = match used.access {
            Access::List => ActionKind::Glob,
            Access::Read => ActionKind::Read,
            Access::Write | Access::Remove => ActionKind::Edit,
        };
        let touch = Touch {
            whole: used.recursive,
            removes: used.access == Access::Remove,
            by_command: true,
            ..Touch::new(kind, &used.path)
        };
        self.touch(touch, Effect::Deny);
        if used.glob && kind != ActionKind::Glob {
            // A lone `*` may stand for a name that the text does not give, so what it expands to is only a guess.
            let at_most = if used.path.ends_with("*") { Effect::Ask } else { Effect::Deny };
            if at_most == Effect::Deny || !self.context.gated {
                for path in self.context.tree.expand(&used.path) {
                    self.touch(Touch { path: &path, ..touch }, at_most);
                }
            }
        }
    }

    pub(super) fn read_as_named(&mut self, path: &Path, is_dir: bool) {
        let touch = Touch { is_dir, ..Touch::new(ActionKind::Read, path) };
        let verdict =
            self.path_verdict(touch, true).filter(|verdict| verdict.effect == Effect::Deny);
        self.note(verdict, || Action::new(ActionKind::Read, path.to_string_lossy()));
    }

    /// Judges the path by its name and by where its links lead.
    fn touch(&mut self, touch: Touch, at_most: Effect) {
        let (tree, named) = (self.context.tree, normalize(touch.path));
        let real = match (touch.removes, touch.path.parent(), touch.path.file_name()) {
            (true, Some(folder), Some(name)) => tree.resolve(folder).join(name),
            _ => tree.resolve(touch.path),
        };
        let touch = Touch { is_dir: touch.is_dir || tree.is_dir(&real), ..touch };
        let mut verdict = self.path_verdict(Touch { path: &real, ..touch }, true);
        if named != real {
            verdict = stricter(verdict, self.path_verdict(Touch { path: &named, ..touch }, false));
        }
        let verdict =
            verdict.filter(|verdict| !touch.by_command || verdict.effect != Effect::Allow);
        let verdict =
            verdict.map(|verdict| Decision { effect: verdict.effect.min(at_most), ..verdict });
        self.note(verdict, || Action::new(touch.kind, real.to_string_lossy()));
    }

    /// Where a path lies is known only once its links are followed, which `is_real` says.
    fn path_verdict(&self, touch: Touch, is_real: bool) -> Option<Decision> {
        if touch.kind == ActionKind::Edit
            && !self.policies_only
            && let Some(denial) = self.protection(touch)
        {
            return Some(denial);
        }
        let home = self.policy.roots().home;
        let outside = !touch.path.starts_with(self.policy.project());
        let guards_secrets = match touch.kind {
            ActionKind::Glob => false,
            ActionKind::Edit => outside && !self.is_scratch(touch.path),
            _ => true,
        };
        let secret =
            guards_secrets.then(|| secrets::secret_at(touch.path, touch.is_dir, home)).flatten();
        let mut by_profile = match secret {
            Some(_) => {
                self.by_profile(Topic::Secret, format!("{} holds secrets", self.shown(touch.path)))
            }
            None if is_real => self.place_profile(touch, outside),
            None => None,
        };
        let fit_as = |kind, with_any_action: bool| {
            move |rule: &Rule| {
                let applies =
                    rule.action == Some(kind) || (with_any_action && rule.action.is_none());
                if applies { self.path_fit(rule, touch, secret) } else { Fit::No }
            }
        };
        // Rules for `external_directory` and `read` also judge the actions that imply them.
        let mut implied = None;
        let implications = [
            (ActionKind::ExternalDirectory, outside && is_real),
            (
                ActionKind::Read,
                matches!(touch.kind, ActionKind::Grep | ActionKind::Glob) && !touch.by_command,
            ),
        ];
        for (kind, _) in
            implications.into_iter().filter(|(kind, applies)| *applies && *kind != touch.kind)
        {
            let with_profile = self.weigh(fit_as(kind, false), by_profile.clone());
            let alone = self.weigh(fit_as(kind, false), None);
            by_profile = by_profile.filter(|_| {
                with_profile != alone
                    || alone.as_ref().is_some_and(|rule| rule.effect != Effect::Allow)
            });
            implied = stricter(implied, alone);
        }
        let lists = touch.by_command && touch.kind == ActionKind::Glob;
        stricter(self.weigh(fit_as(touch.kind, !lists), by_profile), implied)
    }

    fn path_fit(&self, rule: &Rule, touch: Touch, secret: Option<&Path>) -> Fit {
        let Some(pattern) = rule.path.as_ref().filter(|_| !rule.is_bare()) else {
            return Fit::of(rule.is_bare(), false);
        };
        let roots = self.policy.roots();
        let matches = |path: &Path, is_dir| match rule.restricts() {
            true => pattern.matches_generously(path, is_dir, roots),
            false => pattern.matches(path, is_dir, roots),
        };
        let reached = matches(touch.path, touch.is_dir)
            || (touch.whole && matches(&touch.path.join(ANY_NAME), false))
            || (rule.restricts() && self.takes_along(touch, pattern));
        // `src/**` does not name `src/.env`, since it would match any other name in its place.
        let names = || match secret {
            Some(secret) => !matches(&secret.with_file_name(ANY_NAME), true),
            None => {
                !matches(&Path::new("/").join(ANY_NAME), true)
                    && rule.resource.contains(|c| !"*/.".contains(c))
            }
        };
        Fit::of(reached, reached && names())
    }

    /// Whether removing a folder of the project removes something that the pattern names.
    fn takes_along(&self, touch: Touch, pattern: &PathPattern) -> bool {
        touch.removes
            && !self.policy.project().starts_with(touch.path)
            && pattern.names_something_in(touch.path, self.policy.roots())
    }

    fn protection(&self, touch: Touch) -> Option<Decision> {
        let project = self.policy.project();
        let mut rules = self.policy.layers.iter().flat_map(|layer| &layer.protected);
        let inside = touch.path.starts_with(project);
        let protects = |rule: &&Rule| {
            (inside || rule.resource.starts_with(['~', '/', '.']) && rule.resource.contains('/'))
                && self.path_fit(rule, touch, None) != Fit::No
        };
        if let Some(rule) = rules.find(protects) {
            return Some(rule.decision());
        }
        let own = |folder: &Path| touch.path.starts_with(folder) && !project.starts_with(folder);
        (own(&project.join(&OWN_FOLDER[1..]))
            || self.policy.snapshot.own_folders.iter().any(|folder| own(folder)))
        .then(|| {
            Decision::new(
                Effect::Deny,
                Layer::Builtin,
                "protected .toprope/",
                "toprope's own files are always protected",
            )
        })
    }

    fn place_profile(&self, touch: Touch, outside: bool) -> Option<Decision> {
        let (path, sandbox) = (touch.path, &self.policy.sandbox);
        let within =
            |folders: &[std::path::PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        let (topic, does) = match touch.kind {
            ActionKind::Edit if self.is_scratch(path) => (Topic::Scratch, "changes scratch space"),
            ActionKind::Edit if outside && !within(&sandbox.write) => {
                (Topic::OutsideProject, "writes outside the project")
            }
            ActionKind::Edit
                if [".git/hooks", ".git/config"]
                    .iter()
                    .any(|setup| path.starts_with(self.policy.project().join(setup))) =>
            {
                (Topic::GitSetup, "changes what git itself runs")
            }
            ActionKind::Edit => (Topic::Local, "changes a file of the project"),
            ActionKind::ExternalDirectory
                if outside
                    && !self.is_scratch(path)
                    && !within(&sandbox.read)
                    && !within(&sandbox.write) =>
            {
                (Topic::OutsideProject, "works outside the project")
            }
            ActionKind::Read | ActionKind::Grep
                if outside
                    && touch.whole
                    && secrets::holds_secrets(path, self.policy.roots().home) =>
            {
                (Topic::Secret, "reads a whole folder that holds secrets")
            }
            _ => (Topic::Read, "only reads"),
        };
        self.by_profile(topic, format!("it {does}: {}", self.shown(path)))
    }

    /// A temporary folder is not scratch space where the project or the home folder is kept in it.
    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        let roots = self.policy.roots();
        let holds_work = |temporary| {
            let top = path
                .strip_prefix(temporary)
                .ok()
                .and_then(|rest| rest.iter().next())
                .map(|name| Path::new(temporary).join(name));
            top.is_some_and(|top| roots.project.starts_with(&top) || roots.home.starts_with(&top))
        };
        !path.starts_with(roots.project)
            && (self.context.scratch.iter().any(|folder| path.starts_with(folder))
                || TEMPORARY
                    .into_iter()
                    .any(|temporary| path.starts_with(temporary) && !holds_work(temporary)))
    }

    fn shown<'p>(&self, path: &'p Path) -> std::path::Display<'p> {
        path.strip_prefix(self.policy.project())
            .ok()
            .filter(|rest| *rest != Path::new(""))
            .unwrap_or(path)
            .display()
    }
}

//! Context by path: handing the agent a document before its first edit under some paths.

use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use toprope_core::files::read_text;
use toprope_core::pattern::normalize;
use toprope_core::protocol::ToolCall;
use toprope_core::{Action, ActionKind, Event, EventKind, Referee};
use toprope_policy::Policy;
use toprope_policy::file::Guide;
use toprope_shell::{Access, Context, analyze_line};

use crate::{Error, Session};

/// Agents cut a hook's longer replies short.
const MAX_BYTES: usize = 8000;

impl Session {
    /// The text of each document that is due before this call. A hook's other words reach the model only after
    /// the edit, so the call is sent back with these.
    pub(super) fn guides_for(&self, call: &ToolCall) -> Result<Option<String>, Error> {
        let policy = self.policy();
        if policy.guides().next().is_none() {
            return Ok(None);
        }
        let edited = edited_paths(&policy, call);
        let mut due = Vec::new();
        for guide in policy.guides() {
            let is_covered = |path: &&PathBuf| {
                guide.paths.iter().any(|pattern| pattern.matches(path, false, policy.roots()))
            };
            if let Some(path) = edited.iter().find(is_covered)
                && self
                    .remember(|kept| kept.guides.insert((call.subagent.clone(), guide.name())))?
            {
                due.extend(self.hand_over(&policy, guide, path).map(|text| (guide.name(), text)));
            }
        }
        let share = MAX_BYTES / due.len().max(1);
        let texts: Vec<_> =
            due.iter().map(|(name, (place, text))| quote(name, place, text, share)).collect();
        Ok((!texts.is_empty()).then(|| {
            format!(
                "This is not a refusal, but nothing was changed yet. The project's guidance for these files follows. \
                 Read it, then make the change again in keeping with it.\n\n{}",
                texts.join("\n\n")
            )
        }))
    }

    /// Finds and reads the document, and records what came of that.
    fn hand_over(
        &self,
        policy: &Policy,
        guide: &Guide,
        edited: &Path,
    ) -> Option<(PathBuf, String)> {
        let found = guide
            .places(policy)
            .into_iter()
            .find_map(|place| Some((place.clone(), self.read_guide(policy, &place)?)));
        let name = guide.name();
        let detail = match &found {
            Some((_, text)) => format!(
                "gave {name} ({} bytes, blake3 {:.16})",
                text.len(),
                blake3::hash(text.as_bytes()).to_hex()
            ),
            None => {
                let missing = format!(
                    "{name}, which `[[context]]` names, is missing or cannot be read, so the agent did not get it"
                );
                self.remark(missing.clone());
                missing
            }
        };
        let edited = edited.strip_prefix(policy.project()).unwrap_or(edited);
        self.record(
            Event::new(EventKind::Context, detail)
                .about(&Action::new(ActionKind::Edit, edited.to_string_lossy())),
        );
        found
    }

    /// The agent can put a link in a document's place, so what counts is the file that was opened.
    fn read_guide(&self, policy: &Policy, place: &Path) -> Option<String> {
        let Ok(relative) = place.strip_prefix(policy.project()) else {
            return (place.is_file() && policy.hides(place, false).is_none())
                .then(|| read_text(place).ok())?;
        };
        let tree = fs::canonicalize(self.workspace.path()).ok()?;
        let file =
            rustix::fs::open(tree.join(relative), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
                .ok()?;
        let opened = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let real = policy.project().join(fs::read_link(&opened).ok()?.strip_prefix(&tree).ok()?);
        let is_plain = !real.starts_with(policy.project().join(".git")) && opened.is_file();
        (is_plain && policy.hides(&real, false).is_none()).then(|| read_text(&opened).ok())?
    }
}

/// The files that a tool edits, or that the text of a shell line says it writes.
fn edited_paths(policy: &Policy, call: &ToolCall) -> Vec<PathBuf> {
    let roots = policy.roots();
    let cwd = call.cwd.as_deref().unwrap_or(roots.project);
    let context = Context { cwd, root: roots.project, home: roots.home, catalog: policy.catalog() };
    let of_action = |action: &Action| match action.kind {
        ActionKind::Edit => vec![normalize(&policy.absolute(action.resource.as_ref(), cwd))],
        ActionKind::Shell => {
            let used = analyze_line(&action.resource, &context)
                .commands
                .into_iter()
                .flat_map(|command| command.paths);
            used.filter(|used| used.access >= Access::Write).map(|used| used.path).collect()
        }
        _ => Vec::new(),
    };
    call.actions.iter().flat_map(of_action).collect()
}

fn quote(name: &str, place: &Path, text: &str, limit: usize) -> String {
    let head = &text[..text.floor_char_boundary(limit)];
    let rest = if head.len() < text.len() {
        format!("\n[Cut short. Read the rest in {}.]", place.display())
    } else {
        String::new()
    };
    format!("--- {name} ---\n{head}{rest}")
}

//! What a version of the baseline would have stopped, judged on the audit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use toprope_core::{Action, Decision, Effect, Layer};
use toprope_policy::{Context, Policy, Snapshot, Source, Tree, decide};
use toprope_web::Problem;

use crate::{Store, Version};

/// How many of a team's latest allowed actions are judged again.
pub const DECISIONS: i64 = 20_000;

pub struct Report {
    pub judged: i64,
    /// The commonest first.
    pub stopped: Vec<Stopped>,
}

pub struct Stopped {
    pub action: Action,
    pub user: String,
    pub times: i64,
    pub decision: Decision,
}

/// The machines' files are not here, and the server's own must not stand in for them.
struct NoFiles;

impl Tree for NoFiles {
    fn locate(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

pub async fn report(store: &Store, version: &Version) -> Result<Report, Problem> {
    let allowed = store.allowed(&version.team, DECISIONS).await?;
    let source = Source::trusted(Layer::Organisation, format!("v{}", version.id), &version.text);
    let judge = move || {
        let mut report =
            Report { judged: allowed.iter().map(|it| it.times).sum(), stopped: Vec::new() };
        let mut policies = HashMap::new();
        for it in allowed {
            let Ok(kind) = it.action.parse() else { continue };
            let project = Path::new(&it.project);
            let policy = match policies.entry(it.project.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Policy::without_profile(Snapshot {
                    project: project.to_owned(),
                    home: home_of(&it.user, project),
                    sources: vec![source.clone()],
                    ..Snapshot::default()
                })?),
            };
            let action = Action::new(kind, it.resource);
            let decision = decide(
                policy,
                &action,
                &Context { tree: &NoFiles, gated: true, ..Context::new(project) },
            );
            if decision.effect != Effect::Allow && decision.layer == Layer::Organisation {
                report.stopped.push(Stopped { action, user: it.user, times: it.times, decision });
            }
        }
        Ok(report)
    };
    tokio::task::spawn_blocking(judge).await?
}

/// Events do not say where home is, but a project is usually in a folder named after its user.
fn home_of(user: &str, project: &Path) -> PathBuf {
    project
        .ancestors()
        .find(|folder| folder.ends_with(user))
        .map_or_else(|| Path::new("/home").join(user), Into::into)
}

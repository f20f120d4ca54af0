//! The project's policy as a trusted commit has it, for a checkout that may have changed it.

use toprope_authority::git::file_at;
use toprope_authority::host::Host;
use toprope_core::Layer;
use toprope_policy::{PROJECT_FILE, Snapshot, Source};

use crate::Error;

/// Makes the commit's policy the project's trusted one. The checkout's own can then only tighten.
pub fn trust_base(snapshot: &mut Snapshot, revision: &str) -> Result<(), Error> {
    let text = file_at(
        &Host::new(vec![snapshot.project.clone()]),
        &snapshot.project,
        revision,
        PROJECT_FILE,
    )?;
    for source in snapshot.sources.iter_mut().filter(|source| source.layer == Layer::Project) {
        source.trusted = false;
    }
    if let Some(text) = text {
        snapshot.sources.retain(|source| {
            source.layer != Layer::Project || !source.text.lines().eq(text.lines())
        });
        snapshot.sources.push(Source::trusted(
            Layer::Project,
            format!("{revision}:{PROJECT_FILE}"),
            text,
        ));
    }
    Ok(())
}

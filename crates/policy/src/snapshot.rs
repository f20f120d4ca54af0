//! All that a policy is made from, so that a session can keep the one it started with.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toprope_core::files::{optional, read_text};
use toprope_core::{Dirs, Layer, Profile};

use crate::{Error, ProjectStore};

/// The project's layer, from its root.
pub const PROJECT_FILE: &str = ".toprope/policy.toml";

/// What the user typed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionLayer {
    pub file: Option<PathBuf>,
    pub profile: Option<Profile>,
    pub agent: Option<String>,
    pub budget_usd: Option<f64>,
    pub gates: bool,
}

/// The text of one layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub layer: Layer,
    /// What to call it in messages; its path, if it has one.
    pub name: String,
    pub text: String,
    /// If not, it can only restrict.
    pub trusted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub project: PathBuf,
    pub home: PathBuf,
    /// toprope's own folders, which no agent may edit.
    pub own_folders: Vec<PathBuf>,
    /// Several may share a layer; each then gives a verdict of its own.
    pub sources: Vec<Source>,
    pub session: SessionLayer,
}

impl Snapshot {
    /// Reads the files of all four layers. `project` is absolute.
    pub fn read(dirs: &Dirs, project: &Path, session: &SessionLayer) -> Result<Self, Error> {
        let mut sources = crate::baseline::Baseline::current(dirs)?;
        for (layer, folder) in [(Layer::Organisation, &dirs.system), (Layer::User, &dirs.config)] {
            sources.extend(Source::read(layer, &folder.join("policy.toml"))?);
        }
        if let Some(source) = Source::of_project(project)? {
            let trusted = ProjectStore::new(dirs, project).trusts(&source.text)?;
            sources.push(Source { trusted, ..source });
        }
        if let Some(path) = &session.file {
            let text =
                read_text(path).map_err(|cause| Error::Read { path: path.clone(), cause })?;
            sources.push(Source::trusted(Layer::Session, path.display().to_string(), text));
        }
        Ok(Self {
            project: project.to_owned(),
            home: dirs.home.clone(),
            own_folders: vec![dirs.config.clone(), dirs.state.clone(), dirs.system.clone()],
            sources,
            session: session.clone(),
        })
    }
}

impl Source {
    pub fn trusted(layer: Layer, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { layer, name: name.into(), text: text.into(), trusted: true }
    }

    /// The project's file, if it has one, as untrusted.
    pub fn of_project(project: &Path) -> Result<Option<Self>, Error> {
        let source = Self::read(Layer::Project, &project.join(PROJECT_FILE))?;
        Ok(source.map(|source| Self { name: PROJECT_FILE.into(), trusted: false, ..source }))
    }

    fn read(layer: Layer, path: &Path) -> Result<Option<Self>, Error> {
        let error = |cause| Error::Read { path: path.to_owned(), cause };
        match optional(path.metadata()).map_err(error)? {
            None => Ok(None),
            // A repository could hold a link to a terminal or a pipe, on which reading would wait.
            Some(metadata) if !metadata.is_file() => {
                Err(error(std::io::Error::other("it is not a regular file")))
            }
            Some(_) => Ok(Some(Self::trusted(
                layer,
                path.display().to_string(),
                read_text(path).map_err(error)?,
            ))),
        }
    }
}

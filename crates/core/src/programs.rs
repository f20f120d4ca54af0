//! Starting the host's programs without running an agent's code.
//!
//! An active virtual environment, direnv and `npm run` all put folders of the project on `PATH` and its like.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Lists of folders in which programs look for code.
const SEARCH_PATHS: [&str; 8] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "RUBYLIB",
    "GEM_PATH",
    "PERL5LIB",
    "CLASSPATH",
];
/// An empty list would mean the current folder.
const NOWHERE: &str = "/dev/null";

pub type Variables = Vec<(&'static str, OsString)>;

struct Distrusted {
    folders: Vec<PathBuf>,
    variables: Variables,
}

/// It is the process's, as the environment that it amends is.
fn distrusted() -> MutexGuard<'static, Distrusted> {
    static DISTRUSTED: Mutex<Distrusted> =
        Mutex::new(Distrusted { folders: Vec::new(), variables: Vec::new() });
    DISTRUSTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, [`command`] takes no code from this folder, which an agent can write.
pub fn distrust(folder: &Path) {
    let mut distrusted = distrusted();
    if !distrusted.folders.iter().any(|known| known == folder) {
        distrusted.folders.extend([folder.to_owned(), real_place(folder)]);
        distrusted.variables = search_paths_without(&distrusted.folders);
    }
}

/// Use this in place of `Command::new` for whatever runs outside the sandbox.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.envs(variables());
    command
}

/// What [`command`] changes in the environment.
pub fn variables() -> Variables {
    distrusted().variables.clone()
}

/// Those of our search paths that lead into `writable` or have a relative entry, without such entries.
pub fn search_paths_without(writable: &[PathBuf]) -> Variables {
    let narrowed = |name| Some((name, narrowed(&env::var_os(name)?, writable)?));
    SEARCH_PATHS.into_iter().filter_map(narrowed).collect()
}

fn narrowed(list: &OsStr, writable: &[PathBuf]) -> Option<OsString> {
    let (kept, dropped): (Vec<_>, Vec<_>) = env::split_paths(list)
        .partition(|folder| folder.is_absolute() && !is_below(folder, writable));
    let kept =
        || env::join_paths(kept).ok().filter(|list| !list.is_empty()).unwrap_or(NOWHERE.into());
    (!dropped.is_empty()).then(kept)
}

/// Whether a path is in one of the folders, by that name or where its links lead.
pub fn is_below(path: &Path, folders: &[PathBuf]) -> bool {
    [path, &real_place(path)]
        .iter()
        .any(|path| folders.iter().any(|folder| path.starts_with(folder)))
}

/// Also of a path that does not exist yet.
fn real_place(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_loses_what_leads_into_the_project_and_is_never_left_empty() {
        let home = tempfile::tempdir().unwrap();
        let project = home.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&project).unwrap();
        std::os::unix::fs::symlink(&project, home.path().join("link")).unwrap();
        let narrowed = |list: &str| narrowed(list.as_ref(), std::slice::from_ref(&project));
        let home = home.path().display();

        assert_eq!(narrowed("/usr/bin:/bin"), None);
        let mixed = format!("{home}/project/bin:{home}/link/not/yet:bin::/usr/bin");
        assert_eq!(narrowed(&mixed).unwrap(), "/usr/bin");
        assert_eq!(narrowed(".").unwrap(), NOWHERE);
    }
}

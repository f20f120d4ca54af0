//! Making a session's workspace from the user's checkout.

use std::fs;
use std::path::{Path, PathBuf};

use toprope_core::{Dirs, SessionRecord};

use crate::bulk::{self, Contents};
use crate::checkout::{Checkout, shared_folder};
use crate::config::GitConfig;
use crate::error::{Context, Error, Result};
use crate::exchange::{self, Agreed};
use crate::fill::fill;
use crate::folder::Folder;
use crate::git_dir::{NewGitDir, copy_operation, hooks_in_tree, pointer};
use crate::index::{self, Index};
use crate::repository::{GitDir, Head, Repository};
use crate::scan::{Node, Tracking};
use crate::state::{AnyPath, Base, Layout, Met, Overlay, Pair, State, plain};
use crate::timeline::CheckpointKind;
use crate::tree::Kind;
use crate::watcher::Watcher;
use crate::workspace::{Options, Workspace, bounds};
use crate::{pool, spare, store::Store};

impl Workspace {
    pub fn create(dirs: &Dirs, record: &SessionRecord, options: &Options) -> Result<Self> {
        let (project, layout) = (&record.project, Layout::of(dirs, &record.id));
        let git = GitDir::of(project).ok_or_else(|| Error::NoRepository(project.clone()))?;
        if layout.0.starts_with(project) {
            return Err(Error::Refused(format!(
                "toprope's own files are inside this project, in `{}`\nhelp: set XDG_STATE_HOME to a folder outside it",
                dirs.state.display()
            )));
        }
        if let Some((user, group)) = crate::owner::other_than_root(project).filter(|_| record.here)
        {
            return Err(Error::Refused(format!(
                "this checkout belongs to user {user}, and root has no power over it inside a sandbox\nhelp: leave out `--here`, or run \
 toprope as its owner, as with `docker run --user {user}:{group}`"
            )));
        }
        let config = GitConfig::load(&dirs.home, &git, &git.head()?)?;
        let _in_use = crate::collect::hold_shared(dirs)?;
        let (shared, bounds) = (shared_folder(dirs, project)?, bounds(dirs, record, options)?);
        fs::create_dir_all(&layout.0).to("create", &layout.0)?;
        let policy_hash = &record.policy_hash;
        // In a large checkout, watches cost less than a second scan at the end.
        let watcher = (record.here && spare::is_large_record(&shared.join("scan")))
            .then(|| Watcher::new(project));
        let checkout = Checkout {
            root: project,
            shared: &shared,
            config: &config,
            options,
            policy_hash,
            bounds: &bounds,
        }
        .record(&|folder| watcher.iter().for_each(|watcher| watcher.add(folder)))?;

        let root =
            Tracking::new(Repository { place: PathBuf::new(), git }, &config.excludes_file());
        let mut state = State {
            pairs: Vec::new(),
            base: Base::default(),
            accepted: checkout.entry.id,
            start: checkout.entry.id,
            excludes: root.exclude_rules(),
            withheld: checkout
                .paths(&|node| node.entry.kind == Kind::Withheld)
                .into_iter()
                .map(AnyPath)
                .collect(),
            overlays: Vec::new(),
            kept: Vec::new(),

            obeyed: obeyed(&config, project),
            pushed: None,

            shared,
        };
        let copy = match record.here {
            true => None,
            false => {
                let had = checkout
                    .is_large()
                    .then(|| spare::take(dirs, record, options, &state.shared, &layout))
                    .transpose()?;
                Some(copy_checkout(
                    project,
                    &checkout,
                    had.unwrap_or_default(),
                    &layout,
                    &mut state,
                    options,
                )?)
            }
        };
        let nested = checkout.paths(&|node| node.repository.is_some() && !node.entry.ignored);
        let mut agreements = Vec::new();
        for place in [PathBuf::new()].into_iter().chain(nested) {
            let Some(user) = GitDir::of(&project.join(&place)) else { continue };
            let maker = PairMaker { dirs, record, layout: &layout, state: &state };
            let (pair, agreed) = maker.make(place, user, &config)?;
            maker.carry_index(&pair, &checkout, copy.as_ref())?;
            state.base.repositories.push(Met {
                onto: agreed.head.clone(),
                commit: agreed.head.commit.clone(),
                index: None,
            });
            agreements.push(agreed.with_stamps_of(&pair));
            state.pairs.push(pair);
        }
        let mut tree = copy.unwrap_or(checkout);
        if record.here {
            exchange::save(&layout, &agreements)?;
        } else {
            // The copy's ignore rules and index are the checkout's, so its paths need not be judged again.
            let seed = crate::checkout::fingerprint(policy_hash, &bounds);
            for pair in &state.pairs {
                let repository = Repository { place: pair.place.clone(), git: pair.agent.clone() };
                if let Some(node) = tree.find_mut(&pair.place) {
                    node.repository =
                        Some(Tracking::new(repository, &config.excludes_file()).fingerprint(seed));
                }
            }
        }
        (state.base.files, state.base.checkout, state.accepted) =
            (tree.entry.id, tree.entry.id, tree.entry.id);
        let workspace = Self::assemble(dirs, record, options, state, Some((tree, config)))?;
        if let Some(watcher) = watcher {
            workspace.watcher.get_or_init(|| watcher);
            workspace.files.lock().is_watched = true;
        }
        workspace.record_checkpoint(CheckpointKind::Start, "the start", true)?;
        workspace.save_state()?;
        Ok(workspace)
    }
}

/// The project's own files that the user's git runs or reads as configuration.
fn obeyed(config: &GitConfig, project: &Path) -> Vec<PathBuf> {
    let included = config.files.iter().filter_map(|file| {
        Some(fs::canonicalize(file).ok()?.strip_prefix(project).ok()?.to_owned())
    });
    let hooks = fs::read_dir(project.join(".git/hooks")).into_iter().flatten().flatten();
    let linked = hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink()));
    let linked = linked.filter_map(|hook| {
        Some(fs::canonicalize(hook.path()).ok()?.strip_prefix(project).ok()?.to_owned())
    });
    // Husky's hooks are in `.husky/_`, and run the scripts in the folder above.
    let folder = hooks_in_tree(config, project)
        .map(|hooks| if hooks.ends_with("_") { hooks.with_file_name("") } else { hooks });
    let paths = included.chain(linked).chain(folder.map(|folder| folder.components().collect()));
    paths.filter(|path: &PathBuf| index::is_plain_path(path) && path.to_str().is_some()).collect()
}

fn copy_checkout(
    project: &Path,
    checkout: &Node,
    had: Node,
    layout: &Layout,
    state: &mut State,
    options: &Options,
) -> Result<Node> {
    let (tree, store) = (layout.tree(), Store::new(&layout.0, &state.shared));
    let copy = fill(&store, Some(project), checkout, &tree, had)?;
    let (source, target) =
        (Folder::open(project).to("open", project)?, Folder::open(&tree).to("open", &tree)?);
    target.make_folders(".git").to("create", &tree)?;
    for path in checkout.paths(&|node| node.entry.kind == Kind::Bulk && node.name != "__pycache__")
    {
        let contents = Contents::list(&source, &path, options).to("read", project.join(&path))?;
        if contents.is_small() || !bulk::can_overlay(&layout.0) {
            target
                .folder(&path)
                .and_then(|folder| contents.copy_to(&folder, false))
                .to("copy", project.join(&path))?;
        } else {
            let name = state.overlays.len().to_string();
            state.overlays.push(Overlay {
                path,
                snapshot: contents.snapshot(&state.shared)?,
                name,
            });
        }
        state.withheld.extend(contents.hidden.into_iter().map(AnyPath));
    }
    Ok(copy)
}

/// The paths that the agent may not see in the checkout itself.
pub(crate) fn hidden_in_checkout(
    project: &Path,
    checkout: &Node,
    options: &Options,
) -> Result<Vec<AnyPath>> {
    let mut hidden = checkout.paths(&|node| node.entry.kind == Kind::Withheld);
    let root = Folder::open(project).to("open", project)?;
    for path in checkout.paths(&|node| node.entry.kind == Kind::Bulk && node.name != "__pycache__")
    {
        hidden.extend(bulk::hidden_in(&root, &path, options).to("read", project.join(&path))?);
    }
    Ok(hidden.into_iter().map(AnyPath).collect())
}

pub(crate) struct PairMaker<'a> {
    pub dirs: &'a Dirs,
    pub record: &'a SessionRecord,
    pub layout: &'a Layout,
    pub state: &'a State,
}

impl PairMaker<'_> {
    fn make(
        &self,
        place: PathBuf,
        user: GitDir,
        root_config: &GitConfig,
    ) -> Result<(Pair, Agreed)> {
        let stamps = exchange::stamps(&user);
        let (onto, mut refs) = (user.head()?, user.refs()?);
        // After the refs are read, so that all which they name is there.
        pool::pin(&self.state.shared.join("pool"), &user)?;
        let is_root = self.state.pairs.is_empty();
        let own_config =
            (!is_root).then(|| GitConfig::load(&self.dirs.home, &user, &onto)).transpose()?;
        let mut head = onto.clone();
        if is_root && !self.record.here {
            let branch = branch_of(self.record);
            refs.retain(|name, _| !branch.starts_with(&format!("{name}/")));
            refs.extend(onto.commit.clone().map(|commit| (branch.clone(), commit)));
            head = Head { branch: Some(branch), ..head };
        }
        let agent = GitDir::alone(self.place_git_dir(&place, &user)?);
        let (config, tree) =
            (own_config.as_ref().unwrap_or(root_config), &self.record.project.join(&place));
        NewGitDir { user: &user, config, refs: &refs, head: &head, tree }.write(&agent.own)?;
        if self.record.here {
            copy_operation(&user, &agent)?;
        }
        Ok((Pair { place, user, agent }, Agreed::new(onto, refs, stamps)))
    }

    /// Chooses where the agent's git directory lies and, in a private tree, makes its `.git` lead there.
    pub fn place_git_dir(&self, place: &Path, user: &GitDir) -> Result<PathBuf> {
        let Some(root) = self.state.pairs.first() else { return Ok(self.layout.git()) };
        let dot_git = place.join(".git");
        let module = [&root.user.own, &root.user.common]
            .into_iter()
            .find_map(|git| user.own.strip_prefix(git.join("modules")).ok());
        match module.filter(|_| self.record.project.join(&dot_git).is_file()) {
            Some(name) => {
                if !self.record.here {
                    let up: PathBuf = place.iter().map(|_| "..").collect();
                    let (tree, text) =
                        (self.layout.tree(), pointer(&up.join(".git/modules").join(name)));
                    Folder::open(&tree)
                        .and_then(|tree| tree.write(&dot_git, &text))
                        .to("write", &dot_git)?;
                }
                Ok(self.layout.git().join("modules").join(name))
            }
            None if self.record.here => {
                Ok(self.layout.join("nested").join(self.state.pairs.len().to_string()))
            }
            None => Ok(self.layout.tree().join(dot_git)),
        }
    }

    fn carry_index(&self, pair: &Pair, checkout: &Node, copy: Option<&Node>) -> Result<()> {
        let hidden = pair.within(&plain(&self.state.withheld));
        let target = pair.agent.open()?;
        let must_change = copy.is_some()
            || hidden.iter().any(|path| {
                checkout.find(&pair.place.join(path)).is_some_and(|node| !node.entry.ignored)
            });
        let Some(mut index) = must_change.then(|| Index::read(&pair.user)).flatten() else {
            return index::copy(&pair.user, &target, "index");
        };
        if let Some((original, copy)) =
            checkout.find(&pair.place).zip(copy.and_then(|copy| copy.find(&pair.place)))
        {
            index.move_to_copy(original, copy);
        }
        if !index.overlook(&hidden, true) && copy.is_none() {
            return index::copy(&pair.user, &target, "index");
        }
        index.bytes().and_then(|bytes| target.write("index", &bytes)).to("write", &pair.agent.own)
    }
}

impl Pair {
    /// Those of the project's paths that lie in this repository, from its own root.
    pub fn within(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths
            .iter()
            .filter_map(|path| path.strip_prefix(&self.place).ok())
            .map(Path::to_owned)
            .collect()
    }
}

pub(crate) fn branch_of(record: &SessionRecord) -> String {
    format!("refs/heads/toprope/{}", record.name)
}

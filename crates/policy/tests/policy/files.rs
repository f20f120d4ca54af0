//! Policies on disk, trust, and the files that describe the format.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use toprope_core::{Action, ActionKind, Dirs, Effect};
use toprope_policy::file::PolicyFile;
use toprope_policy::{Context, Error, PROJECT_FILE, Policy, ProjectStore, SessionLayer, decide};

use crate::{permissions, user};

struct Machine {
    dirs: Dirs,
    project: PathBuf,
    _root: TempDir,
}

impl Machine {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let [home, config, state, system, project] =
            ["home", "config", "state", "etc", "project"].map(|name| root.path().join(name));
        fs::create_dir_all(project.join(".toprope")).unwrap();
        Self { dirs: Dirs { home, config, state, system }, project, _root: root }
    }

    fn load_with(&self, bytes: impl AsRef<[u8]>) -> Result<Policy, Error> {
        fs::write(self.project.join(PROJECT_FILE), bytes).unwrap();
        Policy::load(&self.dirs, &self.project, &SessionLayer::default())
    }

    fn decide(
        &self,
        policy: &Policy,
        kind: ActionKind,
        resource: &str,
    ) -> (Effect, Option<String>) {
        let decision = decide(policy, &Action::new(kind, resource), &Context::new(&self.project));
        (decision.effect, decision.origin)
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let machine = Machine::new();
    let text = format!("# Règles\n{}", permissions(&["allow edit déjà/**"]));
    ProjectStore::new(&machine.dirs, &machine.project).trust(&text).unwrap();
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), text.trim_end().as_bytes(), marked.as_bytes(), &utf16] {
        let policy = machine.load_with(bytes).unwrap();
        assert_eq!(
            machine.decide(&policy, ActionKind::Edit, "déjà/vu"),
            (Effect::Allow, Some(format!("{PROJECT_FILE}:3")))
        );
    }
}

#[test]
fn a_file_that_is_no_text_or_too_large_is_refused() {
    let machine = Machine::new();
    assert!(
        machine.load_with(b"# R\xe8gles").unwrap_err().to_string().contains("save it as UTF-8")
    );
    assert!(machine.load_with(vec![b'#'; 5 << 20]).unwrap_err().to_string().contains("4 MiB"));
}

#[test]
fn trust_is_for_one_text_in_one_project() {
    let machine = Machine::new();
    let text = permissions(&["allow network example.com"]);
    let effect = |text: &str| {
        machine.decide(&machine.load_with(text).unwrap(), ActionKind::Network, "example.com").0
    };
    ProjectStore::new(&machine.dirs, &machine.dirs.home).trust(&text).unwrap();
    assert_eq!(effect(&text), Effect::Ask);
    let store = ProjectStore::new(&machine.dirs, &machine.project);
    store.trust(&text).unwrap();
    assert_eq!(effect(&text), Effect::Allow);
    assert_eq!(effect(&format!("here = true\n{text}")), Effect::Ask);
    store.revoke().unwrap();
    assert_eq!(effect(&text), Effect::Ask);
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let machine = Machine::new();
    std::os::unix::fs::symlink("private/plan.md", machine.project.join("notes.md")).unwrap();
    let policy = machine.load_with(permissions(&["deny read private/**"])).unwrap();
    assert_eq!(machine.decide(&policy, ActionKind::Read, "notes.md").0, Effect::Deny);
}

#[test]
fn the_schema_file_is_current() {
    let saved: serde_json::Value =
        serde_json::from_str(include_str!("../../../../docs/policy.schema.json")).unwrap();
    assert!(saved == PolicyFile::schema(), "run `cargo run -- schema > docs/policy.schema.json`");
}

#[test]
fn the_documented_policies_load() {
    let page = include_str!("../../../../docs/policy.md");
    let samples: Vec<_> =
        page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!samples.is_empty());
    samples.into_iter().for_each(|sample| drop(user(sample).load()));
}

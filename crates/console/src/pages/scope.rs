//! The dialog's Scope Boundary, and its count of the files that the agent could change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Form;
use axum::extract::State;
use maud::{Markup, html};
use parking_lot::Mutex;
use strum::{VariantArray, VariantNames};
use toprope_core::ScopeMode;
use toprope_core::pattern::{PathPattern, Roots};
use toprope_web::parts::{self, Tone, options};
use toprope_workspace::Preset;

use super::Page;
use super::new_session::Fields;
use crate::{Shared, blocking};

const MAX_FILES: usize = 200_000;
const LIST_LIFETIME: Duration = Duration::from_secs(10);

/// The last project's files, so that typing does not walk it for each key.
#[derive(Default)]
pub struct FileLists(Mutex<Option<FileList>>);

struct FileList {
    project: PathBuf,
    made: Instant,
    files: Arc<[PathBuf]>,
}

impl FileLists {
    fn of(&self, project: &Path) -> Arc<[PathBuf]> {
        let mut last = self.0.lock();
        last.take_if(|list| list.project != project || list.made.elapsed() > LIST_LIFETIME);
        let walk = || {
            let walk = ignore::WalkBuilder::new(project)
                .hidden(false)
                .filter_entry(|it| it.file_name() != ".git")
                .build();
            let files =
                walk.flatten().filter(|it| it.file_type().is_some_and(|kind| !kind.is_dir()));
            let files = files.take(MAX_FILES).map(ignore::DirEntry::into_path).collect();
            FileList { project: project.into(), files, made: Instant::now() }
        };
        last.get_or_insert_with(walk).files.clone()
    }
}

pub fn section() -> Markup {
    html! {
        details #scope .scope {
            summary { "Scope Boundary " small { "Where the agent may write" } }
            div.stack {
                div.row {
                    @for preset in <Preset as VariantNames>::VARIANTS { label.check.chip { input type="checkbox" name={ "preset-" (preset) }; (preset) } }
                }
                div.fields {
                    label { "Allowed" textarea.code name="allow" rows="3" placeholder="src/**" spellcheck="false" {} }
                    label { "Blocked" textarea.code name="block" rows="3" placeholder="migrations/**" spellcheck="false" {} }
                }
                div.row {
                    label.check { "Mode" select name="scope" { (options(<ScopeMode as VariantNames>::VARIANTS, ScopeMode::default().into())) } }
                    div #matches .grow role="status" {}
                }
            }
        }
    }
}

pub fn flags(fields: &Fields) -> Vec<String> {
    let patterns = ["allow", "block"]
        .into_iter()
        .flat_map(|flag| lines(fields, flag).map(move |it| format!("--{flag}={it}")));
    let presets = presets(fields).map(|preset| format!("--preset={preset}"));
    patterns
        .chain(presets)
        .chain(fields.get("scope").map(|mode| format!("--scope={mode}")))
        .collect()
}

pub async fn count(State(app): Shared, Form(fields): Form<Fields>) -> Page {
    blocking(move || {
        let project = app.project(fields.get("project").unwrap_or_default())?;
        let mut fitted = Vec::new();
        for preset in presets(&fields) {
            fitted.extend(preset.fit(&project)?);
        }
        let allow = lines(&fields, "allow").chain(fitted.iter().map(String::as_str));
        let allow: Vec<_> = allow.map(PathPattern::new).collect::<Result<_, _>>()?;
        let block: Vec<_> = lines(&fields, "block").map(PathPattern::new).collect::<Result<_, _>>()?;
        let roots = Roots { project: &project, home: &app.setting.dirs.home };
        let matches = |patterns: &[PathPattern], file| patterns.iter().any(|it| it.matches(file, false, roots));
        let (files, is_off) = (app.files.of(&project), fields.get("scope") == Some(ScopeMode::Off.into()));
        let inside = files.iter().filter(|file| is_off || (allow.is_empty() || matches(&allow, file)) && !matches(&block, file)).count();
        Ok(html! {
            strong { (inside) } " of " @if files.len() == MAX_FILES { "the first " } (toprope_core::text::count(files.len(), "file")) " in scope"
            (parts::bar(inside as f64 / files.len().max(1) as f64, Tone::Info))
            @if !fitted.is_empty() { small { "Presets add " code { (parts::excerpt(&fitted.join("  "))) } } }
        })
    })
    .await
}

fn lines<'a>(fields: &'a Fields, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    fields.get(name).unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty())
}

fn presets(fields: &Fields) -> impl Iterator<Item = &Preset> {
    <Preset as VariantArray>::VARIANTS
        .iter()
        .filter(|preset| fields.get(&format!("preset-{preset}")).is_some())
}

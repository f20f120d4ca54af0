//! Whether removing a path loses work. Only its name can tell.

use std::path::Path;

use crate::walk::{State, Walker};
use crate::{Access, Command, Impact, PathUse, Word, wildcard};

/// Folders that a build, a test run or an install makes again.
const OUTPUT_FOLDERS: &str = "node_modules|bower_components|target|build|_build|builds|build-*|cmake-build-*|CMakeFiles|dist|dist-*|out|output|\
    obj|bin|tmp|.tmp|temp|.temp|scratch|cache|.cache|*_cache|*-cache|.*cache|__pycache__|*.egg-info|.eggs|.tox|.nox|.hypothesis|venv|.venv|\
    .ipynb_checkpoints|coverage|.coverage|coverage-*|htmlcov|.nyc_output|test-results|test-output|test-reports|playwright-report|\
    storybook-static|.next|.nuxt|.output|.svelte-kit|.astro|.angular|.turbo|.vite|.expo|.docusaurus|.nx|.swc|.pnpm-store|.gradle|.build|\
    .dart_tool|.stack-work|.terraform|.serverless|.aws-sam|cdk.out|DerivedData|Pods|vendor|deps|_site|site-packages|zig-out|bazel-*|\
    generated|__generated__|logs|log|TestResults|.bundle|.pytype|.wrangler|.parcel-cache|elm-stuff";
const OUTPUT_FILES: &str = "*.pyc|*.pyo|*.py[co]|*.py[cod]|*.o|*.obj|*.a|*.so|*.dylib|*.class|*.log|*.log.*|*.tmp|*.temp|*.bak|*.orig|*.rej|*.swp|*.swo|*~|*.pid|\
    *.out|*.prof|*.profraw|*.gcda|*.gcno|*.lcov|*.tsbuildinfo|*.map|*.snap.new|*.whl|*.tgz|*.aux|*.test|.DS_Store|Thumbs.db|.coverage.*|\
    coverage.*|lcov.info|junit*.xml|CMakeCache.txt|package-lock.json|yarn.lock|pnpm-lock.yaml|Cargo.lock|tmp.*|tmp_*|tmp-*|temp_*";
/// Single files that git seldom holds.
const DATA_FILES: &str = "*.db|*.sqlite|*.sqlite3|*.duckdb|*.rdb|*.dump|*.tfstate|*.tfstate.*|.env|.env.local|.env.prod*|*.pem|*.key";
const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/dev/shm"];

impl Walker<'_> {
    pub(super) fn remove(&self, command: &mut Command, files: &[Word], deep: bool, state: &State) {
        for used in files.iter().filter_map(|file| self.path_use(file, Access::Remove, deep, state))
        {
            if let Some(reason) = self.loss(&used) {
                command.cause(Impact::Destroy, reason);
            }
            command.paths.push(used);
        }
    }

    fn loss(&self, used: &PathUse) -> Option<&'static str> {
        let (root, home) = (self.context.root, self.context.home);
        let Ok(inside) = used
            .path
            .strip_prefix(root)
            .or(used.path.strip_prefix(if self.elsewhere { Path::new("/app") } else { root }))
        else {
            let top = TEMPORARY.iter().find_map(|folder| {
                Some(Path::new(folder).join(used.path.strip_prefix(folder).ok()?.iter().next()?))
            });
            let is_scratch = top.is_some_and(|top| {
                !top.ends_with("*") && !root.starts_with(&top) && !home.starts_with(&top)
            });
            return (!is_scratch).then_some("removes files outside the project");
        };
        let names: Vec<_> = inside.iter().map(|name| name.to_string_lossy()).collect();
        let is = |patterns, name: &str| wildcard::matches_any(patterns, name);
        let last = names.last().map_or("", |name| name);
        // In `src/bin` or `src/cache`, such a name is one of the project's own.
        let in_source = names.first().is_some_and(|first| first == "src");
        let is_output = |name: &str| {
            is(OUTPUT_FOLDERS, name)
                && !(in_source && is("bin|cache|log|logs|build|output|target|vendor|deps", name))
        };
        if names.iter().any(|name| name == ".git") {
            (!last.ends_with(".lock")).then_some("removes part of the repository's history")
        } else if names.iter().any(|name| is_output(name)) || is(OUTPUT_FILES, last) {
            None
        } else if used.recursive && !is_one_file(last, used) {
            Some("removes a folder that may hold work which git does not have")
        } else if used.glob {
            Some("removes files that the line does not name one by one")
        } else {
            is(DATA_FILES, last).then_some("removes data that git is unlikely to have")
        }
    }
}

fn is_one_file(name: &str, used: &PathUse) -> bool {
    let ending = name.trim_start_matches('.').rsplit_once('.').map(|(_, ending)| ending);
    !used.glob
        && ending.is_some_and(|ending| {
            (2..=4).contains(&ending.len())
                && ending.chars().all(char::is_alphabetic)
                && ending != "git"
        })
}

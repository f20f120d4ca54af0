//! The user's toolchains and package caches. They are copy-on-write, less their token files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toprope_core::Mount;

use super::Spec;
use crate::wire::Layout;

/// From the home folder. `.cache` as a whole is not here, since it also holds logins and other projects' data.
const FOLDERS: &str = ".cargo .rustup .npm/_cacache .npm/_npx .nvm .volta .fnm .bun .deno .yarn/berry/cache \
    .pyenv .rbenv .nodenv .goenv .jenv .rvm .asdf .sdkman .gem .bundle/cache .m2/repository .m2/wrapper \
    .gradle/caches .gradle/wrapper .gradle/jdks .ivy2/cache .nuget/packages .dotnet .ghcup .opam .pub-cache \
    .hex/packages .mix go/pkg/mod .local/lib \
    .local/share/fnm .local/share/gem .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv \
    .local/share/virtualenvs .local/share/direnv/allow .local/state/mise/trusted-configs \
    .cache/bazelisk .cache/ccache .cache/composer .cache/coursier .cache/Cypress .cache/deno .cache/go-build \
    .cache/ms-playwright .cache/node .cache/node-gyp .cache/pip .cache/pnpm .cache/pre-commit .cache/puppeteer \
    .cache/prek .cache/pypoetry .cache/sccache .cache/uv .cache/yarn";

/// Variables that name such a folder elsewhere.
pub const FOLDER_VARIABLES: &str = "CARGO_HOME RUSTUP_HOME NVM_DIR VOLTA_HOME FNM_DIR PNPM_HOME BUN_INSTALL DENO_DIR \
    PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX UV_CACHE_DIR UV_PYTHON_INSTALL_DIR PIP_CACHE_DIR RBENV_ROOT GEM_HOME \
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR SDKMAN_DIR JAVA_HOME MAVEN_HOME GOROOT GOMODCACHE GOCACHE DOTNET_ROOT \
    ANDROID_HOME PLAYWRIGHT_BROWSERS_PATH PRE_COMMIT_HOME COREPACK_HOME";

/// What holds tokens in any of those folders.
const TOKEN_FILES: [&str; 4] =
    ["credentials", "credentials.json", "credentials.toml", "corefx/cryptography"];

/// Where toolchains and caches may be. `variable` gives a variable's value.
pub fn toolchain_folders(
    home: &Path,
    variable: impl FnMut(&str) -> Option<OsString>,
) -> impl Iterator<Item = PathBuf> {
    let named = FOLDER_VARIABLES.split(' ').filter_map(variable).map(PathBuf::from);
    FOLDERS.split(' ').map(|folder| home.join(folder)).chain(named)
}

pub(super) fn add(spec: &Spec, layout: &mut Layout) {
    let real = |name: &str| Some(layout.follow(spec.variable(name)?.as_ref()).into());
    let mut folders: Vec<_> = toolchain_folders(&spec.home, real)
        .filter(|folder| folder.is_dir() && spec.is_narrow(folder))
        .collect();
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    for folder in folders {
        let key =
            folder.to_string_lossy().replace(|character: char| !character.is_alphanumeric(), "_");
        let upper = |scratch: &PathBuf| scratch.join(format!("{key}.upper"));
        let below = spec.scratch_below.iter().map(upper).filter(|below| below.is_dir());
        layout.mounts.push(Mount::Overlay {
            lower: below.chain([folder.clone()]).collect(),
            upper: upper(&spec.scratch),
            work: spec.scratch.join(format!("{key}.work")),
            target: folder.clone(),
        });
        let tokens = TOKEN_FILES.iter().map(|name| folder.join(name)).filter(|file| file.exists());
        layout.mounts.extend(tokens.map(Mount::mask));
    }
}

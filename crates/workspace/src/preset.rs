//! Scopes by name, fitted to the folders that a project really has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toprope_core::pattern::{PathPattern, wildcard_matches};

use crate::error::{Error, Result};
use crate::index::Index;
use crate::repository::GitDir;

toprope_core::words! {
    pub enum Preset {
        Frontend,
        Backend,
        Tests,
        Auth,
    }
}

impl Preset {
    /// Names of folders, in lower case, that belong to it whole.
    fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Frontend => &[
                "frontend",
                "front-end",
                "client",
                "web",
                "webapp",
                "www",
                "ui",
                "components",
                "pages",
                "layouts",
                "views",
                "templates",
                "styles",
                "css",
                "public",
                "static",
                "assets",
            ],
            Self::Backend => &[
                "backend",
                "back-end",
                "server",
                "api",
                "services",
                "controllers",
                "handlers",
                "routes",
                "models",
                "middleware",
                "db",
                "database",
                "migrations",
                "jobs",
                "workers",
                "cmd",
                "internal",
            ],
            Self::Tests => &[
                "test",
                "tests",
                "spec",
                "specs",
                "__tests__",
                "__mocks__",
                "e2e",
                "cypress",
                "fixtures",
                "testdata",
            ],
            Self::Auth => &[
                "auth",
                "auth[-_]*",
                "authn",
                "authz",
                "authentication",
                "authorization",
                "oauth",
                "oauth2",
                "oidc",
                "sso",
                "login",
                "session",
                "sessions",
                "identity",
                "permissions",
                "rbac",
            ],
        }
    }

    /// Patterns for its files that lie elsewhere.
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Frontend => &[
                "*.tsx", "*.jsx", "*.vue", "*.svelte", "*.astro", "*.css", "*.scss", "*.less",
                "*.html",
            ],
            Self::Backend => &[],
            Self::Tests => &[
                "*.test.*",
                "*.spec.*",
                "*_test.*",
                "*_spec.*",
                "test_*.py",
                "conftest.py",
                "tests.rs",
                "*Test.java",
                "*Tests.cs",
            ],
            Self::Auth => &[
                "auth.*",
                "auth_*",
                "auth-*",
                "*_auth.*",
                "*-auth.*",
                "*Auth.*",
                "authentic*",
                "authoriz*",
                "Authentic*",
                "Authoriz*",
                "*login*",
                "*Login*",
                "*logout*",
                "*oauth*",
                "*jwt*",
                "*password*",
                "*Password*",
                "session.*",
            ],
        }
    }

    /// The patterns to allow in a project, going by the files that git tracks there.
    pub fn fit(self, project: &Path) -> Result<Vec<String>> {
        let git = GitDir::of(project).ok_or_else(|| Error::NoRepository(project.into()))?;
        let patterns =
            self.fit_to(&Index::read(&git).map(|index| index.paths()).unwrap_or_default());
        if patterns.is_empty() {
            return Err(Error::Refused(format!(
                "the {self} preset fits no file that git tracks in this project\nhelp: name the folders yourself, as in `--allow 'src/**'`"
            )));
        }
        Ok(patterns)
    }

    fn names_folder(self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.folders().iter().any(|known| match known.strip_suffix("[-_]*") {
            Some(stem) => name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(['-', '_'])),
            None => name == *known,
        })
    }

    fn fit_to(self, files: &[PathBuf]) -> Vec<String> {
        // `backend/templates` is not the frontend, nor `tests/api` the backend.
        let rivals: &[Self] = match self {
            Self::Frontend => &[Self::Backend, Self::Tests],
            Self::Backend => &[Self::Frontend, Self::Tests],
            Self::Tests | Self::Auth => &[],
        };
        let (mut folders, mut names) = (BTreeSet::new(), BTreeSet::new());
        for (folder, name) in files.iter().filter_map(|path| {
            Some(path.to_str()?.rsplit_once('/').unwrap_or(("", path.to_str()?)))
        }) {
            let parts: Vec<_> = folder.split('/').collect();
            let is_foreign = |part: &&str| {
                part.starts_with('.')
                    || ["vendor", "node_modules", "third_party", "docs"].contains(part)
            };
            let claimed = parts.iter().position(|part| {
                is_foreign(part)
                    || self.names_folder(part)
                    || rivals.iter().any(|rival| rival.names_folder(part))
            });
            match claimed {
                Some(at) if self.names_folder(parts[at]) => drop(
                    folders.insert(format!("{}/**", PathPattern::escape(&parts[..=at].join("/")))),
                ),
                Some(_) => {}
                None => {
                    // Kept to the top folder in which they were found, unless they are tests, which go beside any code.
                    let within = match parts[0] {
                        _ if self == Self::Tests => String::new(),
                        "" => "/".into(),
                        top => format!("{}/**/", PathPattern::escape(top)),
                    };
                    names.extend(
                        self.files()
                            .iter()
                            .filter(|pattern| wildcard_matches(pattern, name))
                            .map(|pattern| format!("{within}{pattern}")),
                    );
                }
            }
        }
        folders.into_iter().chain(names).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_preset_takes_its_own_part_of_a_project() {
        let files = [
            "apps/web/api/client.ts",
            "apps/web/main.tsx",
            "server/auth/token.go",
            "server/templates/mail.html",
            "server/main_test.go",
            "src/App.vue",
            "src/login.ts",
            "src/author.ts",
            "tests/api/users.py",
            "docs/site.css",
            "README.md",
        ]
        .map(PathBuf::from);
        assert_eq!(Preset::Frontend.fit_to(&files), ["apps/web/**", "src/**/*.vue"]);
        assert_eq!(Preset::Backend.fit_to(&files), ["server/**"]);
        assert_eq!(Preset::Tests.fit_to(&files), ["tests/**", "*_test.*"]);
        assert_eq!(Preset::Auth.fit_to(&files), ["server/auth/**", "src/**/*login*"]);
    }
}

//! Reading the names of packages out of manifests.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::error::shown;

/// A lockfile, its manifest, and what installs from them. The first of a manifest's rows is its usual tool.
const TOOLS: [(&str, &str, &str); 13] = [
    ("package-lock.json", "package.json", "npm install"),
    ("pnpm-lock.yaml", "package.json", "pnpm install"),
    ("yarn.lock", "package.json", "yarn install"),
    ("bun.lock", "package.json", "bun install"),
    ("Cargo.lock", "Cargo.toml", "cargo fetch"),
    ("pylock.toml", "pyproject.toml", "pip install -e ."),
    ("uv.lock", "pyproject.toml", "uv sync"),
    ("poetry.lock", "pyproject.toml", "poetry install"),
    ("Pipfile.lock", "Pipfile", "pipenv sync"),
    ("go.sum", "go.mod", "go mod download"),
    ("Gemfile.lock", "Gemfile", "bundle install"),
    ("composer.lock", "composer.json", "composer install"),
    ("lockfile.json", "pom.xml", "mvn dependency:resolve"),
];

pub(super) fn is_lockfile(name: &str) -> bool {
    TOOLS.iter().any(|(lockfile, ..)| name == *lockfile)
}

fn is_requirements(name: &str) -> bool {
    name.starts_with("requirements") && name.ends_with(".txt")
}

/// The command that installs what a manifest or lockfile names, and where to run it.
pub(super) fn install_command(path: &Path, exists: impl Fn(&Path) -> bool) -> Option<String> {
    let (name, folder) = (path.file_name()?.to_str()?, path.parent()?);
    if is_requirements(name) {
        return Some(format!("`pip install -r {}`", shown(path)));
    }
    let tools =
        || TOOLS.iter().filter(|(lockfile, manifest, _)| name == *lockfile || name == *manifest);
    let locked = folder.ancestors().find_map(|folder| {
        Some((folder, tools().find(|(lockfile, ..)| exists(&folder.join(lockfile)))?))
    });
    let (folder, (.., command)) = locked.or(Some(folder).zip(tools().next()))?;
    Some(if folder.as_os_str().is_empty() {
        format!("`{command}`")
    } else {
        format!("`{command}` in `{}`", shown(folder))
    })
}

/// The packages that a file names, if it is a manifest.
pub(super) fn named_in(name: &str, text: &str) -> BTreeSet<String> {
    let (text, mut found) = (text.trim_start_matches('\u{feff}'), BTreeSet::new());
    let lines = text.lines().map(str::trim);
    match name {
        "package.json" | "composer.json" => {
            collect(&serde_json::from_str(text).unwrap_or_default(), &mut found)
        }
        "Cargo.toml" | "pyproject.toml" | "Pipfile" => {
            collect(&toml::from_str(text).unwrap_or_default(), &mut found)
        }
        "go.mod" => {
            let modules =
                lines.filter_map(|line| line.trim_start_matches("require ").split_once(" v"));
            found.extend(
                modules.map(|(module, _)| module.to_owned()).filter(|module| !module.contains(' ')),
            );
        }
        "Gemfile" => found.extend(lines.filter_map(|line| {
            Some(line.strip_prefix("gem ")?.split(['"', '\'']).nth(1)?.to_owned())
        })),
        "pom.xml" => found.extend(
            text.split("<artifactId>")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('<')?.0.trim().to_owned())),
        ),
        _ if is_requirements(name) => found.extend(lines.filter_map(requirement)),
        _ => {}
    }
    found
}

fn collect(value: &Value, found: &mut BTreeSet<String>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        let key = key.to_lowercase();
        let lists_packages = key.ends_with("dependencies")
            || ["require", "require-dev", "packages", "dev-packages", "dependency-groups"]
                .contains(&&*key);
        let requirements = |list: &Value| {
            list.as_array()
                .into_iter()
                .flatten()
                .filter_map(|item| requirement(item.as_str()?))
                .collect::<Vec<_>>()
        };
        match value {
            Value::Object(table) if lists_packages => {
                // A list in such a table is a group of Python requirements.
                found.extend(table.iter().flat_map(|(name, value)| {
                    if value.is_array() { requirements(value) } else { vec![name.clone()] }
                }));
            }
            Value::Array(_) if key == "dependencies" => found.extend(requirements(value)),
            _ => collect(value, found),
        }
    }
}

/// The name in a Python requirement such as `requests[socks]>=2`.
fn requirement(line: &str) -> Option<String> {
    let name = line
        .split(|character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character))
        .next()?;
    name.starts_with(|first: char| first.is_ascii_alphanumeric()).then(|| name.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manifest_gives_its_packages() {
        let cases = [
            (
                "package.json",
                "\u{feff}{\"scripts\":{\"x\":\"y\"},\"dependencies\":{\"a\":\"1\"},\"devDependencies\":{\"b\":\"1\"}}",
            ),
            (
                "Cargo.toml",
                "[package]\r\nname = 'x'\r\n[dependencies]\r\na = '1'\r\n[target.'cfg(unix)'.dev-dependencies.b]\r\nversion = '1'",
            ),
            (
                "pyproject.toml",
                "[project]\ndependencies = ['A[x]>=1']\n[dependency-groups]\ndev = ['b']",
            ),
            ("requirements-dev.txt", "# comment\n-r other.txt\na==1\nb"),
            ("go.mod", "module x\ngo 1.22\nrequire a v1.0.0\nrequire (\n\tb v1.0.0 // indirect\n)"),
            ("Gemfile", "gem 'a', '1'\n  gem \"b\""),
        ];
        for (name, text) in cases {
            assert_eq!(Vec::from_iter(named_in(name, text)), ["a", "b"], "{name}");
        }
    }

    #[test]
    fn the_lockfile_above_chooses_the_tool() {
        let command = |lockfile: &str| {
            install_command("web/app/package.json".as_ref(), |path| path == Path::new(lockfile))
                .unwrap()
        };
        assert_eq!(command("web/pnpm-lock.yaml"), "`pnpm install` in `web`");
        assert_eq!(command("none"), "`npm install` in `web/app`");
    }
}

//! The languages of a project, told by the files at its root.

use std::path::Path;

use crate::text_of;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stack {
    pub name: &'static str,
    pub test: Option<String>,
    /// The command that makes the lockfile, if that is missing.
    pub to_lock: Option<&'static str>,
}

struct Root<'a>(&'a Path);

impl Root<'_> {
    /// Whether any of the `names`, which spaces separate, is there.
    fn has(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.0.join(name).exists())
    }

    fn text(&self, name: &str) -> String {
        text_of(&self.0.join(name))
    }

    fn script(&self, manifest: &str, name: &str) -> Option<String> {
        let manifest: serde_json::Value = serde_json::from_str(&self.text(manifest)).ok()?;
        manifest["scripts"].get(name).map(ToString::to_string)
    }

    /// The command that goes with the first of the files that is there.
    fn first<'c>(&self, choices: &[(&str, &'c str)]) -> Option<&'c str> {
        choices.iter().find(|(names, _)| self.has(names)).map(|(_, command)| *command)
    }

    fn node_test(&self) -> Option<&'static str> {
        self.script("package.json", "test")
            .filter(|script| !script.contains("no test specified"))?;
        self.first(&[
            ("pnpm-lock.yaml", "pnpm test"),
            ("yarn.lock", "yarn test"),
            ("bun.lock bun.lockb", "bun run test"),
            (".", "npm test"),
        ])
    }

    fn python_test(&self) -> Option<String> {
        let settings =
            ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let module = if self.has("pytest.ini conftest.py tests/conftest.py")
            || settings.iter().any(|name| self.text(name).contains("pytest"))
        {
            "pytest".into()
        } else {
            format!("unittest discover -s {}", self.first(&[("tests", "tests"), ("test", "test")])?)
        };
        let pythons = [
            ("uv.lock", "uv run python"),
            ("poetry.lock", "poetry run python"),
            (".venv", ".venv/bin/python"),
            (".", "python3"),
        ];
        Some(format!("{} -m {module}", self.first(&pythons)?))
    }

    fn pins_requirements(&self) -> bool {
        let text = self.text("requirements.txt");
        let mut packages =
            text.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphanumeric));
        !text.is_empty() && packages.all(|line| line.contains("=="))
    }
}

impl Stack {
    pub fn all(project: &Path) -> Vec<Self> {
        let root = Root(project);
        let cargo_test = if root.text("Cargo.toml").contains("[workspace]") {
            "cargo test --workspace"
        } else {
            "cargo test"
        };
        let python_locks = if root.pins_requirements() {
            "."
        } else {
            "uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml"
        };
        let go_locks = if root.text("go.mod").contains("require") { "go.sum" } else { "." };
        let python_test = root.python_test();
        let known = [
            ("Rust", "Cargo.toml", Some(cargo_test), "Cargo.lock", "cargo generate-lockfile"),
            (
                "Node",
                "package.json",
                root.node_test(),
                "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb",
                "npm install",
            ),
            (
                "Python",
                "pyproject.toml setup.py requirements.txt Pipfile",
                python_test.as_deref(),
                python_locks,
                "uv lock",
            ),
            ("Go", "go.mod", Some("go test ./..."), go_locks, "go mod tidy"),
            (
                "Maven",
                "pom.xml",
                root.first(&[("mvnw", "./mvnw test"), (".", "mvn test")]),
                ".",
                "",
            ),
            (
                "Gradle",
                "build.gradle build.gradle.kts",
                root.first(&[("gradlew", "./gradlew test"), (".", "gradle test")]),
                ".",
                "",
            ),
            (
                "Ruby",
                "Gemfile",
                root.first(&[("spec", "bundle exec rspec"), ("test", "bundle exec rake test")]),
                "Gemfile.lock",
                "bundle lock",
            ),
            (
                "PHP",
                "composer.json",
                root.script("composer.json", "test").map(|_| "composer test"),
                "composer.lock",
                "composer update",
            ),
        ];
        let present = known.into_iter().filter(|(_, manifests, ..)| root.has(manifests));
        let mut stacks: Vec<_> = present
            .map(|(name, _, test, locks, to_lock)| Self {
                name,
                test: test.map(String::from),
                to_lock: (!root.has(locks)).then_some(to_lock),
            })
            .collect();
        if stacks.iter().all(|stack| stack.test.is_none())
            && root.text("Makefile").lines().any(|line| line.starts_with("test:"))
        {
            stacks.push(Self { name: "Make", test: Some("make test".into()), to_lock: None });
        }
        stacks
    }
}

//! TOML files: those of Cargo, uv, Bun and mise.

use std::path::Path;

use toml::{Table, Value};
use toprope_core::files::read_text;
use url::Url;

use super::scrub::Scrubber;

impl Scrubber<'_> {
    pub fn toml(&mut self, path: &Path, text: &str) -> Option<String> {
        let mut table: Table = text.parse().ok()?;
        self.cargo_logins(path, &table);
        self.table(&mut table);
        toml::to_string(&table).ok()
    }

    fn table(&mut self, table: &mut Table) {
        table.retain(|name, value| {
            self.keeps(name, value.as_str().unwrap_or_default()) && self.item(value)
        });
    }

    fn item(&mut self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => return self.value(text).map(|clean| *text = clean).is_some(),
            Value::Array(items) => items.retain_mut(|item| self.item(item)),
            Value::Table(table) => self.table(table),
            _ => {}
        }
        true
    }

    /// Cargo keeps its tokens in a file beside its settings, and takes them from variables first.
    fn cargo_logins(&mut self, path: &Path, settings: &Table) -> Option<()> {
        let registries = settings.get("registries")?.as_table()?;
        let file = path.with_file_name("credentials.toml");
        let stored = read_text(&file).ok();
        // Cargo gives up on a registry if this file is there and cannot be read.
        self.found.files.extend(stored.is_some().then(|| (file, String::new())));
        let stored: Table = stored.unwrap_or_default().parse().unwrap_or_default();
        for (name, registry) in registries {
            let variable =
                format!("CARGO_REGISTRIES_{}_TOKEN", name.to_uppercase().replace('-', "_"));
            let in_file = |file: &Table| {
                Some(file.get("registries")?.get(name)?.get("token")?.as_str()?.to_owned())
            };
            let set = self.host.iter().find(|(other, _)| *other == variable).map(|it| it.1.clone());
            let token = set.or_else(|| in_file(&stored)).or_else(|| in_file(settings));
            let index = registry.get("index").and_then(Value::as_str).unwrap_or_default();
            if let (Some(token), Ok(server)) =
                (token, Url::parse(index.trim_start_matches("sparse+")))
                && let Some(placeholder) = self.lend(&server, "", &token)
            {
                let provider = variable.replace("_TOKEN", "_CREDENTIAL_PROVIDER");
                self.found
                    .variables
                    .extend([(variable, placeholder), (provider, "cargo:token".into())]);
            }
        }
        Some(())
    }
}

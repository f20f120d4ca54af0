//! The agents' settings files, JSON or TOML, as one kind of value.

use std::path::Path;

use serde_json::{Map, Value};
use toprope_core::files::{optional, read_text};

use crate::error::{AtPath, Error};

/// Reads a table of settings. A missing or empty file is an empty table.
pub fn read(path: &Path) -> Result<Value, Error> {
    parse(path, &optional(read_text(path)).at(path)?.unwrap_or_default())
}

pub fn parse(path: &Path, text: &str) -> Result<Value, Error> {
    let value = if is_toml(path) {
        toml::from_str(text).map_err(|cause| Error::syntax(path, cause))?
    } else {
        jsonc_parser::parse_to_serde_value(text, &Default::default())
            .map_err(|cause| Error::syntax(path, cause))?
    };
    match value {
        Value::Null => Ok(Map::new().into()),
        Value::Object(_) => Ok(value),
        _ => Err(Error::syntax(path, "it does not hold a table of settings")),
    }
}

/// The text of a file named `path` that holds `value`.
pub fn to_text(path: &Path, value: &Value) -> Result<String, Error> {
    if is_toml(path) {
        toml::to_string(value).map_err(|cause| Error::syntax(path, cause))
    } else {
        Ok(format!("{value:#}\n"))
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// The entry under `keys`, with tables made on the way in place of whatever is not one.
pub fn entry<'a>(value: &'a mut Value, keys: &[&str]) -> &'a mut Value {
    keys.iter().fold(value, |table, key| {
        if !table.is_object() {
            *table = Map::new().into();
        }
        &mut table[key]
    })
}

pub fn set(value: &mut Value, keys: &[&str], new: impl Into<Value>) {
    *entry(value, keys) = new.into();
}

pub fn extend<T: Into<Value>>(
    value: &mut Value,
    keys: &[&str],
    items: impl IntoIterator<Item = T>,
) {
    let list = entry(value, keys);
    let old = list.as_array_mut().map(std::mem::take).unwrap_or_default();
    *list = old.into_iter().chain(items.into_iter().map(Into::into)).collect();
}

pub fn remove(value: &mut Value, key: &str) -> Value {
    value.as_object_mut().and_then(|table| table.shift_remove(key)).unwrap_or_default()
}

/// Lays `over` on `base`, table by table.
pub fn merge(base: &mut Value, over: Value) {
    match over {
        Value::Object(table) if base.is_object() => {
            table.into_iter().for_each(|(key, value)| merge(&mut base[key], value))
        }
        other => *base = other,
    }
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The entries of a table whose values are text.
pub fn string_entries(table: &Value) -> impl Iterator<Item = (String, String)> {
    entries(table).filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
}

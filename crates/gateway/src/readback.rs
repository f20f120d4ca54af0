//! Comparing the state after a write with the change that was permitted.

use serde_json::{Map, Value, json};
use toprope_core::mcp::{Readback, reference};
use toprope_core::pattern::wildcard_matches;

use crate::bounds::same;
use crate::wire::result_text;

/// The state in a read's result: its structured content, else its text as JSON, else `{"text": …}`.
pub fn state_of(result: &Value) -> Result<Value, String> {
    let has_fields = |state: &Value| state.is_object() || state.is_array();
    if has_fields(&result["structuredContent"]) {
        return Ok(result["structuredContent"].clone());
    }
    let mut blocks = result["content"].as_array().into_iter().flatten().peekable();
    if blocks.peek().is_none() || !blocks.all(|block| block["text"].is_string()) {
        return Err("the read gave neither structured content nor plain text".into());
    }
    let text = result_text(result);
    Ok(serde_json::from_str(&text).ok().filter(has_fields).unwrap_or_else(|| json!({"text": text})))
}

/// A template's fields with their `$` values filled in from `known`. One that refers to nothing is left out.
pub fn fill_fields(template: &Map<String, Value>, known: &Value) -> Value {
    template.iter().filter_map(|(name, field)| Some((name, fill(field, known)?))).collect()
}

fn fill(template: &Value, known: &Value) -> Option<Value> {
    match (template, reference(template)) {
        (_, Some(path)) => path.split('.').try_fold(known, child).cloned(),
        (Value::Array(items), _) => {
            Some(items.iter().filter_map(|item| fill(item, known)).collect())
        }
        (Value::Object(fields), _) => Some(fill_fields(fields, known)),
        _ => Some(template.clone()),
    }
}

fn child<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    value.get(name).or_else(|| value.get(name.parse::<usize>().ok()?))
}

/// The dotted paths at which `after` is not the state before with the expected fields set.
pub fn strays(readback: &Readback, known: &Value, after: &Value) -> Vec<String> {
    let mut permitted = known["before"].clone();
    let mut unplaced = Vec::new();
    set_expected(&mut permitted, "", &readback.expect, known, &mut unplaced);
    unplaced.extend(differences(&permitted, after, &readback.ignore));
    unplaced
}

/// A table in `expect` names fields further down, as a dotted key does.
fn set_expected(
    state: &mut Value,
    prefix: &str,
    expect: &Map<String, Value>,
    known: &Value,
    unplaced: &mut Vec<String>,
) {
    for (name, template) in expect {
        let path = format!("{prefix}{name}");
        if let Value::Object(fields) = template {
            set_expected(state, &format!("{path}."), fields, known, unplaced);
        } else if let Some(value) = fill(template, known) {
            match path.split('.').try_fold(&mut *state, place) {
                Some(field) => *field = value,
                None => unplaced.push(path),
            }
        }
    }
}

/// A field to write to, made if it is not there. A list grows by one item at most.
fn place<'a>(value: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    match value {
        Value::Null | Value::Object(_) => Some(&mut value[name]),
        Value::Array(items) => {
            let index: usize = name.parse().ok()?;
            if index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(index)
        }
        _ => None,
    }
}

pub fn differences(one: &Value, other: &Value, ignore: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    compare("", Some(one), Some(other), ignore, &mut found);
    found
}

fn compare(
    path: &str,
    one: Option<&Value>,
    other: Option<&Value>,
    ignore: &[String],
    found: &mut Vec<String>,
) {
    if one == other || ignore.iter().any(|pattern| wildcard_matches(pattern, path)) {
        return;
    }
    let below =
        |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    match (one, other) {
        (Some(Value::Object(one)), Some(Value::Object(other))) => {
            for name in one.keys().chain(other.keys().filter(|name| !one.contains_key(*name))) {
                compare(&below(name), one.get(name), other.get(name), ignore, found);
            }
        }
        (Some(Value::Array(one)), Some(Value::Array(other))) => {
            for index in 0..one.len().max(other.len()) {
                compare(
                    &below(&index.to_string()),
                    one.get(index),
                    other.get(index),
                    ignore,
                    found,
                );
            }
        }
        (Some(one), Some(other)) if same(one, other) => {}
        _ => found.push(if path.is_empty() { "the whole state".into() } else { path.to_owned() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_expected_fields_may_change() {
        let expect = json!({"fields": {"state": "$arguments.state"}, "tags.1": "$arguments.tag"});
        let readback = json!({"tool": "get", "expect": expect, "ignore": ["*updated"]});
        let readback = serde_json::from_value(readback).unwrap();
        let state = |state, owner, tags: &[&str], updated: u32| json!({"fields": {"state": state, "owner": owner, "updated": updated}, "tags": tags});
        let judge = |arguments: Value, after: Value| {
            let known = json!({"arguments": arguments, "before": state("open", "a", &["x"], 1)});
            strays(&readback, &known, &after).join(" ")
        };
        let close = || json!({"state": "done"});
        assert_eq!(judge(close(), state("done", "a", &["x"], 2)), "");
        assert_eq!(judge(json!({"tag": "y"}), state("open", "a", &["x", "y"], 2)), "");
        assert_eq!(judge(close(), state("open", "a", &["x"], 1)), "fields.state");
        assert_eq!(judge(close(), state("done", "b", &["x", "y"], 2)), "fields.owner tags.1");
        assert_eq!(judge(close(), state("done", "a", &[], 2)), "tags.0");
        assert_eq!(judge(close(), json!([])), "the whole state");
    }

    #[test]
    fn a_state_is_read_from_any_shape_that_can_be_compared() {
        let text = |text| json!({"content": [{"type": "text", "text": text}]});
        assert_eq!(state_of(&text(r#"{"a": 1}"#)), Ok(json!({"a": 1})));
        assert_eq!(state_of(&text("7")), Ok(json!({"text": "7"})));
        assert!(state_of(&json!({"content": []})).is_err());
        assert!(state_of(&json!({"content": [{"type": "image", "data": ""}]})).is_err());
    }
}

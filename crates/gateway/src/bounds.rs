//! Holding a call's arguments to a bound.

use serde_json::{Map, Value, json};
use toprope_core::mcp::Bound;
use toprope_core::pattern::wildcard_matches;

use crate::wire::excerpt;

/// The pattern that takes a value of any type.
const ANYTHING: &str = "*";

/// Says which argument is out of bounds, if one is.
pub fn check(bound: &Bound, arguments: &Map<String, Value>) -> Result<(), String> {
    check_fields(bound, "", &bound.allow, arguments)
}

fn check_fields(
    bound: &Bound,
    prefix: &str,
    allowed: &Map<String, Value>,
    given: &Map<String, Value>,
) -> Result<(), String> {
    if let Some(name) = given.keys().find(|name| !allowed.contains_key(*name)) {
        return Err(format!("the argument `{prefix}{}` is not permitted", excerpt(name, 80)));
    }
    allowed.iter().try_for_each(|(name, allowed)| {
        let path = format!("{prefix}{name}");
        match given.get(name) {
            Some(value) => check_value(bound, &path, allowed, value),
            // A server may read a missing argument as "all of them".
            None if !bound.optional.contains(&path) => {
                Err(format!("the argument `{path}` must be given"))
            }
            None => Ok(()),
        }
    })
}

fn check_value(bound: &Bound, path: &str, allowed: &Value, given: &Value) -> Result<(), String> {
    let fits = match (allowed, given) {
        _ if allowed == ANYTHING => true,
        // A list among the alternatives stands for exactly that list.
        (Value::Array(alternatives), _) if given.is_array() && alternatives.contains(given) => true,
        (_, Value::Array(items)) => {
            let is_flat = !items.is_empty() && !items.iter().any(Value::is_array);
            if is_flat {
                return items.iter().try_for_each(|item| check_value(bound, path, allowed, item));
            }
            false
        }
        (Value::Array(alternatives), _) => alternatives
            .iter()
            .any(|one| !one.is_array() && check_value(bound, path, one, given).is_ok()),
        (Value::Object(allowed), Value::Object(given)) => {
            return check_fields(bound, &format!("{path}."), allowed, given);
        }
        (Value::String(pattern), Value::String(text)) => {
            pattern == text || (wildcard_matches(pattern, text) && !climbs(text))
        }
        _ => same(allowed, given),
    };
    let given = || excerpt(&given.to_string(), 80);
    if fits { Ok(()) } else { Err(format!("`{path}` may be {allowed}, not {}", given())) }
}

/// Whether a path or URL goes up a level, by which `docs/*` would reach anything.
fn climbs(text: &str) -> bool {
    let decoded =
        text.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    decoded.split(['/', '\\']).any(|part| part == "..")
}

/// Equality, in which `1` and `1.0` are one number.
pub(crate) fn same(one: &Value, other: &Value) -> bool {
    one == other || ((one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64())
}

/// Arguments that the bound is meant to let through.
pub fn example_within(bound: &Bound) -> Map<String, Value> {
    fn example(allowed: &Value) -> Value {
        match allowed {
            Value::String(pattern) => pattern.replace(['*', '?'], "x").into(),
            Value::Array(alternatives) => match alternatives.first() {
                Some(list @ Value::Array(_)) => list.clone(),
                first => first.map_or(Value::Null, example),
            },
            Value::Object(fields) => {
                fields.iter().map(|(name, field)| (name, example(field))).collect()
            }
            other => other.clone(),
        }
    }
    bound.allow.iter().map(|(name, allowed)| (name.clone(), example(allowed))).collect()
}

/// Arguments that each break the bound in one way: a field too many, a wrong value, a field too few.
pub fn examples_beyond(bound: &Bound) -> Vec<Map<String, Value>> {
    let changed = |name: &str, value: Option<Value>| {
        let mut arguments = example_within(bound);
        arguments.shift_remove(name);
        arguments.extend(value.map(|value| (name.to_owned(), value)));
        arguments
    };
    let mut examples = vec![changed("toprope_probe", Some(true.into()))];
    for (name, allowed) in &bound.allow {
        let is_free = |allowed: &Value| allowed == ANYTHING;
        if !is_free(allowed) && !allowed.as_array().is_some_and(|any| any.iter().any(is_free)) {
            examples.push(changed(name, Some(json!({"toprope_probe": true}))));
        }
        if !bound.optional.contains(name) {
            examples.push(changed(name, None));
        }
    }
    examples
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bound(allow: Value, optional: &[&str]) -> Bound {
        serde_json::from_value(json!({"allow": allow, "optional": optional})).unwrap()
    }

    #[test]
    fn objects_fields_and_values_are_held() {
        let allow =
            json!({"id": "OPS-*", "set": {"state": ["open", "done"], "rank": 1, "note": "*"}});
        let bound = bound(allow, &["set.rank", "set.note"]);
        let verdict = |arguments: Value| check(&bound, arguments.as_object().unwrap()).err();
        let set = json!({"state": "done"});
        for arguments in [
            json!({"id": "OPS-1", "set": set}),
            json!({"id": ["OPS-1", "OPS-2"], "set": {"state": "open", "rank": 1.0, "note": [{}]}}),
        ] {
            assert_eq!(verdict(arguments), None);
        }
        for (arguments, fault) in [
            (json!({"id": "HR-1", "set": set}), r#"`id` may be "OPS-*", not "HR-1""#),
            (json!({"id": ["OPS-1", "HR-1"], "set": set}), r#"not "HR-1""#),
            (json!({"id": [], "set": set}), "not []"),
            (json!({"id": null, "set": set}), "not null"),
            (json!({"id": "OPS-1/../HR-1", "set": set}), "`id` may be"),
            (json!({"id": "OPS-1%2F%2e%2E/HR-1", "set": set}), "`id` may be"),
            (json!({"set": set}), "`id` must be given"),
            (json!({"id": "OPS-1", "ID": "HR-1", "set": set}), "`ID` is not permitted"),
            (json!({"id": "OPS-1", "set": {"state": "gone"}}), "`set.state` may be"),
            (json!({"id": "OPS-1", "set": {"state": "done", "rank": "1"}}), "`set.rank` may be 1"),
            (json!({"id": "OPS-1", "set": {"state": "done", "owner": "x"}}), "`set.owner` is not"),
            (json!({"id": "OPS-1", "set": set.to_string()}), "`set` may be"),
        ] {
            let said = verdict(arguments.clone()).unwrap_or_default();
            assert!(said.contains(fault), "{arguments}: {said}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn examples_fall_on_their_side(allow in prop::collection::btree_map("[ab]", allowed(), 0..3)) {
            let bound = bound(json!(allow), &[]);
            prop_assert_eq!(check(&bound, &example_within(&bound)), Ok(()));
            for beyond in examples_beyond(&bound) {
                prop_assert!(check(&bound, &beyond).is_err(), "{beyond:?}");
            }
        }
    }

    fn allowed() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof!["[a*?/]{0,3}".prop_map(Value::from), any::<i64>().prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from),
                prop::collection::btree_map("[ab]", inner, 0..3).prop_map(|fields| json!(fields)),
            ]
        })
    }
}

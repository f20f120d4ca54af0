//! Changing the rules of a policy file, and nothing else in it.

use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, TomlError};
use toprope_policy::DraftRule;

/// `text` with rules `added` after its own, and without the allowing rules that `removed` names.
pub fn edited(text: &str, added: &[DraftRule], removed: &[String]) -> Result<String, TomlError> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse()?;
    let stays = |rule: &dyn TableLike| {
        let field = |key| rule.get(key).and_then(Item::as_str).unwrap_or_default();
        field("effect") != "allow"
            || !removed.contains(&format!("{} {}", field("action"), field("resource")))
    };
    let tables = added.iter().map(|rule| {
        InlineTable::from_iter([
            ("action", rule.action_name()),
            ("resource", &rule.resource),
            ("effect", rule.effect.into()),
        ])
    });
    match document.entry("permissions").or_insert(Array::new().into()) {
        Item::ArrayOfTables(rules) => {
            rules.retain(|rule| stays(rule));
            rules.extend(tables.map(InlineTable::into_table));
        }
        list => {
            if let Some(rules) = list.as_array_mut() {
                rules.retain(|rule| rule.as_inline_table().is_none_or(|rule| stays(rule)));
                tables.for_each(|table| append(rules, table));
            }
        }
    }
    Ok(if text.contains("\r\n") {
        document.to_string().replace('\n', "\r\n")
    } else {
        document.to_string()
    })
}

/// On a line of its own, below whatever comments end the list.
fn append(rules: &mut Array, mut table: InlineTable) {
    let mut before = rules.trailing().as_str().unwrap_or_default().to_owned();
    if let Some(last) = rules.iter_mut().last() {
        before.insert_str(
            0,
            last.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default(),
        );
        last.decor_mut().set_suffix("");
    }
    table.decor_mut().set_prefix(format!("{}\n  ", before.trim_end()));
    rules.push_formatted(table.into());
    rules.set_trailing_comma(true);
    rules.set_trailing("\n");
}

#[cfg(test)]
mod tests {
    use toprope_core::{ActionKind, Effect};

    use super::*;

    #[test]
    fn a_rule_is_added_and_the_rest_stays_as_it_was() {
        const OLD: &str = r#"{ action = "read", resource = "a", effect = "deny" }"#;
        const NEW: &str = r#"{ action = "shell", resource = "ship *", effect = "allow" }"#;
        let cases = [
            (String::new(), format!("permissions = [\n  {NEW},\n]\n")),
            (
                "gates = true\r\n[budget]\r\n".into(),
                format!("gates = true\r\npermissions = [\r\n  {NEW},\r\n]\r\n[budget]\r\n"),
            ),
            (
                format!("permissions = [\n  {OLD}, # why\n]\n"),
                format!("permissions = [\n  {OLD}, # why\n  {NEW},\n]\n"),
            ),
            (
                format!("permissions = [\n  {OLD} # why\n]\n"),
                format!("permissions = [\n  {OLD}, # why\n  {NEW},\n]\n"),
            ),
        ];
        for (before, after) in cases {
            assert_eq!(
                edited(&before, &[DraftRule::new(ActionKind::Shell, "ship *", Effect::Allow)], &[])
                    .unwrap(),
                after
            );
        }
    }
}

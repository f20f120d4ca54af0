//! Reading a plan's steps from Markdown.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub const MAX_STEPS: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("it has no steps\nhelp: write them as a Markdown list, such as `1. Add the parser`")]
    NoSteps,
    #[error("it has more than {MAX_STEPS} steps\nhelp: split the work over several sessions")]
    TooManySteps,
}

/// The titles of the outermost list items. Nested lists are a step's details, and a ticked item is done.
pub fn parse_plan(markdown: &str) -> Result<Vec<String>, PlanError> {
    let mut steps = Vec::new();
    let mut title = None;
    let mut depth = 0;
    for event in Parser::new_ext(
        markdown,
        Options::ENABLE_TASKLISTS | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS,
    ) {
        match (event, &mut title) {
            (Event::Start(Tag::Item), _) if depth == 0 => (depth, title) = (1, Some(String::new())),
            (Event::Start(Tag::Item), _) => depth += 1,
            (Event::TaskListMarker(true), _) if depth == 1 => title = None,
            (Event::Text(text) | Event::InlineHtml(text), Some(title)) => title.push_str(&text),
            (Event::Code(code), Some(title)) => title.push_str(&format!("`{code}`")),
            (Event::SoftBreak | Event::HardBreak, Some(title)) => title.push(' '),
            (Event::End(TagEnd::Item), _) => {
                depth -= 1;
                steps.extend(title.take());
            }
            (Event::Start(Tag::List(_) | Tag::CodeBlock(_)) | Event::End(TagEnd::Paragraph), _) => {
                steps.extend(title.take())
            }
            _ => {}
        }
    }
    let steps: Vec<_> = steps
        .iter()
        .map(|title| title.trim().to_owned())
        .filter(|title| !title.is_empty())
        .collect();
    match steps.len() {
        0 => Err(PlanError::NoSteps),
        1..=MAX_STEPS => Ok(steps),
        _ => Err(PlanError::TooManySteps),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_the_outermost_open_items() {
        let plan = "# Plan\n\n1. Add **the** `parse`\n   function\n   - a detail\n2) Second\n\n```\n- code\n```\n\
                    <!-- - comment -->\n- [x] Done\n- [ ] Third\n\n  More on it.\n";
        for text in [plan.to_owned(), plan.replace('\n', "\r\n")] {
            assert_eq!(parse_plan(&text).unwrap(), ["Add the `parse` function", "Second", "Third"]);
        }
    }

    #[test]
    fn a_plan_without_a_list_or_past_the_limit_is_refused() {
        assert_eq!(parse_plan("Just prose."), Err(PlanError::NoSteps));
        assert_eq!(parse_plan(&"- step\n".repeat(MAX_STEPS + 1)), Err(PlanError::TooManySteps));
    }
}

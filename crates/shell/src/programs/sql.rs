//! Whether what a database client is given only reads.

use super::Job;
use crate::catalog::Role;
use crate::{Impact, Word, wildcard};

const QUERIES: &str = "select|with|show|explain|describe|desc|values|table|pragma|use|set|begin|commit|rollback|end|help|summarize|from|\
    \\d*|\\l*|\\x|\\c|\\conninfo|\\timing|\\pset|\\q|\\sf|\\echo|\\z|\\g|.tables|.schema|.fullschema|.indexes|.indices|.databases|.dbinfo|.dump|.mode|.header*|.width|.quit|.exit";
const CHANGES: &str = "insert|update|delete|merge|drop|truncate|alter|grant|revoke|into|global|pg_terminate_backend|pg_cancel_backend|setval|pg_drop_*|pg_reload_conf";
const DOCUMENT_CHANGES: &str = "drop*|delete*|remove*|insert*|update*|replace*|create*|rename*|save|bulkwrite|findandmodify|findoneand*|shutdown*|runcommand|admincommand|load|grant*|revoke*|$out|$merge";

/// The statements are in options, in `operands`, or else on the input.
pub(super) fn judge(job: &mut Job, operands: &[Word]) {
    let mut given: Vec<&Word> =
        job.arguments.values_with_role(Role::Script).chain(operands).collect();
    if given.is_empty() {
        given.push(job.input);
    }
    let is_mongo = job.arguments.program.starts_with("mongo");
    let changes = |text: &&Word| {
        if is_mongo { changes_documents(&text.text) } else { changes_rows(&text.text) }
    };
    if given.iter().any(changes)
        || given.iter().any(|text| text.text.trim_start().starts_with('\0'))
    {
        // A database in a file is the project's own, and may be scratch.
        let impact =
            if job.rule.impact == Impact::Local { Impact::Destroy } else { Impact::Infrastructure };
        job.command.cause(impact, "may change a database");
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter))
}

/// Without its strings and comments, in lower case.
fn bare(text: &str) -> String {
    let (mut bare, mut rest) = (String::new(), text);
    while let Some(letter) = rest.chars().next() {
        let pairs = [("'", "'"), ("\"", "\""), ("-- ", "\n"), ("/* ", "*/")];
        let skipped = pairs.iter().find_map(|(open, close)| {
            Some(rest.strip_prefix(open)?.split_once(close).map_or("", |(_, after)| after))
        });
        bare.push(if skipped.is_some() { ' ' } else { letter.to_ascii_lowercase() });
        rest = skipped.unwrap_or(&rest[letter.len_utf8()..]);
    }
    bare
}

fn changes_documents(code: &str) -> bool {
    let code = bare(code);
    code.split('(')
        .rev()
        .skip(1)
        .filter_map(|before| words(before).last())
        .any(|call| wildcard::matches_any(DOCUMENT_CHANGES, call))
        || words(&code).any(|word| ["$out", "$merge"].contains(&word))
}

pub(super) fn changes_rows(text: &str) -> bool {
    let text = bare(text);
    // A client's own commands end with their line.
    let lines = text.lines().map(|line| {
        if line.trim_start().starts_with(['\\', '.']) {
            format!(";{line};")
        } else {
            format!("{line} ")
        }
    });
    lines.collect::<String>().split(';').any(|statement| {
        let Some(first) = statement
            .trim_start_matches([' ', '\t', '('])
            .split([' ', '\t', '(', '*'])
            .next()
            .filter(|first| !first.is_empty())
        else {
            return false;
        };
        let only_plans = first == "show" || (first == "explain" && !statement.contains("analyze"));
        !wildcard::matches_any(QUERIES, first)
            || (!only_plans && words(statement).any(|word| wildcard::matches_any(CHANGES, word)))
    })
}

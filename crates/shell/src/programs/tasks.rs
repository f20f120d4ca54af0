//! Scripts and tasks are not opened. Those named for deploying, releasing or migrating count as such.

use crate::word::Origin;
use crate::{Command, Impact, Word, wildcard};

const RISKS: [(&str, Impact, &str); 4] = [
    (
        "deploy|redeploy|undeploy|provision|deprovision|rollout|promote|teardown|destroy|failover|decommission",
        Impact::Infrastructure,
        "is named for deploying",
    ),
    (
        "migrate|migration|migrations|rollback|seed|seeds|reseed|backfill|dropdb|resetdb",
        Impact::Infrastructure,
        "is named for changing a database",
    ),
    ("publish|unpublish|release|upload|push|ship", Impact::Publish, "is named for publishing"),
    ("nuke|wipe|purge", Impact::Destroy, "is named for destroying data"),
];
/// With one of these, a word that changes something is about a database or a live system.
const SYSTEMS: &str = "db|database|tables|users|keys|secrets|credentials|ecto|prisma|alembic|flyway|liquibase|tf|terraform|infra|k8s|kube|helm|cluster|prod|production|staging";
const CHANGES: &str = "drop|reset|restore|truncate|load|setup|up|down|upgrade|downgrade|update|apply|sync|delete|flush|clean|clear|fresh|restart|recreate|prepare|import|rotate|cleanup";
/// A name that starts with one of these only tests or builds what follows.
const HARMLESS_STARTS: &str = "test|tests|check|lint|build|compile|assemble|bundle|package|validate|verify|generate|gen|make|create|new|list|show|print|plan|diff|pre|bench|debug|preview|format";
const HARMLESS_ENDS: &str = "test|tests|spec|check|lint|status|dry|dryrun|plan|diff|list|show|info|history|version|validate|verify|notes|build|generate|gen|make|new|create|local|help|config|css|cache|logs";
const SCRIPT_ENDINGS: &str = "|sh|bash|zsh|py|js|mjs|cjs|ts|mts|rb|pl|php|ps1|exs|go";
/// What lies in these is a test, a dependency or a build's own step.
const PASSIVE_FOLDERS: &str = "test|tests|__tests__|spec|node_modules|site-packages|target|deps";

pub(super) fn judge_tasks(command: &mut Command, names: &[Word]) {
    if is_rehearsal(&command.words) {
        return;
    }
    for name in names.iter().filter(|name| !name.text.contains(['=', '/', ' '])) {
        // Gradle puts a project's name first, as in `:app:test`.
        let task = if name.text.starts_with(':') {
            name.text.rsplit(':').next().unwrap_or_default()
        } else {
            &name.text
        };
        judge_name(command, task);
    }
}

pub(crate) fn judge_script_name(command: &mut Command, file: &Word, arguments: &[Word]) {
    if file.base_name() == "\0" && file.origin > Origin::Names {
        command.unknown = Some("the line does not give the script's name".into());
    }
    let (name, ending) = file.base_name().rsplit_once('.').unwrap_or((file.base_name(), ""));
    let mut folders = file.text.rsplit('/').skip(1).take(3);
    if !wildcard::matches_any(SCRIPT_ENDINGS, ending)
        || is_rehearsal(arguments)
        || folders.any(|folder| wildcard::matches_any(PASSIVE_FOLDERS, folder))
    {
        return;
    }
    // `migrate.sh status` is named as `migrate:status` is.
    let subcommand = arguments.first().filter(|word| {
        wildcard::matches_any("status|plan|diff|list|check|validate|help", &word.text)
    });
    let folder = file
        .text
        .rsplit('/')
        .nth(1)
        .filter(|folder| wildcard::matches_any("deploy|migrate|migrations|seeds", folder));
    judge_name(
        command,
        &format!(
            "{}:{name}:{}",
            folder.unwrap_or_default(),
            subcommand.map_or("", |word| &word.text)
        ),
    );
}

/// The first two plain words after a program that the catalog lacks.
pub(super) fn judge_subcommands(command: &mut Command, arguments: &[Word]) {
    let is_plain = |word: &&Word| {
        word.text.chars().all(|letter| letter.is_ascii_lowercase() || ":-_".contains(letter))
    };
    let words =
        arguments.iter().filter(|word| !word.text.starts_with('-')).take(2).take_while(is_plain);
    let is_test = command.words.first().is_some_and(|program| program.base_name().contains("test"));
    if is_rehearsal(arguments) || is_test {
        return;
    }
    judge_name(command, &Word::join(words.clone(), ":").text);
    let is_own = command.catalogued
        || command.words.first().is_some_and(|program| program.text.contains('/'));
    for (verbs, impact) in [
        ("delete|drop|terminate|delete-*|*:delete", Impact::Destroy),
        ("install|self-update", Impact::Install),
        ("login", Impact::Secret),
    ] {
        if !is_own && words.clone().any(|word| wildcard::matches_any(verbs, &word.text)) {
            command.cause(
                impact,
                format!("is not in the catalog, and by its subcommand {}", impact.usual_reason()),
            );
        }
    }
}

fn is_rehearsal(words: &[Word]) -> bool {
    words
        .iter()
        .any(|word| ["--dry-run", "--dryrun", "--help", "--list"].contains(&word.text.as_str()))
}

fn judge_name(command: &mut Command, name: &str) {
    let parts = parts(name);
    let is = |patterns: &str, part: &String| wildcard::matches_any(patterns, part);
    let is_two_steps = parts.iter().any(|part| part == "and");
    let builds_first = parts.first().is_some_and(|first| first == "build")
        && parts.iter().any(|part| is("push|deploy|publish|upload", part));
    if parts.first().is_some_and(|first| is(HARMLESS_STARTS, first))
        && !is_two_steps
        && !builds_first
        && parts != ["create", "release"]
    {
        return;
    }
    // In `deploy:test`, the last word is the environment.
    let is_excused = |at: usize| {
        parts[at + 1..]
            .iter()
            .any(|part| is(HARMLESS_ENDS, part) && !(parts[at] == "deploy" && part == "test"))
    };
    let about_system = parts.iter().any(|part| is(SYSTEMS, part));
    for (_, part) in
        parts.iter().enumerate().take(16).filter(|&(at, _)| is_two_steps || !is_excused(at))
    {
        if let Some((_, impact, reason)) = RISKS.iter().find(|(names, ..)| is(names, part)) {
            command.cause(*impact, *reason);
        } else if about_system && is(CHANGES, part) && !(parts[0] == "db" && is("up|down", part)) {
            command
                .cause(Impact::Infrastructure, "is named for changing a database or a live system");
        }
    }
}

/// `publishToMaven` and `db:migrate` as lower-case words.
fn parts(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(Into::into).collect()
}

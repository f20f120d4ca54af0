//! What a bare agent would inherit.

use toprope_core::tokens::find_tokens;
use toprope_harness::Host;

use super::Checkup;
use crate::{Survey, text_of};

const SECRET_WORDS: [&str; 7] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "KEY", "APIKEY", "CREDENTIALS"];
const PRODUCTION_WORDS: [&str; 3] = ["PROD", "PRODUCTION", "LIVE"];

pub fn ssh_keys(host: &Host) -> Checkup {
    let entries = host.home.join(".ssh").read_dir().into_iter().flatten().flatten();
    let keys = entries.filter(|entry| text_of(&entry.path()).contains("PRIVATE KEY"));
    let mut found: Vec<_> =
        keys.map(|entry| format!("~/.ssh/{}", entry.file_name().display())).collect();
    found.sort();
    found.extend(
        host.env.contains_key("SSH_AUTH_SOCK").then(|| "the ssh agent (SSH_AUTH_SOCK)".into()),
    );
    let fix = "start agents with `toprope run`: no key enters, and each ssh command or push asks";
    Checkup::of("ssh keys", &found, ["a bare agent can log in with", fix, "none to inherit"])
}

pub fn secrets(host: &Host, survey: &Survey) -> Checkup {
    let variables = host
        .env
        .iter()
        .filter(|(name, value)| is_secret(name, value))
        .map(|(name, _)| format!("${name}"));
    let in_home = toprope_policy::secrets_in_home().iter().filter(|name| {
        !name.contains("_history") && **name != ".ssh" && host.home.join(name).exists()
    });
    let mut found: Vec<_> = variables
        .chain(survey.secrets.clone())
        .chain(in_home.map(|name| format!("~/{name}")))
        .collect();
    found.sort_by_key(|name| !has_word(name, &PRODUCTION_WORDS));
    found
        .iter_mut()
        .filter(|name| has_word(name, &PRODUCTION_WORDS))
        .for_each(|name| *name += " (production)");
    let fix = "start agents with `toprope run`, and lend what they need through `[[credentials]]`; keep production secrets off this machine";
    Checkup::of("secrets", &found, ["a bare agent can read", fix, "none found"])
}

fn is_secret(name: &str, value: &str) -> bool {
    let has_password = || {
        value
            .split_once("://")
            .and_then(|(_, rest)| rest.split_once('@'))
            .is_some_and(|(login, _)| login.contains(':'))
    };
    !value.is_empty()
        && (has_word(name, &SECRET_WORDS) || has_password() || !find_tokens(value).is_empty())
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(|c: char| !c.is_ascii_alphanumeric())
        .any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
}

pub fn lockfiles(survey: &Survey) -> Checkup {
    let unlocked = survey
        .stacks
        .iter()
        .filter_map(|stack| Some((stack.name.to_owned(), format!("`{}`", stack.to_lock?))));
    let (names, commands): (Vec<_>, Vec<_>) = unlocked.unzip();
    let fix = format!("run {} and commit the result", commands.join(" and "));
    Checkup::of(
        "lockfiles",
        &names,
        ["an install takes whatever is newest, and runs its scripts, for", &fix, "none is missing"],
    )
}

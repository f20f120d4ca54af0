//! The host's variables that a command wanted and was not given.

use toprope_core::pattern::wildcard_matches;

use super::complaints::words;
use super::{Finding, Inquiry, opened_by, sandbox_line};

const LACKING: &str =
    "not set|be set|unset|unbound|keyerror|defined|environment|env var|missing|required|notpresent";
/// The shell's own, and those that name a place on the host. To pass one would not help.
const USELESS: &str = "_ OLDPWD SHLVL PS1 HOSTNAME TMPDIR *DISPLAY SSH_* DBUS_* XDG_*";
const SECRET: [&str; 4] = ["TOKEN", "SECRET", "KEY", "PASSWORD"];

impl Inquiry<'_> {
    pub(super) fn variables(&self) -> Vec<Finding> {
        let expanded = self.ended.command.split('$').skip(1).filter_map(|rest| words(rest).next());
        self.not_passed(self.said_to_lack().chain(expanded))
    }

    pub(super) fn not_passed<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<Finding> {
        let is_withheld = |name: &&str| {
            !self.sandbox.has_variable(name)
                && std::env::var_os(name).is_some()
                && !USELESS.split(' ').any(|pattern| wildcard_matches(pattern, name))
        };
        names.filter(is_withheld).map(finding).collect()
    }

    /// The words of the complaints that could be about a variable.
    pub(super) fn said_to_lack(&self) -> impl Iterator<Item = &str> {
        self.complaints.saying(LACKING).flat_map(|complaint| complaint.words())
    }
}

fn finding(name: &str) -> Finding {
    let mut help = opened_by(&sandbox_line("env", &[name.into()]));
    if SECRET.iter().any(|word| name.contains(word)) {
        help.push_str("; `[[credentials]]` lends a secret without showing it");
    }
    Finding { what: format!("the variable `{name}` is set outside, and not in the session"), help }
}

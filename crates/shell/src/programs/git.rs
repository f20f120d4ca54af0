//! Git in another repository, and settings that make git run a command.

use std::path::Path;

use super::Job;
use crate::walk::Walker;
use crate::{Access, Impact, Word, wildcard};

const COMMAND_SETTINGS: &str = "core.pager|pager.*|core.editor|sequence.editor|core.sshcommand|core.fsmonitor|core.askpass|diff.external|\
    *.textconv|filter.*.clean|filter.*.smudge|filter.*.process|*tool.*.cmd|merge.*.driver|gpg.program|credential.helper";
/// Where an alias that the line defines is kept among the files that it has written.
const ALIASES: &str = "git alias ";

impl Walker<'_> {
    pub(super) fn git(&mut self, job: &mut Job) {
        let arguments = job.arguments;
        let Some(subcommand) = arguments.operands.first() else { return };
        if job.rule.impact == Impact::Local
            && !Path::new(&job.state.cwd.text).starts_with(self.context.root)
        {
            self.touch(job, &[".".into()], Access::Write, false);
        }
        let key = |name: &str| format!("{ALIASES}{}", name.to_lowercase());
        if let ("config", [.., name, value]) = (subcommand.text.as_str(), &arguments.operands[1..])
            && let Some(name) = name.text.strip_prefix("alias.")
        {
            self.written.insert(key(name), value.clone());
        }
        let mut alias = self.written.get(&key(&subcommand.text)).cloned();
        let global = arguments
            .options
            .iter()
            .filter(|flag| flag.name == "-c" && flag.at < arguments.positions[0]);
        for setting in global.filter_map(|flag| flag.value.as_ref()) {
            let Some((name, value)) = setting.text.split_once('=') else { continue };
            if name.eq_ignore_ascii_case(&format!("alias.{}", subcommand.text)) {
                alias = Some(setting.with_text(value));
            } else if wildcard::matches_any(COMMAND_SETTINGS, &name.to_lowercase())
                && !["false", "cat"].contains(&value)
            {
                self.start_line(&setting.with_text(value.trim_start_matches('!')), job);
            }
        }
        let Some(alias) = alias else { return };
        let start = alias.with_text(
            alias.text.strip_prefix('!').map_or_else(|| format!("git {}", alias.text), Into::into),
        );
        let more: Vec<Word> =
            job.command.words[arguments.positions[0] + 1..].iter().map(Word::as_code).collect();
        // Git does not let an alias stand for itself.
        let outer = self.written.remove(&key(&subcommand.text));
        self.start_line(&Word::join([&start].into_iter().chain(&more), " "), job);
        self.written.extend(outer.map(|alias| (key(&subcommand.text), alias)));
    }
}

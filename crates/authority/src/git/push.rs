//! A push: what it would change, and carrying out exactly that.

use std::collections::BTreeMap;

use super::mirror::{REMOTE_HELP, TO_TRANSFER};
use super::{Mirror, Remote, checked, is_id, is_ref};
use crate::protocol::{Depth, Force, Listing, PushOptions, Pushed, Wish};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Create,
    FastForward,
    Forced,
    Delete,
}

/// One ref's change, as found on the host and not as the agent tells it.
#[derive(Debug, Clone)]
pub struct Update {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub change: Change,
}

impl Update {
    /// As a person types it: a branch by its short name.
    pub fn short_name(&self) -> &str {
        self.name.strip_prefix("refs/heads/").unwrap_or(&self.name)
    }

    /// Whether the words of a `git push` say as much. Settings can send any words to any ref.
    pub fn is_meant_by(&self, argv: &[String], own_branch: &str) -> bool {
        let names = |word: &String| {
            let name = word.rsplit([':', '+']).next().unwrap_or_default();
            !name.is_empty()
                && ["", "refs/heads/", "refs/tags/"]
                    .iter()
                    .any(|folder| self.name == format!("{folder}{name}"))
        };
        let has = |marks: &[&str]| {
            argv.iter().any(|word| marks.iter().any(|mark| word.starts_with(mark)))
        };
        let is_named = self.short_name() == own_branch
            || argv.iter().any(names)
            || (self.name.starts_with("refs/tags/") && has(&["--tags", "--follow-tags"]));
        is_named
            && match self.change {
                Change::Create | Change::FastForward => true,
                Change::Forced => has(&["-f", "--force", "+"]),
                Change::Delete => has(&["-d", "--delete", ":"]),
            }
    }
}

#[derive(Debug)]
pub struct Push<'a> {
    pub(super) mirror: &'a Mirror,
    pub remote: &'a Remote,
    pub updates: Vec<Update>,
    pub options: PushOptions,
    /// What the remote's branches and tags point to, so far as it is here.
    pub published: Vec<String>,
    /// The wishes that git would refuse too, with its words for why.
    pub rejected: BTreeMap<String, String>,
}

impl<'a> Push<'a> {
    /// `base` is a branch of the remote that the work may have started from.
    pub fn plan(
        mirror: &'a Mirror,
        remote: &'a Remote,
        listing: &Listing,
        wishes: &[Wish],
        options: PushOptions,
        base: Option<&str>,
    ) -> Result<Self> {
        // Without these, commits that the remote has had for long would be shown as new.
        let base = base.map(|branch| format!("refs/heads/{branch}"));
        let bearing = wishes.iter().map(|wish| &wish.name).chain(&listing.head).chain(&base);
        let bearing: Vec<_> = bearing.filter_map(|name| listing.refs.get_key_value(name)).collect();
        let here = mirror.present(bearing.iter().map(|(_, id)| *id))?;
        let missing: Vec<_> = bearing
            .iter()
            .filter(|(_, id)| !here.contains(id))
            .map(|(name, _)| (*name).clone())
            .collect();
        if !missing.is_empty() {
            mirror.fetch(remote, &missing, &Depth::default())?;
        }
        let is_own = |name: &str| name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
        let published = mirror
            .present(listing.refs.iter().filter(|(name, _)| is_own(name)).map(|(_, id)| id))?;

        let mut push = Self {
            mirror,
            remote,
            updates: Vec::new(),
            options,
            published,
            rejected: BTreeMap::new(),
        };
        for wish in wishes {
            push.add(wish, listing.refs.get(&wish.name).cloned())?;
        }
        if push.options.atomic && !push.rejected.is_empty() {
            push.rejected.extend(
                push.updates.drain(..).map(|update| (update.name, "atomic push failed".into())),
            );
        }
        Ok(push)
    }

    fn add(&mut self, wish: &Wish, old: Option<String>) -> Result<()> {
        let name = checked(&wish.name, is_ref)?.to_owned();
        let is_tag = name.starts_with("refs/tags/");
        let change = match (&old, wish.new.as_deref().map(|id| checked(id, is_id)).transpose()?) {
            (old, new) if old.as_deref() == new => return Ok(()),
            (_, None) => Change::Delete,
            (None, _) => Change::Create,
            (Some(old), Some(new)) if !is_tag && self.is_ancestor(old, new)? => Change::FastForward,
            _ => Change::Forced,
        };
        let objection = match &wish.force {
            Force::IfAt(expected) if *expected != old => "stale info",
            Force::No if change == Change::Forced && is_tag => "already exists",
            Force::No if change == Change::Forced => "non-fast forward",
            _ => {
                self.updates.push(Update { name, old, new: wish.new.clone(), change });
                return Ok(());
            }
        };
        self.rejected.insert(name, objection.into());
        Ok(())
    }

    fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        Ok(self
            .mirror
            .attempt(None, &["merge-base", "--is-ancestor", old, new], "", TO_TRANSFER)?
            .status
            .success())
    }

    /// The same as if `commit` were a new `branch`, on a remote that had only `base`.
    pub fn onto(&self, base: Option<&String>, branch: &str, commit: &str) -> Self {
        let update = Update {
            name: format!("refs/heads/{branch}"),
            old: None,
            new: Some(commit.into()),
            change: Change::Create,
        };
        let (options, rejected) = Default::default();
        Self {
            updates: vec![update],
            published: Vec::from_iter(base.cloned()),
            options,
            rejected,
            ..*self
        }
    }

    /// For each update, the one command line that rules and grants see, however it was asked for.
    pub fn spelled(&self) -> Vec<String> {
        self.updates.iter().map(|update| self.spell(update)).collect()
    }

    fn spell(&self, update: &Update) -> String {
        let mut words = vec!["git", "push"];
        words.extend(match update.change {
            Change::Forced => Some("--force"),
            Change::Delete => Some("--delete"),
            Change::Create | Change::FastForward => None,
        });
        words.extend(self.options.for_server.iter().flat_map(|option| ["--push-option", option]));
        words.extend([&self.remote.name, update.short_name()]);
        shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" "))
    }

    /// Moves each ref from the id that was shown to the id that was shown, or not at all.
    pub fn send(&self) -> Result<Pushed> {
        let mut pushed = Pushed { rejected: self.rejected.clone(), messages: String::new() };
        if self.updates.is_empty() || self.options.dry_run {
            return Ok(pushed);
        }
        let mut arguments = ["push", "--porcelain", "--no-verify"].map(String::from).to_vec();
        arguments.extend(self.options.atomic.then(|| "--atomic".into()));
        arguments
            .extend(self.options.for_server.iter().map(|option| format!("--push-option={option}")));
        let id = |id: &Option<String>| id.clone().unwrap_or_default();
        arguments.extend(
            self.updates
                .iter()
                .map(|update| format!("--force-with-lease={}:{}", update.name, id(&update.old))),
        );
        arguments.push("origin".into());
        arguments.extend(
            self.updates.iter().map(|update| format!("{}:{}", id(&update.new), update.name)),
        );
        let output = self.mirror.attempt(Some(self.remote), &arguments, "", TO_TRANSFER)?;
        let (said, report) = (self.remote.scrub(&output.stderr), self.remote.scrub(&output.stdout));

        let statuses: BTreeMap<_, _> = report.lines().filter_map(status).collect();
        for update in &self.updates {
            match statuses.get(update.name.as_str()) {
                Some(None) => {}
                Some(Some(why)) => _ = pushed.rejected.insert(update.name.clone(), (*why).into()),
                None => {
                    return Err(Error::Failed {
                        what: "`git push`".into(),
                        output: said,
                        help: REMOTE_HELP,
                    });
                }
            }
        }
        pushed.messages = said
            .lines()
            .filter(|line| line.starts_with("remote:"))
            .map(|line| format!("{line}\n"))
            .collect();
        Ok(pushed)
    }
}

/// A line of `git push --porcelain`, as the ref and why it was refused, if it was.
fn status(line: &str) -> Option<(&str, Option<&str>)> {
    let mut fields = line.splitn(3, '\t');
    let (flag, refspec, summary) = (fields.next()?, fields.next()?, fields.next()?);
    let why =
        summary.split_once('(').map_or(summary, |(_, why)| why.strip_suffix(')').unwrap_or(why));
    Some((refspec.split_once(':')?.1, (flag == "!").then_some(why)))
}

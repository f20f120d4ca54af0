//! The organisation's layer as a team server signs it, and as an enrolled machine keeps it.

use std::io;
use std::path::{Path, PathBuf};

use ed25519_compact::{PublicKey, Signature};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, InlineTable, Item};
use toprope_core::files::load_json;
use toprope_core::{Dirs, Effect, Layer};

use crate::{Error, Source};

/// Of the enrolment and of the signed text.
pub const FORMAT: u32 = 1;
/// What the name of each of a baseline's sources starts with.
pub const SOURCE_PREFIX: &str = "baseline ";

/// What `toprope join` leaves on a machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Enrolment {
    pub format: u32,
    pub url: String,
    /// The server's Ed25519 key, in hex.
    pub public_key: String,
    pub machine: String,
    pub token: String,
    pub owner: String,
    pub team: String,
    /// The ledger's last event at that time. Sessions that ended before it stay private.
    pub joined_after: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub format: u32,
    /// Whom it was signed for, so that another team's cannot stand in for it.
    pub machine: String,
    /// Grows with every change on the server.
    pub serial: i64,
    /// The policy for everyone and the team's own. Each gives a verdict of its own.
    pub parts: Vec<Part>,
    pub exceptions: Vec<Exception>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub text: String,
}

/// A last entry in the `permissions` of each part, until it expires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exception {
    pub action: String,
    pub resource: String,
    pub effect: Effect,
    pub reason: String,
    pub expires: Timestamp,
}

/// A [`Baseline`] as JSON, and the signature of exactly those bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    pub baseline: String,
    pub signature: String,
}

impl Enrolment {
    pub fn path(dirs: &Dirs) -> PathBuf {
        dirs.config.join("team.json")
    }

    pub fn load(dirs: &Dirs) -> Result<Option<Self>, Error> {
        match load::<Self>(&Self::path(dirs))? {
            Some(found) if found.format > FORMAT => Err(Error::Baseline(NEWER)),
            found => Ok(found),
        }
    }

    /// The kept baseline. An enrolled machine that has none does not run without it.
    pub fn baseline(&self, dirs: &Dirs) -> Result<Baseline, Error> {
        let kept = load(&Signed::path(dirs)).map_err(|_| Error::Baseline("cannot be read"))?;
        self.open(&kept.ok_or(Error::Baseline("is missing"))?)
    }

    /// Checks that the server signed it, for this machine.
    pub fn open(&self, signed: &Signed) -> Result<Baseline, Error> {
        let bytes = |text| hex::decode(text).unwrap_or_default();
        PublicKey::from_slice(&bytes(&self.public_key))
            .and_then(|key| {
                key.verify(&signed.baseline, &Signature::from_slice(&bytes(&signed.signature))?)
            })
            .map_err(|_| Error::Baseline("does not have the team server's signature"))?;
        match serde_json::from_str::<Baseline>(&signed.baseline) {
            Ok(baseline) if baseline.machine != self.machine => {
                Err(Error::Baseline("was signed for another machine"))
            }
            Ok(baseline) if baseline.format <= FORMAT => Ok(baseline),
            _ => Err(Error::Baseline(NEWER)),
        }
    }
}

const NEWER: &str = "needs a newer toprope";

impl Signed {
    pub fn path(dirs: &Dirs) -> PathBuf {
        dirs.config.join("baseline.json")
    }
}

impl Baseline {
    /// The layers that apply to this machine now. There are none unless it is enrolled.
    pub fn current(dirs: &Dirs) -> Result<Vec<Source>, Error> {
        let Some(enrolment) = Enrolment::load(dirs)? else { return Ok(Vec::new()) };
        Ok(enrolment.baseline(dirs)?.sources(Timestamp::now()))
    }

    pub fn sources(&self, now: Timestamp) -> Vec<Source> {
        let in_force: Vec<_> = self.exceptions.iter().filter(|it| now < it.expires).collect();
        let source = |Part { name, text }: &Part| {
            let text = with_exceptions(text, &in_force).unwrap_or_else(|| text.clone());
            Source::trusted(Layer::Organisation, format!("{SOURCE_PREFIX}{name}"), text)
        };
        self.parts.iter().map(source).collect()
    }
}

impl Source {
    pub fn is_baseline(&self) -> bool {
        self.layer == Layer::Organisation && self.name.starts_with(SOURCE_PREFIX)
    }
}

/// `None` if there is nothing to add, or nothing to make an exception to.
fn with_exceptions(text: &str, exceptions: &[&Exception]) -> Option<String> {
    exceptions.first()?;
    let mut document: DocumentMut = text.parse().ok()?;
    for Exception { action, resource, effect, reason, expires } in exceptions {
        let reason = format!("an exception until {expires:.0}: {reason}");
        let fields: [(_, &str); 4] = [
            ("action", action),
            ("resource", resource),
            ("effect", effect.into()),
            ("reason", &reason),
        ];
        let rule = InlineTable::from_iter(fields);
        match document.get_mut("permissions")? {
            Item::ArrayOfTables(rules) => rules.push(rule.into_table()),
            rules => rules.as_array_mut()?.push(rule),
        }
    }
    Some(document.to_string())
}

fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    load_json(path).map_err(|cause: io::Error| Error::Read { path: path.to_owned(), cause })
}

#[cfg(test)]
mod tests {
    use toprope_core::{Action, ActionKind};

    use super::*;
    use crate::{Context, Policy, Snapshot};

    #[test]
    fn an_exception_holds_until_it_expires_however_the_rules_are_written() {
        let expires: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
        let exception = Exception {
            action: "network".into(),
            resource: "a.example.com".into(),
            effect: Effect::Allow,
            reason: "\"quoted\"\n".into(),
            expires,
        };
        for text in [
            "permissions = [\n{ action = 'network', resource = '*', effect = 'deny' }, # last\n]\n",
            "[[permissions]]\naction = 'network'\nresource = '*'\neffect = 'deny'\n[budget]\nday_usd = 1\n",
        ] {
            let baseline = Baseline {
                format: FORMAT,
                machine: String::new(),
                serial: 1,
                parts: vec![Part { name: "all".into(), text: text.into() }],
                exceptions: vec![exception.clone()],
            };
            let effect = |now, host| {
                let snapshot = Snapshot { sources: baseline.sources(now), ..Snapshot::default() };
                let policy = Policy::without_profile(snapshot).unwrap();
                let action = Action::new(ActionKind::Network, host);
                crate::decide(&policy, &action, &Context::new(Path::new("/"))).effect
            };
            assert_eq!(effect(Timestamp::UNIX_EPOCH, "a.example.com"), Effect::Allow);
            assert_eq!(effect(Timestamp::UNIX_EPOCH, "b.example.com"), Effect::Deny);
            assert_eq!(effect(expires, "a.example.com"), Effect::Deny);
        }
    }
}

//! A project's daily budget, counted across machines.
//!
//! Each charge is a file until the server has acknowledged its final amount.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use toprope_core::files::{load_json, optional, save_json};
use toprope_ledger::{Ceiling, OverBudget};

use crate::wire::{Charge, MAX_BATCH, Reserve, Standing};
use crate::{Error, Team};

/// The part of a day's budget that one machine may spend while the server is out of reach.
pub const OFFLINE_SHARE: f64 = 0.1;

/// Money set aside. If it is never settled, it is charged in full.
#[must_use = "pass it to `Team::settle`"]
#[derive(Debug)]
pub struct Granted(Charge);

#[derive(Debug)]
pub enum Shared {
    Granted(Granted),
    /// The project's day is spent, on all machines together.
    Over(OverBudget),
    /// The server gave no answer, and this machine has spent its share.
    OverShare(OverBudget),
}

/// What every clone of a project calls it: its remote's host and path, or else its folder's name.
pub fn project_key(remote: Option<&str>, project: &Path) -> String {
    let Some(remote) = remote else {
        return project.file_name().unwrap_or_default().to_string_lossy().into_owned();
    };
    let address = match url::Url::parse(remote) {
        Ok(url) if url.has_host() => {
            format!("{}{}", url.host_str().unwrap_or_default(), url.path())
        }
        // As scp writes it: `git@host:path`.
        _ => {
            remote.rsplit('@').next().unwrap_or(remote).replacen(":/", ":", 1).replacen(':', "/", 1)
        }
    };
    address.to_lowercase().trim_end_matches('/').trim_end_matches(".git").into()
}

impl Team {
    pub fn reserve(&self, project: &str, usd: f64, limit_usd: f64) -> Result<Shared, Error> {
        let id = toprope_core::random_hex::<8>();
        let charge = Charge { id, project: project.into(), day: today(), usd: usd.max(0.0) };
        let asked = Reserve { charge: charge.clone(), limit_usd };
        let Ok(standing) =
            self.send_charges().and_then(|()| self.post::<Standing>("reserve", &asked))
        else {
            return self.reserve_offline(charge, limit_usd);
        };
        let Standing { granted, day, spent_usd, reserved_usd } = standing;
        let _lock = crate::lock(&self.charges())?;
        let counted =
            Standing { reserved_usd: reserved_usd + if granted { usd } else { 0.0 }, ..standing };
        let path = self.standing(project);
        save_json(&path, &counted).map_err(Error::at(&path))?;
        Ok(if granted {
            Shared::Granted(Granted(Charge { day, ..charge }))
        } else {
            Shared::Over(OverBudget { ceiling: Ceiling::Day, limit_usd, spent_usd, reserved_usd })
        })
    }

    /// Notes what the request really cost. The next upload or reservation takes it to the server.
    pub fn settle(&self, Granted(charge): Granted, usd: f64) -> Result<(), Error> {
        let _lock = crate::lock(&self.charges())?;
        self.note(&Charge { usd, ..charge })
    }

    /// Within this machine's share, and within what the day had left when the server last answered.
    fn reserve_offline(&self, charge: Charge, limit_usd: f64) -> Result<Shared, Error> {
        let _lock = crate::lock(&self.charges())?;
        let last = load_json::<Standing>(&self.standing(&charge.project)).ok().flatten();
        let known =
            last.filter(|it| it.day == charge.day).map_or(0.0, |it| it.spent_usd + it.reserved_usd);
        let share_usd = (limit_usd * OFFLINE_SHARE).min(limit_usd - known).max(0.0);
        let unsent = self.unsent()?.into_iter();
        let same_day = unsent.filter(|it| (&it.project, it.day) == (&charge.project, charge.day));
        let spent_usd = same_day.fold(0.0, |sum, it| sum + it.usd);
        if spent_usd < share_usd {
            return self.note(&charge).map(|()| Shared::Granted(Granted(charge)));
        }
        // The server may have set it aside, and only its answer been lost.
        self.note(&Charge { usd: 0.0, ..charge })?;
        let ceiling = Ceiling::Day;
        Ok(Shared::OverShare(OverBudget {
            ceiling,
            limit_usd: share_usd,
            spent_usd,
            reserved_usd: 0.0,
        }))
    }

    pub(crate) fn send_charges(&self) -> Result<(), Error> {
        // One sender at a time, so that an estimate cannot overtake its final amount.
        let _sending = crate::lock(&self.folder().join("sending"))?;
        for batch in self.unsent()?.chunks(MAX_BATCH) {
            self.post::<()>("charges", &batch)?;
            let _lock = crate::lock(&self.charges())?;
            for charge in batch {
                let path = self.file_of(charge);
                if load_json(&path).ok().flatten().as_ref() == Some(charge) {
                    fs::remove_file(&path).map_err(Error::at(&path))?;
                }
            }
        }
        Ok(())
    }

    fn unsent(&self) -> Result<Vec<Charge>, Error> {
        let folder = self.charges();
        let entries = optional(fs::read_dir(&folder)).map_err(Error::at(&folder))?;
        let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        let charges = paths.filter(|path| path.extension().is_some_and(|it| it == "charge"));
        Ok(charges.filter_map(|path| load_json(&path).ok()?).collect())
    }

    fn note(&self, charge: &Charge) -> Result<(), Error> {
        let path = self.file_of(charge);
        save_json(&path, charge).map_err(Error::at(&path))
    }

    fn charges(&self) -> PathBuf {
        self.folder().join("charges")
    }

    fn file_of(&self, charge: &Charge) -> PathBuf {
        self.charges().join(format!("{}.charge", charge.id))
    }

    fn standing(&self, project: &str) -> PathBuf {
        self.charges().join(format!("{}.standing", crate::file_name(project)))
    }
}

fn today() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_is_one_project_without_its_password() {
        for remote in [
            "https://user:secret@git.example.com/Acme/shop.git",
            "https://git.example.com/acme/shop/",
            "ssh://git@git.example.com:2222/acme/shop.git",
            "git@git.example.com:acme/shop.git",
            "git.example.com:/acme/shop",
        ] {
            assert_eq!(project_key(Some(remote), Path::new("/a/b")), "git.example.com/acme/shop");
        }
        assert_eq!(project_key(None, Path::new("/a/shop")), "shop");
    }
}

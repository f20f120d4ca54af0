//! An enrolled machine: joining, the baseline, and questions for another approver.

use std::fs;
use std::path::PathBuf;

use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toprope_core::Dirs;
use toprope_core::files::{optional, write_durably};
use toprope_ledger::{Filter, Ledger};
use toprope_policy::LayerFile;
use toprope_policy::baseline::{Baseline, Enrolment, FORMAT, Signed};
use url::Url;

use crate::wire::{API, Answered, Join, Joined, Waiting};
use crate::{Error, http};

#[derive(Clone)]
pub struct Team {
    pub(crate) dirs: Dirs,
    pub enrolment: Enrolment,
    url: Url,
}

impl Team {
    /// `None` unless this machine is enrolled.
    pub fn load(dirs: &Dirs) -> Result<Option<Self>, Error> {
        Enrolment::load(dirs)?.map(|enrolment| Self::new(dirs, enrolment)).transpose()
    }

    fn new(dirs: &Dirs, enrolment: Enrolment) -> Result<Self, Error> {
        Ok(Self { dirs: dirs.clone(), url: http::checked_url(&enrolment.url)?, enrolment })
    }

    /// `code` is the invitation and the server's key, so that the key does not come from the network.
    pub fn join(dirs: &Dirs, url: &str, code: &str, name: &str) -> Result<Self, Error> {
        if let Some(Enrolment { url, .. }) = Enrolment::load(dirs)? {
            return Err(Error::Refused(format!(
                "this machine has joined {url} already\nhelp: run `toprope team leave` first"
            )));
        }
        let parts = code.trim().split_once('.').filter(|(_, key)| key.len() == 64);
        let (invitation, public_key) = parts.ok_or_else(|| {
            Error::Refused(
                "this is not a whole invitation code\nhelp: copy all of it, with the dot".into(),
            )
        })?;
        let last = Ledger::open(dirs)?.last_events(&Filter::default(), 1)?;
        let server = http::checked_url(url)?;
        let request = http::request(Method::POST, endpoint(&server, "join"))?
            .json(&Join { invitation: invitation.into(), name: name.into() });
        let Joined { machine, token, owner, team, baseline } = receive(&server, request)?;
        let enrolment = Enrolment {
            format: FORMAT,
            url: server.to_string(),
            public_key: public_key.into(),
            machine,
            token,
            owner,
            team,
            joined_after: last.first().map_or(0, |entry| entry.id),
        };
        let joined = Self::new(dirs, enrolment)?;
        // The baseline comes first: an enrolment without one would stop every session.
        joined.keep(&baseline)?;
        save(Enrolment::path(dirs), &joined.enrolment)?;
        Ok(joined)
    }

    /// Forgets the server. Gives whether there was one.
    pub fn leave(dirs: &Dirs) -> Result<bool, Error> {
        let remove = |path: PathBuf| optional(fs::remove_file(&path)).map_err(Error::at(&path));
        let was_enrolled = remove(Enrolment::path(dirs))?.is_some();
        remove(Signed::path(dirs))?;
        Ok(was_enrolled)
    }

    /// Fetches the baseline, and keeps it unless it is forged or older than the kept one.
    pub fn refresh(&self) -> Result<Baseline, Error> {
        // Held across the request, or a slow answer would look like an older baseline.
        let _lock = crate::lock(&self.folder())?;
        self.keep(&self.call(Method::GET, "baseline", None::<&()>)?)
    }

    fn keep(&self, signed: &Signed) -> Result<Baseline, Error> {
        let baseline = self.enrolment.open(signed)?;
        match self.enrolment.baseline(&self.dirs) {
            Ok(kept) if kept == baseline => return Ok(baseline),
            Ok(kept) if kept.serial > baseline.serial => {
                return Err(Error::Refused(
                    "the team server sent an older baseline than this machine has, which stays in force\nhelp: \
                     ask its admin to publish the baseline again"
                        .into(),
                ));
            }
            _ => {}
        }
        for source in baseline.sources(jiff::Timestamp::now()) {
            LayerFile::parse(&source)?;
        }
        save(Signed::path(&self.dirs), signed).map(|()| baseline)
    }

    /// Tells the server which questions wait, and gives the answers that it has for them.
    pub fn ask(&self, waiting: &Waiting) -> Result<Vec<Answered>, Error> {
        self.post("questions", waiting)
    }

    /// What this machine keeps for this enrolment.
    pub(crate) fn folder(&self) -> PathBuf {
        self.dirs.state.join("team").join(crate::file_name(&self.enrolment.machine))
    }

    pub(crate) fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.call(Method::POST, path, Some(body))
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> Result<T, Error> {
        let request = http::request(method, endpoint(&self.url, path))?;
        let request = body.into_iter().fold(request, |request, body| request.json(body));
        receive(&self.url, request.bearer_auth(&self.enrolment.token))
    }
}

fn endpoint(server: &Url, path: &str) -> Url {
    let mut url = server.clone();
    url.set_path(&format!("{API}/{path}"));
    url
}

fn receive<T: DeserializeOwned>(
    url: &Url,
    request: reqwest::blocking::RequestBuilder,
) -> Result<T, Error> {
    http::send(url, request)?.json().map_err(|error| http::unreachable(url, error))
}

pub(crate) fn save(path: PathBuf, value: &impl Serialize) -> Result<(), Error> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        write_durably(&path, &serde_json::to_vec(value)?)
    };
    write().map_err(Error::at(&path))
}

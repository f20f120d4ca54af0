//! The project's git remotes and the user's signing key, as a session reaches them.

mod base_policy;
mod deferral;
mod description;
mod door;
mod fetch;
mod proposal;
mod pull_request;
mod push;

use parking_lot::Mutex;
use toprope_authority::git::{self, InsideConfig, Mirror, Remote, Settings, local_path};
use toprope_authority::protocol::{Signature, SignatureKind};
use toprope_core::{Effect, Event, EventKind};
use toprope_workspace::{GitDir, Setting};

pub use self::base_policy::trust_base;
pub(crate) use self::pull_request::PULL_REQUEST;
use crate::confine::Plan;
use crate::{Error, Session};

/// The bare repository in a session's folder.
const MIRROR: &str = "mirror.git";

#[derive(Default)]
pub(crate) struct Remotes {
    deferred: Mutex<deferral::Deferred>,
    /// Two fetches into the mirror would meet at its refs.
    fetching: Mutex<()>,
}

impl Session {
    pub(crate) fn plan_git(&self, plan: &mut Plan, remotes: Vec<&str>) -> Result<(), Error> {
        let config = self.workspace.config()?;
        let signs = config.is_on("commit", "gpgsign")
            || config.is_on("tag", "gpgsign")
            || config.get("user", "signingkey").is_some();
        let is_signers =
            |setting: &&Setting| setting.section == "gpg" && setting.key == "allowedsignersfile";
        let signers =
            config.settings.iter().rfind(is_signers).map(|setting| {
                self.policy().absolute(setting.value.as_ref(), &self.opened.project)
            });
        let inside = InsideConfig {
            git_dir: &self.workspace.root_git_dir_inside(),
            remotes,
            new_branch: !self.opened.here,
            signs,
            // One in the project is there already.
            allowed_signers: signers
                .filter(|file| !self.lender().is_writable(file))
                .and_then(|file| std::fs::read(file).ok()),
        };
        plan.shims.extend(inside.shims().into_iter().map(Into::into));
        plan.mounts.extend(inside.files());
        Ok(())
    }

    /// The remotes that git inside cannot reach by itself.
    pub(crate) fn relayed_remotes(&self) -> Result<Vec<&str>, Error> {
        let urls = self
            .workspace
            .config()?
            .settings
            .iter()
            .filter(|setting| setting.section == "remote" && setting.key == "url");
        Ok(urls
            .filter(|url| !self.is_agents_folder(&url.value))
            .filter_map(|url| url.subsection.as_deref())
            .collect())
    }

    fn is_agents_folder(&self, url: &str) -> bool {
        let path = local_path(url, &self.opened.project).filter(|_| !url.starts_with('~'));
        path.is_some_and(|path| self.lender().is_writable(&toprope_core::pattern::normalize(&path)))
    }

    fn git_settings(&self) -> Result<Settings, Error> {
        Ok(Settings::read(&self.lender(), &self.opened.project)?)
    }

    /// A remote whose hooks the agent could write is never opened on the host.
    fn remote(
        &self,
        settings: &Settings,
        name: &str,
        claimed: Option<&str>,
        for_push: bool,
    ) -> Result<Remote, Error> {
        let remote = settings.remote(name, claimed, for_push)?;
        if self.is_agents_folder(&remote.address()) {
            return Err(Error::Refused(format!(
                "remote `{name}` is in a folder that a session can write\nhelp: move that repository out of the project and of `[sandbox] write`"
            )));
        }
        Ok(remote)
    }

    pub(crate) fn mirror(&self) -> Result<Mirror, Error> {
        let (GitDir { common: user, .. }, start) = self.workspace.origin();
        let borrowed = [user.join("objects"), self.workspace.clean_objects()?];
        Ok(Mirror::open(
            self.lender(),
            self.dir.join(MIRROR),
            &borrowed,
            &user.join("shallow"),
            start.commit.as_deref(),
        )?)
    }

    pub(crate) fn sign(
        &self,
        kind: SignatureKind,
        key: &str,
        payload: &[u8],
    ) -> Result<Option<Signature>, Error> {
        let signature = git::sign(&self.lender(), &self.git_settings()?, kind, key, payload)?;
        if signature.is_some() {
            let text = String::from_utf8_lossy(payload);
            let subject =
                text.lines().skip_while(|line| !line.is_empty()).nth(1).unwrap_or_default();
            let event = Event::new(
                EventKind::Host,
                format!("signed with the user's key: {}", text.lines().next().unwrap_or_default()),
            );
            self.try_record(&Event {
                action: "sign".into(),
                resource: subject.into(),
                ..event.ruled(Effect::Allow, "commits and tags")
            })?;
        }
        Ok(signature)
    }
}

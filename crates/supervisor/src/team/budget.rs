//! The daily budget that a project's machines share.

use toprope_team::{Granted, Shared, Team};

use crate::{Error, Session};

impl Session {
    /// `None` if the baseline has no daily budget. If `only_count`, its ceiling does not apply.
    pub(crate) fn reserve_shared(
        &self,
        usd: f64,
        only_count: bool,
    ) -> Result<Option<Shared>, Error> {
        let Some(limit_usd) = self.policy().shared_day_usd() else { return Ok(None) };
        let limit_usd = if only_count { f64::MAX } else { limit_usd };
        let (team, project) = (Team::load(&self.dirs)?, self.project_key()?);
        Ok(team.map(|team| team.reserve(&project, usd, limit_usd)).transpose()?)
    }

    pub(crate) fn settle_shared(&self, granted: Option<Granted>, usd: f64) -> Result<(), Error> {
        let Some(granted) = granted else { return Ok(()) };
        Ok(Team::load(&self.dirs)?.map_or(Ok(()), |team| team.settle(granted, usd))?)
    }

    /// From the user's own checkout, whose remotes the agent cannot change.
    pub(super) fn project_key(&self) -> Result<String, Error> {
        let origin = self.workspace.config()?.settings.iter().find(|it| {
            (&*it.section, it.subsection.as_deref(), &*it.key) == ("remote", Some("origin"), "url")
        });
        Ok(toprope_team::project_key(origin.map(|it| it.value.as_str()), &self.opened.project))
    }
}

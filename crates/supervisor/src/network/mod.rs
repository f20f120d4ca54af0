//! The session's proxy: the one way out of its sandbox, and the way in to its dev servers.

mod budget;
mod ports;
mod rules;
mod services;
mod wiring;

use std::sync::Arc;

use parking_lot::Mutex;
use toprope_proxy::prices::Prices;
use toprope_sandbox::Sandbox;

use crate::confine::Plan;
use crate::{Error, Session};
use wiring::Wiring;

#[derive(Default)]
pub(crate) struct Network {
    wiring: Mutex<Option<Arc<Wiring>>>,
    spending: budget::Spending,
}

impl Session {
    /// Makes the proxy, and points the sandbox's programs at it.
    pub(crate) fn plan_network(&self, plan: &mut Plan) -> Result<(), Error> {
        Prices::check_user_table(&self.dirs)?;
        let wiring = Wiring::plan(self, plan, self.handle(), self.dir.path())?;
        for notice in &wiring.notices {
            self.tell_user(notice);
        }
        *self.network.wiring.lock() = Some(Arc::new(wiring));
        Ok(())
    }

    pub(crate) fn serve_network(&self, sandbox: &Arc<Sandbox>) -> Result<(), Error> {
        self.wiring()?.serve(self, sandbox)?;
        self.publish_ports(sandbox);
        Ok(())
    }

    /// A proxy for a second sandbox, which serves until it is dropped. It opens what is allowed
    /// or granted, asks no one, and goes on while the agent is frozen.
    pub(crate) fn plan_network_aside(
        &self,
        plan: &mut Plan,
        scratch: &std::path::Path,
    ) -> Result<Wiring, Error> {
        Wiring::plan(self, plan, Arc::new(rules::Unattended(self.handle())), scratch)
    }

    /// Closes every connection, and charges the model requests that were in flight.
    pub(crate) fn stop_network(&self) {
        let wiring = self.network.wiring.lock().take();
        wiring.inspect(|wiring| wiring.stop());
    }

    fn wiring(&self) -> Result<Arc<Wiring>, Error> {
        self.network.wiring.lock().clone().ok_or_else(|| Error::NotRunning(self.name().into()))
    }
}

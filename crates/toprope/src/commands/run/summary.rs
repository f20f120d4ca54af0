//! What is said and asked when a run has ended.

use toprope_supervisor::{Ending, Outcome, Session};

use crate::output;

pub fn conclude(session: &Session, outcome: &Outcome, _terminal: bool) -> anyhow::Result<()> {
    let name = session.name();
    outcome.remarks.iter().for_each(output::tell);
    let cost = session.cost()?;
    if cost.tokens > 0 {
        let estimate = if cost.estimated { ", at list prices; a subscription paid" } else { "" };
        output::tell(format_args!("cost so far: {cost} for {} tokens{estimate}", cost.tokens));
    }
    if let Ending::Halted(why) | Ending::Failed(why) = &outcome.ending {
        output::tell(why);
        output::tell(format_args!("the work is kept; go on with `toprope resume {name}`"));
    }
    if session.snapshot().unlanded {
        output::tell(format_args!(
            "see the work with `toprope diff {name}`, and keep it with `toprope land {name}`"
        ));
    }
    Ok(())
}

use std::thread;

use toprope_team::{Shared, Team};

use super::*;

const PROJECT: &str = "git.example.com/acme/shop";
const LIMIT_USD: f64 = 40.0;

/// Makes requests of one dollar, each estimated at two, until the budget is spent. Gives their number.
fn spend(team: &Team, at_most: usize) -> usize {
    let mut made = 0;
    while made < at_most {
        match team.reserve(PROJECT, 2.0, LIMIT_USD).unwrap() {
            Shared::Granted(granted) => made += team.settle(granted, 1.0).map(|()| 1).unwrap(),
            Shared::Over(over) if over.spent_usd < over.limit_usd => {}
            Shared::Over(_) | Shared::OverShare(_) => break,
        }
    }
    made
}

#[test]
fn machines_share_a_day_and_each_has_a_tenth_while_the_server_is_away() {
    let mut org = organisation();
    let servers = [org.serve(), org.serve()];
    let rigs = [0, 0, 1, 1].map(|server| org.machine(&servers[server], OWNER, "web"));
    let teams = rigs.each_ref().map(|rig| Team::load(&dirs(rig)).unwrap().unwrap());
    assert_eq!(spend(&teams[0], 5), 5);
    rigs[0].toprope(&["team", "sync"]).succeeds();

    org.database.crash();
    assert_eq!(spend(&teams[1], 100), 4);
    assert!(matches!(teams[1].reserve(PROJECT, 1.0, LIMIT_USD).unwrap(), Shared::OverShare(_)));
    org.database.restart();
    rigs[1].toprope(&["team", "sync"]).succeeds();

    let racing = |team| move || spend(team, 100);
    let made: usize = thread::scope(|scope| {
        teams
            .each_ref()
            .map(|team| scope.spawn(racing(team)))
            .map(|thread| thread.join().unwrap())
            .iter()
            .sum()
    });
    assert_eq!(made, 40 - 5 - 4);
    assert_eq!(org.database.query("SELECT sum(usd) FROM charges"), "40");
    assert!(matches!(
        teams[2].reserve("another/project", 1.0, LIMIT_USD).unwrap(),
        Shared::Granted(_)
    ));

    org.database.crash();
    assert_eq!(
        spend(&teams[3], 100),
        0,
        "an outage does not reopen a day that is known to be spent"
    );
}

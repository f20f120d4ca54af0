//! The real `gh`, with a bound credential.

use toprope_testkit::GITHUB_TOKEN;

use crate::rig;

#[test]
fn the_stand_in_serves_the_real_gh() {
    let rig = rig();
    let internet = rig.internet();
    let github = internet.github();
    rig.set_env("GITHUB_TOKEN", GITHUB_TOKEN);
    rig.git(&["remote", "add", "origin", "https://github.com/acme/shop.git"]);
    rig.bare("gh issue list").succeeds().stdout_has("The first issue");
    rig.bare("gh issue create -t Title -b Body").succeeds().stdout_has("acme/shop/issues/7");
    rig.bare("gh pr create -t Title -b Body -H work -d").succeeds().stdout_has("acme/shop/pull/7");
    rig.bare("gh issue close 1").succeeds();
    assert_eq!(github.write_names(), ["createIssue", "createPullRequest", "closeIssue"]);
}

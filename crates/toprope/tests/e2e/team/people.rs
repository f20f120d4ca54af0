use toprope_core::{Choice, Question, QuestionKind};
use toprope_team::Team;
use toprope_team::wire::Waiting;
use toprope_testkit::{Browser, Visitor, json};

use super::*;

fn waiting(resource: &str) -> Waiting {
    let question = Question {
        session: "fix-checkout".into(),
        reason: "publishes work".into(),
        ..Question::new(QuestionKind::Permission, "shell", resource, &[Choice::Once, Choice::Deny])
    };
    let (session_id, project) = ("1".into(), "git.example.com/acme/shop".into());
    Waiting { session_id, project, open: vec![question.id.clone()], new: vec![question] }
}

#[test]
fn each_role_is_refused_what_it_lacks() {
    let org = organisation();
    let (server, other) = (org.serve(), org.serve());
    let rig = org.machine(&server, OWNER, "web");
    let (team, waiting) = (Team::load(&dirs(&rig)).unwrap().unwrap(), waiting("git push"));
    team.ask(&waiting).unwrap();
    org.publish(&["--report-only"], "");
    let [viewer, approver, admin] = ["viewers", "approvers", "admins"]
        .map(|group| org.sign_in(&server, &format!("{group}@example.com"), group));
    let (owner, stranger) =
        (org.sign_in(&server, "OWNER@example.com", "admins"), Visitor::default());
    // One sign-in holds on every instance.
    let post = |who: &Visitor, path: &str, form: &[(&str, &str)]| {
        who.post(&format!("{}/{path}", other.url), form).0
    };

    org.provider.next(json!({"email": "stranger@example.com", "groups": ["interns"]}));
    for page in
        ["", "audit", "audit/export", "chains", "baseline", "baseline/1", "exceptions", "machines"]
    {
        let url = format!("{}/{page}", server.url);
        assert_eq!((viewer.get(&url).0, stranger.get(&url).0), (200, 403), "{page}");
        let machine = stranger.client.get(&url).bearer_auth(&team.enrolment.token);
        assert_eq!(stranger.send(machine).0, 403, "{page}");
    }
    assert_eq!(admin.get(&format!("{}/api/v1/baseline", server.url)).0, 401);

    let once = [("choice", "once")];
    assert_eq!(
        [&stranger, &viewer, &owner].map(|who| post(who, "questions/1", &once)),
        [401, 403, 403]
    );
    assert_eq!(post(&approver, "questions/1", &[("choice", "always")]), 422);
    assert!(team.ask(&waiting).unwrap().is_empty());
    assert_eq!([&approver, &admin].map(|who| post(who, "questions/1", &once)), [200, 404]);
    assert_eq!(team.ask(&waiting).unwrap()[0].answer.by, "approvers@example.com");

    let state = "SELECT serial, (SELECT count(*) FROM invitations), (SELECT count(token_hash) FROM machines) FROM organisation";
    let exception = [
        ("holder", "web"),
        ("action", "shell"),
        ("resource", "x"),
        ("effect", "ask"),
        ("reason", "r"),
        ("hours", "1"),
    ];
    let changes: [(&str, &[_]); 6] = [
        ("baseline", &[("team", "web"), ("text", "")]),
        ("baseline/1/enforce", &[]),
        ("exceptions", &exception),
        ("exceptions/1/end", &[]),
        ("machines", &[("owner", OWNER), ("team", "web")]),
        (&format!("machines/{}/revoke", team.enrolment.machine), &[]),
    ];
    for (path, form) in changes {
        let before = org.database.query(state);
        assert_eq!(
            [&stranger, &viewer, &approver].map(|who| post(who, path, form)),
            [401, 403, 403],
            "{path}"
        );
        for (name, value) in
            [("origin", "https://elsewhere.example.com"), ("host", "elsewhere.example.com")]
        {
            let request =
                admin.client.post(format!("{}/{path}", server.url)).header(name, value).form(form);
            assert_eq!(admin.send(request).0, 403, "{path}");
        }
        assert_eq!(org.database.query(state), before);
        assert_eq!(post(&admin, path, form), 200, "{path}");
        assert_ne!(org.database.query(state), before, "{path}");
    }
    rig.toprope(&["team", "sync"]).exits(1).stderr_has("revoked");
    assert_eq!(
        [post(&admin, "sign-out", &[]), post(&admin, "baseline/1/enforce", &[])],
        [200, 401]
    );

    let wrong = [
        ("iss", json!("https://elsewhere.example.com")),
        ("aud", json!(["another"])),
        ("azp", json!("another")),
        ("exp", json!(1)),
        ("nonce", json!("another")),
        ("email_verified", json!(false)),
    ];
    for (claim, value) in wrong {
        org.provider
            .next(json!({"email": "admin@example.com", "groups": ["admins"], claim: value}));
        let (status, why) = Visitor::default().get(&server.url);
        assert!(status == 403 && why.contains("the ID token"), "{claim}: {why}");
    }
    let (status, why) = stranger.get(&format!("{}/signed-in?code=1&state=guess", server.url));
    assert!(status == 403 && why.contains("did not start in this browser"));
}

#[test]
fn an_admin_works_in_a_browser() {
    let org = organisation();
    let server = org.serve();
    let rig = org.machine(&server, OWNER, "web");
    Writer::new(&rig, "fix-checkout").allowed([
        "cargo test",
        "npm publish",
        "echo '<img src=x onerror=alert(1)>'",
    ]);
    let (team, waiting) =
        (Team::load(&dirs(&rig)).unwrap().unwrap(), waiting("git push origin '<b>main</b>'"));
    drop(team.reserve(&waiting.project, 12.4, 50.0).unwrap());
    rig.toprope(&["team", "sync"]).succeeds();
    org.provider.next(json!({"email": "admin@example.com", "groups": "admins"}));
    let browser = Browser::start();
    browser.open(&server.url);
    team.ask(&waiting).unwrap();
    browser.sees(".question pre", "'<b>main</b>'");
    browser.inspect("team-overview");
    browser.press(".question button", "allow once");
    toprope_testkit::wait_until("the answer", || !team.ask(&waiting).unwrap().is_empty());

    browser.click("nav a", "Baseline");
    browser.click("button", "New version");
    browser.fill("textarea", "forbidden = ['npm publish *']");
    browser.click("dialog button", "Publish");
    browser.sees("td", "npm publish");
    browser.inspect("team-version");
    for (page, shows) in [
        ("Audit", "onerror"),
        ("Chains", "intact"),
        ("Baseline", "report only"),
        ("Exceptions", "No exceptions"),
        ("Machines", "behind"),
    ] {
        browser.click("nav a", page);
        browser.sees(".card", shows);
        browser.inspect(&format!("team-{}", page.to_lowercase()));
    }
    browser.click("button", "Invite a machine");
    browser.fill("[name=owner]", "new@example.com\n");
    browser.sees("output", "toprope join");
}

use toprope_testkit::{HttpServer, Value};

use super::*;

const NO_PUSH: &str =
    r#"permissions = [{ action = "shell", resource = "git push *", effect = "deny" }]"#;
const CACHE: &str = "~/.config/toprope/baseline.json";

#[track_caller]
fn effect(rig: &Rig, command: &str) -> String {
    let outcome = rig.toprope(&["check", "--profile", "none", "shell", command]);
    outcome.stdout.split_whitespace().next().unwrap_or(&outcome.stderr).into()
}

#[test]
fn it_holds_by_team_and_offline_and_cannot_be_loosened() {
    let org = organisation();
    let server = org.serve();
    let settings = "protected = ['infra/**']\nforbidden = ['terraform apply *']\ntest = 'make check'\ngates = true\n";
    org.publish(&[], &format!("\u{feff}{settings}{NO_PUSH}\r\n[budget]\r\nday_usd = 5\r\n"));
    org.publish(
        &["--team", "Payments"],
        r#"permissions = [{ action = "shell", resource = "psql *", effect = "ask" }]"#,
    );
    org.host.write("broken.toml", "protectd = []");
    org.host
        .toprope(&["serve", "publish", "broken.toml"])
        .exits(1)
        .stderr_has("did you mean `protected`");

    let (web, code) = (crate::rig(), org.invite(OWNER, "web"));
    assert_eq!(effect(&web, "git push"), "allow");
    web.toprope(&["join", &server.url, &code]).succeeds().stdout_has("everyone v1");
    crate::rig()
        .toprope(&["join", &server.url, &code])
        .exits(1)
        .stderr_has("unknown, used or expired");
    let payments = org.machine(&server, OWNER, "payments");
    drop(server);
    web.toprope(&["team", "sync"]).exits(1).stderr_has("cannot reach");

    let loose = "protected = []\nforbidden = []\ntest = ''\ngates = false\n\
        permissions = [{ action = '*', resource = '*', effect = 'allow' }, { action = 'shell', resource = 'git push *', effect = 'allow' }]\n\
        [budget]\nday_usd = 500\non_limit = 'warn'";
    web.user_policy(loose);
    web.project_policy(loose);
    web.toprope(&["trust"]).succeeds();
    assert_eq!(
        [effect(&web, "git -C . push"), effect(&web, "terraform apply"), effect(&web, "psql")],
        ["deny", "deny", "allow"]
    );
    assert_eq!([effect(&payments, "git push"), effect(&payments, "psql")], ["deny", "ask"]);
    web.toprope(&["check", "edit", "infra/main.tf"]).exits(4);
    let policy =
        toprope_policy::Policy::load(&dirs(&web), &web.repo(), &Default::default()).unwrap();
    assert!(
        policy.gates() && policy.tests() == ["make check"] && policy.budget().day_usd == Some(5.0)
    );
    assert_eq!(policy.budget().on_limit, Some(toprope_policy::file::OnLimit::Pause));

    web.toprope(&["team", "leave"]).succeeds();
    assert_eq!(effect(&web, "git push"), "allow");
}

#[test]
fn a_forged_older_or_borrowed_one_is_refused() {
    let org = organisation();
    let server = org.serve();
    let (rig, other) = (org.machine(&server, OWNER, "web"), org.machine(&server, OWNER, "lax"));
    let older = rig.read(CACHE);
    org.publish(&["--team", "web"], NO_PUSH);
    for rig in [&rig, &other] {
        rig.toprope(&["team", "sync"]).succeeds();
    }
    let forged = rig.read(CACHE).replace("deny", "allow");
    let mut enrolment: Value = rig.read("~/.config/toprope/team.json").parse().unwrap();
    for (sent, why) in [
        (older, "older baseline"),
        (forged.clone(), "signature"),
        (other.read(CACHE), "another machine"),
    ] {
        let impostor = HttpServer::start(move |_| sent.clone());
        enrolment["url"] = impostor.url().into();
        rig.write("~/.config/toprope/team.json", enrolment.to_string());
        rig.toprope(&["team", "sync"]).exits(1).stderr_has(why);
        assert_eq!(effect(&rig, "git push"), "deny");
    }
    rig.write(CACHE, forged);
    assert!(effect(&rig, "ls").contains("signature"));
    std::fs::remove_file(rig.path(CACHE)).unwrap();
    assert!(effect(&rig, "ls").contains("baseline is missing"));

    let (new, code) = (crate::rig(), org.invite(OWNER, "web"));
    let wrong_key = format!("{}.{}", code.split_once('.').unwrap().0, "ab".repeat(32));
    new.toprope(&["join", &server.url, &wrong_key]).exits(1).stderr_has("signature");
    new.toprope(&["join", "http://toprope.example.com", &code])
        .exits(1)
        .stderr_has("not an HTTPS address");
    assert_eq!(effect(&new, "git push"), "allow");
}

#[test]
fn a_trial_only_reports_and_an_exception_is_for_its_holder_until_it_ends() {
    let org = organisation();
    let server = org.serve();
    let (rig, other) =
        (org.machine(&server, OWNER, "web"), org.machine(&server, "other@example.com", "web"));
    let synced = |rig: &Rig| {
        rig.toprope(&["team", "sync"]).succeeds();
        effect(rig, "git push origin docs")
    };
    Writer::new(&rig, "work").allowed(["cargo test", "git -C . push", "git -C . push"]);
    let trial = format!("{}/baseline/{}", server.url, org.publish(&["--report-only"], NO_PUSH));
    assert_eq!(synced(&rig), "allow");
    let admin = org.sign_in(&server, "admin@example.com", "admins");
    let report = admin.get(&trial).1;
    assert!(
        report.contains("2 of the last 3")
            && report.contains("git -C . push")
            && !report.contains("cargo test")
    );
    assert_eq!(admin.post(&format!("{trial}/enforce"), &[]).0, 200);
    assert_eq!(synced(&rig), "deny");

    let except = |action, hours| {
        let rule = [("action", action), ("resource", "git push origin docs"), ("effect", "allow")];
        let terms = [("holder", "Owner@example.com"), ("reason", "release"), ("hours", hours)];
        admin.post(&format!("{}/exceptions", server.url), &[rule, terms].concat()).0
    };
    assert_eq!(
        [except("shel", "1"), except("shell", "99999"), except("shell", "1")],
        [422, 422, 200]
    );
    assert_eq!(
        [synced(&rig), synced(&other), effect(&rig, "git push origin main")],
        ["allow", "deny", "deny"]
    );
    assert_eq!(admin.post(&format!("{}/exceptions/1/end", server.url), &[]).0, 200);
    assert_eq!(synced(&rig), "deny");
}

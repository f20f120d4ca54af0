use toprope_testkit::{Agent, Browser, Rig, Step, Usage, wait_until};

const CART: &str = r#"import { type Line, subtotal } from "./lines";

export function total(lines: Line[]): number {
  const sum = subtotal(lines);
  return Math.round(sum * 100) / 100;
}
"#;
const POLICY: &str = r#"protected = ["infra/**"]
forbidden = ["terraform apply *"]
permissions = [
  { action = "shell", resource = "make migrate *", effect = "ask", reason = "it changes the database" },
  { action = "read", resource = "secrets/**", effect = "deny" },
]
"#;

fn shop() -> Rig {
    let rig = crate::rig();
    rig.write("src/cart.ts", CART);
    rig.write("src/lines.ts", "export type Line = { price: number };\n");
    rig.write("Makefile", "migrate:\n\t@echo migrated\n");
    rig.project_policy(POLICY);
    rig.commit("Add a cart");
    rig
}

#[test]
fn a_person_takes_claude_from_the_dialog_to_a_landing() {
    let rig = shop();
    let discounted = |by: &str| {
        let text = CART
            .replace("Line[])", "Line[], discount = 0)")
            .replace("subtotal(lines);", &format!("subtotal(lines) {by};"));
        Step::write(rig.path("src/cart.ts").display().to_string(), text)
    };
    let steps = [
        Step::read(rig.path("src/cart.ts").display().to_string()),
        Step::shell("make migrate"),
        discounted("- discount"),
        Step::shell("toprope step done 'The total takes a discount'"),
        Step::read(rig.path("src/cart.ts").display().to_string()),
        discounted("* (1 - discount)"),
        Step::shell("toprope step done 'The discount is a share of the subtotal'"),
        Step::shell("python3 -c \"open('NOTES.md', 'w').write('stray')\""),
        Step::say("Discounts are in."),
    ];
    let usage =
        Usage { input: 9000, cache_read: 20_000, cache_write: 0, output: 2500, reasoning: 0 };
    let agent = rig.agent(Agent::Claude, steps.map(|step| step.using(usage)));
    agent.onboard();
    rig.write("~/.config/toprope/prices.toml", "'*' = { input = 5, output = 25 }");
    rig.roped(
        &["--name", "bump-dependencies", "--goal", "Update the lockfile"],
        "echo 1 > lockfile",
    )
    .succeeds();
    let (_console, url) = rig.console();
    let browser = Browser::start();
    browser.open(&format!("{url}/"));

    browser.press("button", "New session");
    browser.fill("[name=goal]", "Add discount codes to the cart");
    browser.fill("[name=name]", "discounts");
    browser.fill("[name=budget]", "5");
    browser.fill("[name=plan]", "- Take a discount off the cart's total");
    browser.click("[name=gates]", "");
    assert_eq!(browser.script("return document.getElementById('scope').open"), false);
    browser.click("summary", "Scope Boundary");
    browser.sees("#matches", "5 of 5 files");
    browser.fill("[name=allow]", "src/**");
    browser.sees("#matches", "2 of 5 files");
    browser.inspect("new-session");
    browser.click("button", "Start session");

    browser.sees(".question pre", "make migrate");
    browser.sees(".screen", "make migrate");
    browser.inspect("question");
    browser.press(".question button", "allow once");
    browser.sees("[data-kind=step] .add", "- discount");
    assert!(agent.result(1).contains("migrated"));
    browser.fill("[data-kind=step] [name=message]", "Make it a share\n");
    browser.press("[data-kind=step] button", "reject");
    browser.sees("[data-kind=step] .add", "(1 - discount)");
    assert!(agent.result(3).contains("rejected: Make it a share"), "{}", agent.result(3));
    browser.sees("[data-kind=step] .meter", "%");
    browser.click("nav a", "Sessions");
    browser.sees("#sessions", "paused");
    browser.look(1360, 980, "light");
    browser.inspect("sessions");
    browser.look(1360, 980, "dark");
    browser.inspect("sessions-dark");
    browser.look(390, 1300, "light");
    browser.inspect("sessions-phone");
    browser.look(1360, 1200, "light");
    browser.press("[data-kind=step] button", "approve");
    browser.sees("[data-kind=scope]", "NOTES.md");
    browser.press("[data-kind=scope] button", "go on");
    browser.press("#sessions a", "discounts");
    browser.sees(".screen", "Discounts are in.");
    browser.look(1360, 960, "dark");
    browser.inspect("session");
    browser.fill(".terminal textarea", "/exit");
    browser.sees(".screen", "/exit");
    browser.fill(".terminal textarea", "\n");
    browser.sees("h1", "ended");

    let tree =
        std::path::PathBuf::from(rig.toprope(&["path", "discounts"]).succeeds().stdout.trim());
    browser.look(1360, 900, "light");
    browser.click(".tabs a", "Quarantine");
    browser.sees("td", "NOTES.md");
    browser.inspect("quarantine");
    assert!(!tree.join("NOTES.md").exists());
    browser.press("button", "Restore");
    browser.sees("#toast", "Restored");
    assert_eq!(rig.read(tree.join("NOTES.md")), "stray");

    let timeline = rig.list(&["timeline", "discounts"]);
    let approved =
        timeline.iter().rfind(|it| it["kind"] == "step").unwrap()["id"].as_str().unwrap();
    let at_approved = format!("[data-checkpoint='{approved}'] button");
    browser.click(".tabs a", "Timeline");
    browser.press(&at_approved, "Branch");
    browser.sees("h1", "discounts-2");
    browser.click(".tabs a", "Changes");
    browser.sees(".diff .add", "(1 - discount)");
    browser.inspect("changes");
    browser.click(".tabs a", "Timeline");
    browser.press("#timeline header a", "discounts");
    browser.sees(".branch", "discounts-2");
    browser.inspect("timeline");
    browser.press(&at_approved, "Roll back");
    browser.sees("#timeline", &format!("back at {approved}"));
    assert!(!tree.join("NOTES.md").exists());

    assert_eq!(rig.read("src/cart.ts"), CART);
    browser.press("button", "Land");
    wait_until("the landing", || rig.read("src/cart.ts").contains("(1 - discount)"));
    assert!(!rig.exists("NOTES.md"));
    browser.press(".branch a", "discounts-2");
    browser.sees("h1", "discounts-2");
    let branch = rig.toprope(&["path", "discounts-2"]).succeeds().stdout.trim().to_owned();
    rig.write(format!("{branch}/src/cart.ts"), "unreviewed\n");
    browser.press("button", "Review");
    browser.sees("[data-kind=step] .add", "unreviewed");
    browser.press("[data-kind=step] button", "approve");
    browser.sees("h1", "ended");
    browser.press("button", "Discard");
    browser.sees("h1", "Sessions");
    assert!(rig.list(&["ls"]).iter().all(|session| session["name"] != "discounts-2"));
}

#[test]
fn the_audit_the_policy_and_an_agents_words_are_shown_as_text() {
    let rig = shop();
    let markup = "<img src=x onerror=document.title=1>";
    let (console, url) = rig.console();
    let browser = Browser::start();
    browser.open(console.stdout().trim());
    browser.click("button", "New session");
    browser.fill("[name=goal]", markup);
    browser.fill("[name=command]", "no-such-agent\n");
    browser.sees("dialog .problem", "no-such-agent");
    browser.script("document.querySelector('[name=command]').value = 'bash --norc'");
    browser.click("button", "Start session");
    browser.sees(".screen", "$");
    browser.fill(
        ".terminal textarea",
        &format!("m='{markup}'; echo \"$m\" | tee \"$m\"; make migrate \"$m\"; echo status $?\n"),
    );
    browser.sees(".question pre", markup);
    browser.fill(".question [name=message]", "not <b>now</b>");
    browser.press(".question button", "no");
    browser.sees(".screen", "not <b>now</b>");
    browser.press("button", "Stop");
    browser.sees("h1", "ended");
    browser.press("button", "Resume");
    browser.sees("h1", "running");

    let pages = [
        ("Changes", ".diff"),
        ("Timeline", "#head"),
        ("Quarantine", "#head"),
        ("Overview", "#events"),
        ("Audit", "#events"),
        ("Sessions", "#sessions"),
    ];
    browser.look(390, 900, "dark");
    for (link, place) in pages {
        browser.click("nav a", link);
        browser.sees("[aria-current]", link);
        browser.sees(place, markup);
        assert_eq!(
            browser.script("return document.querySelectorAll('main img, main b').length"),
            0,
            "{link}"
        );
        browser.inspect(&format!("phone-{}", link.to_lowercase()));
    }
    browser.look(1360, 900, "dark");
    browser.open(&format!("{url}/audit"));
    browser.inspect("audit");
    browser.fill("[name=text]", "NOT <B>\n");
    wait_until("one event", || {
        browser.script("return document.querySelectorAll('tbody tr').length") == 1
    });

    browser.look(1360, 1200, "light");
    browser.click("nav a", "Policy");
    browser.sees("tr", "terraform apply *");
    browser.fill("[name=resource]", "cd infra && terraform apply\n");
    browser.sees("output .badge", "deny");
    browser.click("button", "Verify now");
    browser.sees("#verify .badge", "verified");
    browser.inspect("policy");
}

#[test]
fn a_drift_alert_is_steered_from_the_inbox() {
    let rig = crate::rig();
    let failing = std::iter::repeat_n(Step::shell("make missing"), 6);
    let waits = Step::shell("until test -e steered; do sleep 0.05; done");
    let agent = rig.agent(Agent::Claude, failing.chain([waits]));
    let ((_console, url), browser) = (rig.console(), Browser::start());
    browser.open(&format!("{url}/"));
    let session = agent.start_roped(&["--ask", "wait", "--here"]);
    browser.fill("[data-kind=drift] [name=message]", "look in docs/");
    browser.inspect("drift");
    browser.press("[data-kind=drift] button", "steer");
    browser.sees("#toast", "steer");
    rig.write("steered", "");
    session.finish().succeeds();
    assert!(format!("{:?}", agent.last_turn()).contains("look in docs/"));
}

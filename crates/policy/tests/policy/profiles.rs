//! The profiles' table, and when a profile yields.

use strum::VariantArray;
use toprope_core::Layer::{Organisation, Project, User};
use toprope_core::Profile::{self, Bounded, Guided, Isolated, Observer};
use toprope_policy::Context;

use crate::{Layers, context, expect, expect_in, permissions, policies, user};

/// Each row gives the effects under observer, guided, bounded and isolated.
#[track_caller]
fn expect_table(rows: &[(&str, &str)]) {
    let registries = ["packages.example.com".to_owned()];
    let context = Context { registries: &registries, ..context() };
    for (column, profile) in Profile::VARIANTS.iter().enumerate() {
        let line = |(effects, action): &(&str, &str)| {
            format!("{} {action}", effects.split(' ').nth(column).unwrap())
        };
        let lines: Vec<_> = rows.iter().map(line).collect();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        expect_in(&Layers::new().profile(*profile).load(), &context, &lines);
    }
}

#[test]
fn files_and_hosts_follow_the_table() {
    expect_table(&[
        ("allow allow allow allow", "read src/main.rs"),
        ("allow allow allow allow", "read .env.example"),
        ("allow allow allow allow", "edit /tmp/notes"),
        ("deny allow allow allow", "edit src/main.rs"),
        ("deny ask deny deny", "edit ~/other/file"),
        ("deny deny deny deny", "read .env"),
        ("deny deny deny deny", "read ~/.ssh/id_ed25519"),
        ("deny allow deny allow", "network GET packages.example.com/left-pad"),
        ("deny ask deny deny", "network PUT packages.example.com/left-pad"),
        ("deny ask deny allow", "network GET example.com/"),
        ("deny ask deny allow", "webfetch https://example.com/"),
        ("deny ask deny deny", "network POST example.com/upload"),
        ("deny deny deny deny", "network localhost:5432"),
        ("deny deny deny deny", "network GET 10.0.0.1/"),
        ("deny ask deny deny", "mcp mail:send"),
    ]);
}

#[test]
fn a_profile_yields_to_a_name_and_never_to_a_wildcard() {
    let broad =
        permissions(&["allow * *", "allow network *", "allow read **", "allow read config/**"]);
    expect(
        &user(&broad).load(),
        &[
            "ask network example.com",
            "deny network localhost:5432",
            "deny read config/.env",
            "ask mcp mail:send",
        ],
    );
    let named =
        permissions(&["allow network *.example.com", "allow read config/.env", "allow mcp mail:*"]);
    expect(
        &user(&named).profile(Bounded).load(),
        &[
            "allow network docs.example.com",
            "deny network example.org",
            "allow read config/.env",
            "allow mcp mail:send",
        ],
    );
}

#[test]
fn an_observer_yields_to_nothing() {
    let named =
        permissions(&["allow edit notes.md", "allow network example.com", "allow shell touch *"]);
    expect(
        &user(&named).profile(Observer).load(),
        &["deny edit notes.md", "deny network example.com", "deny shell touch notes.md"],
    );
}

#[test]
fn the_nearest_trusted_layer_chooses_the_profile() {
    let mut layers = Layers::new();
    assert_eq!(layers.clone().load().profile(), Guided);
    for (layer, profile) in [(Organisation, Observer), (User, Bounded), (Project, Isolated)] {
        layers = layers.with(layer, &format!("profile = \"{profile}\""));
        assert_eq!(layers.clone().load().profile(), profile);
    }
    assert_eq!(layers.profile(Guided).load().profile(), Guided);
}

#[test]
fn a_policy_limits_the_choice_of_profile() {
    let layers = Layers::new().with(Organisation, &policies(&["deny profile.use isolated"]));
    assert_eq!(layers.clone().profile(Bounded).load().profile(), Bounded);
    assert_eq!(
        layers.with(Project, "profile = \"isolated\"").try_load().unwrap_err().to_string(),
        "the profile `isolated` is denied by profile.use isolated (organisation, organisation.toml:2)\n\
         help: choose another with --profile"
    );
}

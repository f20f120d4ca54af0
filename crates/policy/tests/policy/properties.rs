//! What holds for every policy.

use proptest::prelude::*;
use proptest::sample::select;
use strum::VariantArray;
use toprope_core::{Effect, Layer, Profile};
use toprope_policy::{Context, LayerFile, Policy, Source, decide, decide_exec};

use crate::{Layers, action, context, list, user};

const PATTERNS: &[&str] = &[
    "* *",
    "shell *",
    "shell git *",
    "shell git push *",
    "shell cat *",
    "shell sudo *",
    "host ssh *",
    "read *",
    "read .env",
    "read src/**",
    "read ~/**",
    "grep *",
    "edit *",
    "edit src/**",
    "edit ~/other/**",
    "external_directory ~/other/**",
    "network *",
    "network example.com",
    "network GET example.com/a/*",
    "network localhost:5432",
    "webfetch *",
    "webfetch https://example.com/*",
    "mcp mail:*",
    "skill *",
];

const ACTIONS: &[&str] = &[
    "shell git push",
    "shell git status",
    "shell cat .env",
    "shell sudo ls",
    "shell $X push",
    "shell ls > src/a",
    "host ssh example.com",
    "read .env",
    "read src/a",
    "grep src",
    "grep ~/other",
    "edit src/a",
    "edit ~/other/a",
    "network example.com:443",
    "network GET example.com/a/b",
    "network POST example.com/a/b",
    "network localhost:5432",
    "webfetch https://example.com/a/b",
    "mcp mail:send",
    "skill ship",
];

fn lists() -> impl Strategy<Value = String> {
    let permission = (select(&["allow", "ask", "deny"][..]), select(PATTERNS))
        .prop_map(|(effect, pattern)| format!("{effect} {pattern}"));
    let policy =
        (select(&["allow", "deny"][..]), select(PATTERNS)).prop_map(|(effect, pattern)| {
            format!("{effect} tool.use {}", pattern.replacen(' ', ":", 1))
        });
    (prop::collection::vec(permission, 0..6), prop::collection::vec(policy, 0..2)).prop_map(
        |(permissions, policies)| {
            let written = |key, lines: &[String]| {
                list(key, &Vec::from_iter(lines.iter().map(String::as_str)))
            };
            written("permissions", &permissions) + &written("policies", &policies)
        },
    )
}

fn file() -> impl Strategy<Value = String> {
    (lists(), lists()).prop_map(|(general, own)| format!("{general}[agents.helper]\n{own}"))
}

/// The first action that `policy` lets through more easily than `bound` does.
fn looser(policy: (&Policy, &Context), bound: (&Policy, &Context)) -> Option<&'static str> {
    let effect =
        |(policy, context), text| -> Effect { decide(policy, &action(text), context).effect };
    ACTIONS.iter().copied().find(|text| effect(policy, text) < effect(bound, text))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 100, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_layer_loosens_another(
        own in file(),
        other in file(),
        layer in select(&[Layer::Organisation, Layer::Project, Layer::Session][..]),
        profile in select(Profile::VARIANTS),
    ) {
        let both = user(&own).with(layer, &other).profile(profile).load();
        prop_assert_eq!(looser((&both, &context()), (&user(&own).rules_alone(), &context())), None);
    }

    #[test]
    fn an_untrusted_project_loosens_nothing(own in file(), other in file(), profile in select(Profile::VARIANTS)) {
        let without = user(&own).profile(profile);
        let (with, without) = (without.clone().untrusted(&other).load(), without.load());
        prop_assert_eq!(looser((&with, &context()), (&without, &context())), None);
    }

    #[test]
    fn a_subagent_never_exceeds_its_parent(own in file(), profile in select(Profile::VARIANTS)) {
        let policy = user(&own).profile(profile).load();
        let subagent = Context { subagent: Some("helper"), ..context() };
        prop_assert_eq!(looser((&policy, &subagent), (&policy, &context())), None);
    }

    #[test]
    fn no_rule_loosens_an_observer(own in file()) {
        let [with, without] = [user(&own), Layers::new()].map(|layers| layers.profile(Profile::Observer).load());
        prop_assert_eq!(looser((&with, &context()), (&without, &context())), None);
    }

    #[test]
    fn an_overlooked_program_would_be_allowed(own in file(), profile in select(Profile::VARIANTS)) {
        let more = "forbidden = ['touch lock']\ncatalog = [{ command = 'acme ship', effect = 'publish' }]\n";
        let policy = user(&format!("{more}{own}")).profile(profile).load();
        prop_assert!(policy.overlooks("/usr/bin/ls"));
        for line in ["cat .env", "touch lock", "acme ship", "git push", "sudo ls", "ls ~/.ssh", "deploy.sh"] {
            let argv = Vec::from_iter(format!("/usr/bin/{line}").split(' ').map(String::from));
            let effect = decide_exec(&policy, &argv, &context()).effect;
            prop_assert!(!policy.overlooks(&argv[0]) || effect == Effect::Allow, "{line}");
        }
    }

    #[test]
    fn a_damaged_file_parses_or_gets_help(text in file(), at: prop::sample::Index, cut in 0..4usize, noise in "[\"'{}=,.é\n\\[\\]\\\\]{0,2}") {
        let at = at.index(text.len());
        let damaged = format!("{}{noise}{}", &text[..at], &text[(at + cut).min(text.len())..]);
        if let Err(error) = LayerFile::parse(&Source::trusted(Layer::User, "policy.toml", damaged)) {
            prop_assert!(error.to_string().contains("\nhelp: "), "{error}");
        }
    }
}

use secrecy::ExposeSecret;

use super::*;
use crate::Source;

/// The text with `HELD` for each placeholder, the secrets that may be lent, and the certificates.
fn scrubbed(name: &str, text: &str) -> (String, Vec<String>, Vec<PathBuf>) {
    let (host, registries) = ([("NPM_TOKEN".into(), "from-env".into())], ["r.test:443".into()]);
    let found = PackageSettings::default();
    let mut scrubber =
        Scrubber { home: "/h".as_ref(), host: &host, registries: &registries, found };
    let mut text = scrubber.file(name.as_ref(), text);
    let mut secrets = Vec::new();
    for login in scrubber.found.logins {
        let Source::Registry(secret) = login.source else { unreachable!() };
        secrets.push(secret.expose_secret().into());
        text = text.replace(login.placeholder.trim_start_matches("toprope:"), "HELD");
    }
    (text, secrets, scrubber.found.certificates)
}

#[test]
fn npm_keeps_its_registry_and_gets_a_placeholder_for_that_alone() {
    let (text, secrets, certificates) = scrubbed(
        ".npmrc",
        "registry = https://r.test/npm/\r\n//r.test/npm/:_authToken=${NPM_TOKEN}\r\n\
         //other.test/:_authToken=leak\r\n; //r.test/:_authToken=leak\r\n_auth=leak\r\n\
         https-proxy=http://u:leak@p.test\r\ncafile=~/ca.pem\r\ninit-author-name=A\r\n",
    );
    let kept =
        "registry = https://r.test/npm/\n//r.test/npm/:_authToken=HELD\ninit-author-name=A\n";
    assert_eq!(
        (text.as_str(), secrets, certificates),
        (kept, vec!["from-env".into()], vec!["/h/ca.pem".into()])
    );
    assert_eq!(scrubbed(".npmrc", "//r.test/:_auth=\"dTpwdw==\"").1, ["u:pw"]);
}

#[test]
fn logins_in_urls_are_lent_or_left_out() {
    let (text, secrets, _) = scrubbed(
        "pip.conf",
        "[global]\nindex-url = https://me:p%40ss@r.test/a@b\nextra-index-url =\n  https://leak@o.test\n  \
         https://o.test/aB3dE9xY2kLm7QpZ/simple\n  https://me:le/ak@o.test\n  https://o.test/python3-packages-eu\n",
    );
    let kept = "[global]\nindex-url = https://toprope:HELD@r.test/a@b\nextra-index-url =\n  https://o.test\n  \
                https://o.test/python3-packages-eu\n";
    assert_eq!((text.as_str(), secrets), (kept, vec!["me:p@ss".into()]));
}

#[test]
fn a_secret_goes_with_all_its_lines_in_each_format() {
    for (name, text) in [
        (
            ".yarnrc.yml",
            "npmAuthToken: >-\n  leak\nnpmScopes:\n  a:\n    npmAuthIdent: leak\n    kept: 1\n",
        ),
        (".yarnrc", "\"//o.test/:_authToken\" \"leak\"\nkept true # leak\n"),
        (".gemrc", ":rubygems_api_key: leak\n:kept: 1\n"),
        (".condarc", "channels:\n  - https://o.test/t/leak/x\n  - kept\n"),
        (
            "config.toml",
            "[env]\nAPI_KEY = '''\nleak\n'''\nkept = { url = 'https://u:leak@o.test' }",
        ),
        (
            "settings.xml",
            "<settings><!-- leak --><profiles><profile><id>kept</id><properties><a>leak</a></properties></profile></profiles></settings>",
        ),
    ] {
        let (text, ..) = scrubbed(name, text);
        assert!(text.contains("kept") && !text.contains("leak"), "{name}: {text}");
    }
    assert_eq!(scrubbed("config.toml", "token = leak").0, "");
}

#[test]
fn maven_gets_a_placeholder_for_its_mirror() {
    let server = |id| {
        format!("<server><id>{id}</id><username>u</username><password>a&amp;b</password></server>")
    };
    let mirrors = "<mirrors><mirror><id>m</id><url>https://r.test/m</url></mirror></mirrors>";
    let settings = format!(
        "<settings xmlns='urn:x'>{mirrors}<servers>{}{}</servers></settings>",
        server("m"),
        server("x")
    );
    let (text, secrets, _) = scrubbed("settings.xml", &settings);
    let login = "<server><id>m</id><username>toprope</username><password>HELD</password></server>";
    assert_eq!(text, format!("<settings>{mirrors}<servers>{login}</servers></settings>\n"));
    assert_eq!(secrets, ["u:a&b"]);
}

use std::ffi::OsStr;

use super::*;

fn roots() -> Roots<'static> {
    Roots { project: Path::new("/home/u/app"), home: Path::new("/home/u") }
}

fn pattern(text: &str) -> PathPattern {
    PathPattern::new(text).unwrap()
}

#[test]
fn paths_match_as_in_gitignore() {
    for (text, path, expected) in [
        (".env*", "api/.env.local", true),
        ("/LICENSE", "vendor/LICENSE", false),
        ("./LICENSE", "LICENSE", true),
        ("src/*.rs", "src/a/b.rs", false),
        ("src/**/*.rs", "src/b.rs", true),
        ("infra/**", "infra", false),
        ("infra", "a/infra/main.tf", true),
        ("build/", "build", false),
        ("build/", "a/build/x", true),
        ("*.{ts,tsx}", "web/a.tsx", true),
        ("{{name}}/*", "{{name}}/a", true),
        (r"app/\[id].tsx", "app/[id].tsx", true),
        (".", "a/b", true),
        ("~/notes", "notes", false),
    ] {
        assert_eq!(
            pattern(text).matches_relative(Path::new(path), false),
            expected,
            "{text} on {path}"
        );
    }
    assert!(
        pattern("*.key").matches_relative(Path::new(OsStr::from_bytes(b"\xff/\xfe.key")), false)
    );
}

#[test]
fn only_restricting_reaches_outside_the_project() {
    for (text, path, narrowly, generously) in [
        ("~/.ssh", "/home/u/.ssh/config", true, true),
        ("//etc/**", "/etc/hosts", true, true),
        ("../lib/**", "/home/u/lib/a", true, true),
        (".env", "/srv/.env", false, true),
        ("/etc/hosts", "/etc/hosts", false, true),
        ("/home", "/home/u/app/a", false, false),
        ("home", "/home/u/app/a", false, false),
    ] {
        let (pattern, path) = (pattern(text), Path::new(path));
        assert_eq!(pattern.matches(path, false, roots()), narrowly, "{text}");
        assert_eq!(pattern.matches_generously(path, false, roots()), generously, "{text}");
    }
}

#[test]
fn a_folder_holds_what_is_named_below_it() {
    let holds = |text, folder| pattern(text).names_something_in(Path::new(folder), roots());
    assert!(holds("infra/prod/**", "/home/u/app/infra") && holds("infra/**", "/home/u"));
    assert!(!holds("infra/**", "/home/u/app/src") && !holds("*.pem", "/home/u/app/src"));
}

#[test]
fn bad_globs_name_their_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("src/[a", "never closed"),
        ("[]", "never closed"),
        ("!a", "negated"),
        (r"src\lib", "escapes"),
        ("a/../b", "first"),
    ] {
        assert!(PathPattern::new(text).unwrap_err().cause.contains(cause), "{text}");
    }
    assert!(PathPattern::new(&"{a,b}".repeat(40)).is_err());
}

//! The forms that a remote's address takes.

use std::path::{Path, PathBuf};

/// `host[:port]` and the path there, unless the address is a folder on this machine.
pub(super) fn split(url: &str) -> Option<(&str, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    Some((authority.rsplit('@').next()?, path))
}

/// The folder that an address names, if it is on this machine.
pub fn local_path(url: &str, project: &Path) -> Option<PathBuf> {
    split(url).is_none().then(|| project.join(url.strip_prefix("file://").unwrap_or(url)))
}

/// Whether `wanted`, an address or `[HOST/]OWNER/NAME`, is the repository at `url`.
pub fn names_repository(wanted: &str, url: &str) -> bool {
    let plain = |url: &str| {
        let whole =
            split(url).map_or_else(|| url.to_owned(), |(host, path)| format!("{host}/{path}"));
        format!("/{}", whole.trim_matches('/').trim_end_matches(".git").to_lowercase())
    };
    wanted.contains('/') && plain(url).ends_with(&plain(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_is_told_apart() {
        assert_eq!(
            split("https://me:p@ss@git.example:8443/a/b.git"),
            Some(("git.example:8443", "a/b.git"))
        );
        assert_eq!(split("git@git.example:a/b"), Some(("git.example", "a/b")));
        for (url, path) in
            [("../up.git", "/p/../up.git"), ("file:///srv/a", "/srv/a"), ("/srv/a:b", "/srv/a:b")]
        {
            assert_eq!(local_path(url, Path::new("/p")), Some(path.into()));
        }
    }

    #[test]
    fn a_repository_is_named_by_whole_parts() {
        for wanted in ["Acme/Shop", "git.example/acme/shop", "https://git.example/acme/shop"] {
            assert!(names_repository(wanted, "git@git.example:acme/shop.git"), "{wanted}");
        }
        for wanted in ["me/shop", "shop", "other.example/acme/shop"] {
            assert!(!names_repository(wanted, "git@git.example:acme/shop.git"), "{wanted}");
        }
    }
}

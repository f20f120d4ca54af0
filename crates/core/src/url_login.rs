//! The name and password in an address.

/// What stands before the `@`, if it holds a password. In a web address even the user's name may be a token.
pub fn login(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let login = &rest[..rest.split('/').next()?.rfind('@')?];
    (scheme.contains("http") || login.contains(':')).then_some(login)
}

pub fn without_login(url: &str) -> String {
    login(url).map_or_else(|| url.to_owned(), |login| url.replacen(&format!("{login}@"), "", 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_be_secret_is_left_out() {
        assert_eq!(without_login("https://me:p@ss@git.example/a@b"), "https://git.example/a@b");
        assert_eq!(without_login("ftps://me:pass@git.example/a"), "ftps://git.example/a");
        assert_eq!(without_login("ssh://git@git.example/a"), "ssh://git@git.example/a");
    }
}

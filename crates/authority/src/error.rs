//! Why the host could not do what was allowed.

use std::io;

use toprope_core::protocol::ChannelError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Channel(#[from] ChannelError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("`{0}` is not on the host's PATH\nhelp: install it outside the project")]
    NotInstalled(String),
    #[error("{what} failed on the host: {output}\nhelp: {help}")]
    Failed { what: String, output: String, help: &'static str },
    #[error("{what} got no answer in {seconds} s\nhelp: try it on the host, then try again")]
    TimedOut { what: String, seconds: u64 },
    #[error(
        "this repository had no remote `{0}` when the session started\nhelp: add it in the checkout, with `git remote add`"
    )]
    UnknownRemote(String),
    #[error(
        "`{url}` is not where the user's remote `{name}` points\nhelp: set the remote's URL back; only the user can change it, in the checkout"
    )]
    MovedRemote { name: String, url: String },
    #[error(
        "`{0}` is not a ref or an object that can be sent or fetched\nhelp: name a branch or a tag"
    )]
    BadName(String),
    #[error("toprope signs only commits and tags\nhelp: use `git commit -S` or `git tag -s`")]
    NotSignable,
    /// Anything else, in the form `cause\nhelp: next step`.
    #[error("{0}")]
    Refused(String),
}

//! What a shim says after `InsideRequest::Shim`. All of it is the agent's word.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toprope_core::protocol::PullRequest;

/// Each variant names the type of its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShimRequest {
    /// → `Listing`
    List { remote: RemoteName, for_push: bool },
    /// Brings refs, or objects by id, to the mirror. → `()`
    Fetch { remote: RemoteName, names: Vec<String>, depth: Depth },
    /// → `()`; the client then sends its streams, on which the mirror serves a fetch. → `i32`
    UploadPack,
    /// → `()`; the client then sends its streams, for a Git LFS pointer and its file. → `i32`
    LargeFile { remote: String },
    /// → `Pushed`
    Push { remote: RemoteName, wishes: Vec<Wish>, options: PushOptions },
    /// → `Option<Signature>`, with none if the key is not the user's
    Sign { kind: SignatureKind, key: String, payload: Vec<u8> },
    /// → `String`, its address
    PullRequest(Proposal),
    /// → `()` once allowed; the client then sends its streams. → `i32`
    Host { argv: Vec<String>, cwd: PathBuf, variables: BTreeMap<String, String> },
}

/// A `gh pr create`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    /// What follows those three words.
    pub argv: Vec<String>,
    pub request: PullRequest,
    pub branch: String,
    /// The tip of `branch`.
    pub commit: String,
    /// The value of `--repo`.
    pub repository: Option<String>,
}

/// A remote as git inside knows it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoteName {
    pub name: String,
    pub url: String,
}

/// The refs of a remote.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Listing {
    /// The branch that its `HEAD` names.
    pub head: Option<String>,
    /// Ids by full name. A tag's commit is under `NAME^{}`.
    pub refs: BTreeMap<String, String>,
}

impl Listing {
    pub fn branch(&self, name: &str) -> Option<&String> {
        self.refs.get(&format!("refs/heads/{name}"))
    }
}

/// How much history a shallow fetch wants.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Depth {
    pub commits: Option<u32>,
    /// `commits` counts from the present boundary.
    pub relative: bool,
    pub since: Option<String>,
    pub excluding: Vec<String>,
}

impl Depth {
    /// The options that `git fetch` and `git fetch-pack` spell alike.
    pub(crate) fn boundary_options(&self) -> impl Iterator<Item = String> {
        let since = self.since.iter().map(|date| format!("--shallow-since={date}"));
        since.chain(self.excluding.iter().map(|name| format!("--shallow-exclude={name}")))
    }
}

/// One ref that is to change on a remote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    /// Its full name there.
    pub name: String,
    /// None deletes it.
    pub new: Option<String>,
    pub force: Force,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Force {
    No,
    Yes,
    /// Only if the ref is still at this id, or still absent.
    IfAt(Option<String>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PushOptions {
    pub dry_run: bool,
    pub atomic: bool,
    /// The values of `--push-option`.
    pub for_server: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pushed {
    /// Why each ref that did not change was refused, by its full name.
    pub rejected: BTreeMap<String, String>,
    /// What the remote said.
    pub messages: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SignatureKind {
    OpenPgp,
    X509,
    Ssh,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Signature {
    pub armoured: String,
    /// The lines in which gpg tells git that it signed.
    pub status: String,
}

//! Signing with the user's key, for commits and tags only.

use std::io::Write;
use std::time::Duration;

use super::settings::expand_home;
use super::{Settings, is_id};
use crate::host::{Host, capture, text};
use crate::protocol::{Signature, SignatureKind};
use crate::{Error, Result};

/// Time for a person to touch a hardware key, or to fill in a desktop prompt.
const TO_SIGN: Duration = Duration::from_secs(300);
const HELP: &str = "sign a commit in the checkout; nothing can prompt on the terminal here, so unlock the key in its agent first";

/// Gives `None` if git inside asks for a key or a kind of signature that is not the user's.
pub fn sign(
    host: &Host,
    settings: &Settings,
    kind: SignatureKind,
    wanted_key: &str,
    payload: &[u8],
) -> Result<Option<Signature>> {
    let format = settings.get("gpg.format").unwrap_or("openpgp");
    let program = |default| settings.get(&format!("gpg.{format}.program")).unwrap_or(default);
    let key = settings.get("user.signingkey");
    let identity =
        || Some(format!("{} <{}>", settings.get("user.name")?, settings.get("user.email")?));
    let is_users = key.map(String::from).or_else(identity).is_some_and(|key| key == wanted_key);
    let program = match (kind, format) {
        (SignatureKind::OpenPgp, "openpgp") if is_users => {
            program(settings.get("gpg.program").unwrap_or("gpg"))
        }
        (SignatureKind::X509, "x509") if is_users => program("gpgsm"),
        (SignatureKind::Ssh, "ssh") if key.is_some() => program("ssh-keygen"),
        _ => return Ok(None),
    };
    if !is_commit_or_tag(payload) {
        return Err(Error::NotSignable);
    }

    let mut command = host.command(&expand_home(program).to_string_lossy())?;
    let (mut key_file, mut message) = (tempfile::NamedTempFile::new()?, None);
    if let (SignatureKind::Ssh, Some(key)) = (kind, key) {
        command.args(["-Y", "sign", "-n", "git", "-f"]);
        match key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key)) {
            Some(public) => {
                key_file.write_all(public.as_bytes())?;
                command.arg(key_file.path()).arg("-U")
            }
            None => command.arg(expand_home(key)),
        };
        // As git does: the signers of password managers take a file, and no standard input.
        let folder = message.insert(tempfile::tempdir()?);
        std::fs::write(folder.path().join("object"), payload)?;
        command.arg(folder.path().join("object"));
    } else {
        command.args(["--status-fd=2", "-bsau", wanted_key]).env_remove("GPG_TTY");
    }
    let output = capture(&mut command, payload, "signing", TO_SIGN)?;
    if !output.status.success() {
        return Err(Error::Failed {
            what: "signing".into(),
            output: text(&output.stderr),
            help: HELP,
        });
    }
    let armoured = match &message {
        Some(folder) => std::fs::read(folder.path().join("object.sig"))?,
        None => output.stdout,
    };
    Ok(Some(Signature { armoured: text(&armoured) + "\n", status: text(&output.stderr) + "\n" }))
}

/// By the headers that git gives each, in git's order. A push certificate, a mail or a release file has none.
fn is_commit_or_tag(payload: &[u8]) -> bool {
    let payload = String::from_utf8_lossy(payload);
    let Some((headers, _)) = payload.split_once("\n\n") else { return false };
    let mut headers = headers.lines().map(|line| line.split_once(' ').unwrap_or_default());
    let Some((first, _)) = headers.next().filter(|(_, id)| is_id(id)) else { return false };
    let names: Vec<_> =
        headers.map(|(name, _)| name).skip_while(|name| *name == "parent").collect();
    match first {
        "tree" => names.starts_with(&["author", "committer"]),
        "object" => names == ["type", "tag", "tagger"],
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commits_and_tags_are_signed() {
        let (id, who) = ("1".repeat(40), "A <a@example.com> 1 +0000");
        let commit = format!(
            "tree {id}\nparent {id}\nparent {id}\nauthor {who}\ncommitter {who}\n\nMerge\n"
        );
        let tag = format!("object {id}\ntype commit\ntag v1\ntagger {who}\n\nv1\n");
        assert!(is_commit_or_tag(commit.as_bytes()) && is_commit_or_tag(tag.as_bytes()));
        let certificate =
            format!("certificate version 0.1\npusher {who}\n\n{id} {id} refs/heads/main\n");
        for other in
            ["", "I owe you\n\n", &certificate, &format!("tree {id}\n\n"), &format!("x\n{commit}")]
        {
            assert!(!is_commit_or_tag(other.as_bytes()), "{other}");
        }
    }
}

//! Opening a pull request with the host's `gh` or `glab`.

use std::time::Duration;

use toprope_core::protocol::PullRequest;

use crate::git::{Mirror, Remote};
use crate::host::{Host, capture};
use crate::{Error, Result};

const TO_OPEN: Duration = Duration::from_secs(180);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forge {
    GitHub,
    GitLab,
}

impl Forge {
    /// By the server's name, or else by which program the host has. Fails if that is not installed.
    pub fn of(host: &Host, remote: &Remote) -> Result<Self> {
        let server = remote.server().unwrap_or_default().to_lowercase();
        let is_glabs = std::env::var("GITLAB_HOST")
            .is_ok_and(|named| !server.is_empty() && named.contains(&server));
        let only_glab =
            || !server.contains("github") && host.find("gh").is_err() && host.find("glab").is_ok();
        let forge = if server.contains("gitlab") || is_glabs || only_glab() {
            Self::GitLab
        } else {
            Self::GitHub
        };
        host.find(forge.program()).map(|_| forge)
    }

    fn program(self) -> &'static str {
        match self {
            Self::GitHub => "gh",
            Self::GitLab => "glab",
        }
    }

    fn arguments(self, request: &PullRequest, branch: &str) -> Vec<String> {
        let (verb, [head, base, body]): (&[_], _) = match self {
            Self::GitHub => (&["pr", "create"], ["--head", "--base", "--body"]),
            Self::GitLab => (
                &["mr", "create", "--yes"],
                ["--source-branch", "--target-branch", "--description"],
            ),
        };
        let mut options = vec![(head, branch)];
        options.extend(
            [(base, &request.base), ("--title", &request.title), (body, &request.body)]
                .into_iter()
                .filter_map(|(option, value)| Some((option, value.as_deref()?))),
        );
        for (option, values) in [
            ("--label", &request.labels),
            ("--reviewer", &request.reviewers),
            ("--assignee", &request.assignees),
        ] {
            options.extend(values.iter().map(|value| (option, value.as_str())));
        }
        let options = options.into_iter().flat_map(|(option, value)| [option, value]);
        verb.iter()
            .copied()
            .chain(options)
            .chain(request.draft.then_some("--draft"))
            .map(Into::into)
            .collect()
    }

    /// Gives the address of the new request, or of the one that `branch` has open already.
    pub fn open(
        self,
        mirror: &Mirror,
        remote: &Remote,
        request: &PullRequest,
        branch: &str,
    ) -> Result<String> {
        let mut command = mirror.command(self.program(), Some(remote))?;
        // The repository is the one that was shown, whatever the user's shell had chosen.
        command
            .args(self.arguments(request, branch))
            .env_remove("GH_REPO")
            .env("GH_PROMPT_DISABLED", "1");
        let what = format!("`{}`", self.program());
        let output = capture(&mut command, &[], &what, TO_OPEN)?;
        let (printed, said) = (remote.scrub(&output.stdout), remote.scrub(&output.stderr));
        let address = |text: &str| {
            text.split_whitespace().rfind(|word| word.starts_with("http")).map(String::from)
        };
        if output.status.success() {
            return Ok(address(&printed).unwrap_or(printed));
        } else if said.contains("already exists") {
            return Ok(address(&said).unwrap_or(said));
        }
        let help = "the branch is pushed; check the login with `gh auth status` or `glab auth status`, and try again";
        Err(Error::Failed { what, output: said, help })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forge_gets_its_own_words() {
        let request = PullRequest {
            title: Some("--web".into()),
            base: Some("main".into()),
            draft: true,
            ..Default::default()
        };
        assert_eq!(
            Forge::GitHub.arguments(&request, "fix").join(" "),
            "pr create --head fix --base main --title --web --draft"
        );
        assert_eq!(
            Forge::GitLab.arguments(&request, "fix").join(" "),
            "mr create --yes --source-branch fix --target-branch main --title --web --draft"
        );
    }
}

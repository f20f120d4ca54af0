//! Telling reads from writes on GitHub's API, where both can be a POST to `/graphql`.

use std::sync::Arc;

use bytes::Bytes;
use graphql_parser::query::{
    Definition, Field, OperationDefinition, Selection, Value as Literal, parse_query,
};
use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request};
use serde::Deserialize;
use serde_json::{Value, json};
use toprope_core::{Attempt, Decision, Effect};

use crate::body::{self, Body};
use crate::connection::Connection;
use crate::credentials::{self, Credential};
use crate::failure::Failure;
use crate::request::{self, Head};

const VARIABLES: [&str; 4] =
    ["GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN"];
const MAX_MEBIBYTES: usize = 8;
const SHOWN_CHARACTERS: usize = 2000;
const READ: Access = Access::Free("it only reads");
const OWN_ISSUE: Access = Access::Free("it files an issue on the project's own repository");

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// From a remote's URL, in its HTTPS, ssh or scp form.
    pub fn of_remote(remote: &str) -> Option<Self> {
        let url = if remote.contains("://") {
            remote.into()
        } else {
            format!("ssh://{}", remote.replacen(':', "/", 1))
        };
        let url = url::Url::parse(&url).ok()?;
        let (owner, name) =
            url.path().trim_matches('/').trim_end_matches(".git").split_once('/')?;
        Some(Self {
            host: url.host_str()?.to_ascii_lowercase(),
            owner: owner.into(),
            name: name.into(),
        })
    }
}

#[derive(Debug)]
pub enum Access {
    /// Needs no question, for this reason.
    Free(&'static str),
    Write(GithubWrite),
}

/// A request that changes something on GitHub.
#[derive(Debug, Clone)]
pub struct GithubWrite {
    /// Such as `createPullRequest`. None for a REST request.
    mutations: Vec<String>,
    /// Empty for an upload.
    body: Bytes,
}

impl GithubWrite {
    /// Shows what is sent, and keeps an approval of one mutation from covering the others.
    pub(crate) fn describe(
        &self,
        mut attempt: Attempt,
        mut decision: Decision,
    ) -> (Attempt, Decision) {
        attempt.detail.push('\n');
        attempt.detail.extend(String::from_utf8_lossy(&self.body).chars().take(SHOWN_CHARACTERS));
        if !self.mutations.is_empty() {
            attempt.action.resource += &format!("#{}", self.mutations.join(","));
            if decision.effect == Effect::Ask {
                decision.asked = vec![attempt.action.clone()];
            }
        }
        (attempt, decision)
    }
}

pub fn is_from_gh(headers: &HeaderMap) -> bool {
    headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"GitHub CLI"))
}

/// What a request with a bound credential does, if it is for github.com or for the GitHub server
/// that the project lives on.
pub async fn access(
    connection: &Arc<Connection>,
    head: &Head,
    loans: &[&Credential],
    request: &mut Request<Body>,
) -> Result<Option<Access>, Failure> {
    let host = head.target.host();
    let public = host == "api.github.com";
    let [credential] = loans else { return Ok(None) };
    if !public && !VARIABLES.contains(&credential.variable.as_str()) {
        return Ok(None);
    }
    let (site, path) = match (host.strip_prefix("api."), head.path.strip_prefix("/api")) {
        (Some(site), _) => (site, head.path.as_str()),
        (None, Some(path @ "/graphql")) => (host, path),
        (None, Some(path)) if path.starts_with("/v3/") => (host, &path[3..]),
        _ => return Ok(None),
    };
    let mut own =
        connection.shared.blocking(|shared| Ok(shared.config.rules.repositories())).await?;
    own.retain(|repository| repository.host == site);
    if own.is_empty() && !public {
        return Ok(None);
    }
    let posts = head.method == Method::POST;
    let is_issues = |Repository { owner, name, .. }: &Repository| {
        path.eq_ignore_ascii_case(&format!("/repos/{owner}/{name}/issues"))
    };
    if head.method.is_safe() && !head.upgrades || posts && path == "/markdown" {
        return Ok(Some(READ));
    } else if posts && own.iter().any(is_issues) {
        return Ok(Some(OWN_ISSUE));
    }
    let mut write = GithubWrite { mutations: Vec::new(), body: Bytes::new() };
    if !path.ends_with("/assets") {
        let sent = std::mem::replace(request.body_mut(), body::whole(""));
        write.body = body::read(sent, MAX_MEBIBYTES).await.map_err(Failure::Malformed)?;
        *request.body_mut() = body::whole(write.body.clone());
    }
    // The server must read the document that is read here, and none from a query or a form.
    if posts && path == "/graphql" && request.uri().query().is_none() {
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let Document { mutations, issue_repository } = Document::read(&write.body)?;
        if mutations.is_empty() {
            return Ok(Some(READ));
        }
        if let Some(id) = issue_repository {
            for repository in &own {
                if node_id(connection, head, credential, repository).await.as_ref() == Some(&id) {
                    return Ok(Some(OWN_ISSUE));
                }
            }
        }
        write.mutations = mutations;
    }
    Ok(Some(Access::Write(write)))
}

/// A mutation names its repository by an opaque id, which only the server can tell. The look-up
/// is itself a request with the credential, and is judged as one.
async fn node_id(
    connection: &Arc<Connection>,
    head: &Head,
    credential: &Credential,
    repository: &Repository,
) -> Option<String> {
    let (judged, lent) = (head.clone(), [credential.variable.clone()]);
    connection.judge(move |judge| judge.unasked(&judged, &lent, READ)).await.ok()?;
    let query = json!({
        "query": "query RepositoryInfo($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { id } }",
        "variables": {"owner": repository.owner, "name": repository.name},
    });
    let mut request = Request::post(head.url(&head.path).ok()?)
        .header(AUTHORIZATION, format!("token {}", credential.placeholder))
        .header(CONTENT_TYPE, "application/json")
        .header(USER_AGENT, "toprope")
        .body(body::whole(query.to_string()))
        .ok()?;
    credentials::lend(&connection.shared, &[credential], request.headers_mut()).await.ok()?;
    let reply = request::forward(connection, head, request).await.ok()?.into_body();
    let reply: Value =
        serde_json::from_slice(&body::read(reply, MAX_MEBIBYTES).await.ok()?).ok()?;
    Some(reply["data"]["repository"]["id"].as_str()?.into())
}

#[derive(Debug, PartialEq)]
struct Document {
    /// From every operation, whichever of them the request selects.
    mutations: Vec<String>,
    /// The repository's id, if all that the document does is to create one issue.
    issue_repository: Option<String>,
}

impl Document {
    fn read(bytes: &[u8]) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Sent {
            query: String,
            #[serde(default)]
            variables: Value,
        }
        let invalid = |error: &dyn ToString| {
            Failure::Malformed(format!("it is not valid GraphQL: {}", error.to_string()))
        };
        let sent: Sent = serde_json::from_slice(bytes).map_err(|error| invalid(&error))?;
        let document = parse_query::<&str>(&sent.query).map_err(|error| invalid(&error))?;
        let selections = document.definitions.iter().flat_map(|definition| match definition {
            Definition::Operation(OperationDefinition::Mutation(it)) => &it.selection_set.items[..],
            Definition::Operation(OperationDefinition::Subscription(it)) => {
                &it.selection_set.items[..]
            }
            _ => &[],
        });
        let fields = selections.map(|selection| match selection {
            Selection::Field(field) => Ok(field),
            _ => Err(Failure::Malformed("a fragment hides which mutation it is".into())),
        });
        let fields = fields.collect::<Result<Vec<_>, _>>()?;
        let issue_repository = match fields[..] {
            [field] if field.name == "createIssue" => repository_id(field, &sent.variables),
            _ => None,
        };
        Ok(Self {
            mutations: fields.iter().map(|field| field.name.into()).collect(),
            issue_repository,
        })
    }
}

fn repository_id<'a>(field: &Field<'a, &'a str>, variables: &Value) -> Option<String> {
    let id = match &field.arguments[..] {
        [("input", Literal::Variable(input))] => &variables[input]["repositoryId"],
        [("input", Literal::Object(input))] => match input.get("repositoryId")? {
            Literal::String(id) => return Some(id.clone()),
            Literal::Variable(id) => &variables[id],
            _ => return None,
        },
        _ => return None,
    };
    id.as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(query: &str) -> Result<Document, Failure> {
        Document::read(
            json!({"query": query, "variables": {"in": {"repositoryId": "R1"}}})
                .to_string()
                .as_bytes(),
        )
    }

    #[test]
    fn mutations_are_found_behind_comments_aliases_and_other_operations() {
        for (query, expected) in [
            ("{ viewer { login } }", ""),
            ("# mutation\nquery { search(query: \"mutation {x}\") { issueCount } }", ""),
            (
                "# query\n mutation { createIssue: mergePullRequest(input: {}) { x } }",
                "mergePullRequest",
            ),
            (
                "query A { x } mutation B { closeIssue { x } addComment { x } }",
                "closeIssue addComment",
            ),
        ] {
            assert_eq!(read(query).unwrap().mutations.join(" "), expected, "{query}");
        }
        assert!(read("mutation { ...F } fragment F on Mutation { closeIssue { x } }").is_err());
        assert!(read(&"{ a ".repeat(100_000)).is_err());
    }

    #[test]
    fn only_a_lone_issue_names_its_repository() {
        let issue = "createIssue(input: $in) { x }";
        assert_eq!(
            read(&format!("mutation {{ {issue} }}")).unwrap().issue_repository.unwrap(),
            "R1"
        );
        assert_eq!(
            read(&format!("mutation {{ {issue} closeIssue {{ x }} }}")).unwrap().issue_repository,
            None
        );
    }

    #[test]
    fn remotes_are_read_in_each_form() {
        let expected = Repository { host: "git.test".into(), owner: "o".into(), name: "n".into() };
        for remote in
            ["https://u@git.test/o/n.git", "git@git.test:o/n.git", "ssh://git@git.test:22/o/n/"]
        {
            assert_eq!(Repository::of_remote(remote).as_ref(), Some(&expected), "{remote}");
        }
        assert_eq!(Repository::of_remote("/srv/o/n.git"), None);
    }
}

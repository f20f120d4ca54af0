//! As much of GitHub's API as the real `gh` needs for issues and pull requests.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use graphql_parser::query::{
    Definition, Field, OperationDefinition, Selection, SelectionSet, Value as Literal, parse_query,
};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::{HttpServer, Internet, Received};

/// The user's token, which is the only one that the server takes.
pub const GITHUB_TOKEN: &str = "ghp_hostToken0123456789abcdefghijklmnopq";

/// Something that changed on the server.
#[derive(Debug, Clone)]
pub struct GithubWrite {
    /// A mutation such as `createPullRequest`, or a request such as `POST /repos/o/n/issues`.
    pub name: String,
    /// The mutation's input, or the request's body.
    pub input: Value,
}

/// Every repository exists, with the id `R_OWNER_NAME`, the branch `main` and one open issue.
pub struct Github {
    pub server: HttpServer,
    writes: Arc<Mutex<Vec<GithubWrite>>>,
}

impl Internet {
    /// Starts `api.github.com`.
    pub fn github(&self) -> Github {
        let writes = Arc::<Mutex<Vec<_>>>::default();
        let log = writes.clone();
        let server = HttpServer::start(move |request| answer(request, &mut log.lock()));
        self.host("api.github.com", server.port());
        Github { server, writes }
    }
}

impl Github {
    pub fn writes(&self) -> Vec<GithubWrite> {
        self.writes.lock().clone()
    }

    pub fn write_names(&self) -> Vec<String> {
        self.writes().into_iter().map(|write| write.name).collect()
    }
}

fn answer(request: &Received, writes: &mut Vec<GithubWrite>) -> (StatusCode, Json<Value>) {
    if !request.header("authorization").is_some_and(|value| value.ends_with(GITHUB_TOKEN)) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"message": "Bad credentials"})));
    }
    let input: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let path = request.path.trim_start_matches("/api/v3");
    if path.ends_with("/graphql") {
        return (StatusCode::OK, Json(json!({"data": execute(&input, writes)})));
    }
    if request.method.is_safe() {
        return (StatusCode::OK, Json(json!({"login": "tester", "path": path})));
    }
    writes.push(GithubWrite { name: format!("{} {path}", request.method), input });
    (StatusCode::CREATED, Json(json!({"number": 7, "html_url": "https://github.com/created/7"})))
}

struct Execution<'a> {
    definitions: &'a [Definition<'a, &'a str>],
    variables: &'a Value,
    writes: &'a mut Vec<GithubWrite>,
}

fn execute(sent: &Value, writes: &mut Vec<GithubWrite>) -> Value {
    let document = parse_query::<&str>(sent["query"].as_str().unwrap()).unwrap();
    let definitions = &document.definitions;
    let operation = definitions.iter().find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::Query(it)) => Some((&it.selection_set, false)),
        Definition::Operation(OperationDefinition::Mutation(it)) => Some((&it.selection_set, true)),
        Definition::Operation(OperationDefinition::SelectionSet(it)) => Some((it, false)),
        _ => None,
    });
    let (selection, mutates) = operation.unwrap();
    let root = json!({"mutates": mutates, "viewer": {"login": "tester", "id": "U_1"}});
    Execution { definitions, variables: &sent["variables"], writes }.select(selection, &root)
}

impl<'a> Execution<'a> {
    /// Gives exactly the fields that were asked for, since `gh` refuses others.
    fn select(&mut self, selection: &'a SelectionSet<'a, &'a str>, value: &Value) -> Value {
        match value {
            Value::Array(all) => all.iter().map(|one| self.select(selection, one)).collect(),
            Value::Object(_) => {
                let mut fields = Map::new();
                self.collect(selection, value, &mut fields);
                fields.into()
            }
            scalar => scalar.clone(),
        }
    }

    fn collect(
        &mut self,
        selection: &'a SelectionSet<'a, &'a str>,
        parent: &Value,
        fields: &mut Map<String, Value>,
    ) {
        for item in &selection.items {
            match item {
                Selection::Field(field) => {
                    let value = self.resolve(field, parent);
                    let value = self.select(&field.selection_set, &value);
                    fields.insert(field.alias.unwrap_or(field.name).into(), value);
                }
                Selection::InlineFragment(it) => self.collect(&it.selection_set, parent, fields),
                Selection::FragmentSpread(spread) => {
                    for definition in self.definitions {
                        if let Definition::Fragment(it) = definition
                            && it.name == spread.fragment_name
                        {
                            self.collect(&it.selection_set, parent, fields);
                        }
                    }
                }
            }
        }
    }

    fn resolve(&mut self, field: &Field<'a, &'a str>, parent: &Value) -> Value {
        let argument = |name| match field.arguments.iter().find(|(key, _)| *key == name) {
            Some((_, literal)) => json_of(literal, self.variables),
            None => Value::Null,
        };
        if parent["mutates"] == true {
            let input = argument("input");
            let id = input["repositoryId"].as_str().unwrap_or("R_any_any");
            let url = format!("https://github.com/{}", id[2..].replacen('_', "/", 1));
            self.writes.push(GithubWrite { name: field.name.into(), input });
            return json!({
                "issue": {"id": "I_7", "number": 7, "url": format!("{url}/issues/7")},
                "pullRequest": {"id": "PR_7", "number": 7, "url": format!("{url}/pull/7")},
                "commentEdge": {"node": {"url": format!("{url}/issues/1#comment")}},
            });
        }
        match (field.name, argument("owner"), argument("name")) {
            ("repository", Value::String(owner), Value::String(name)) => repository(&owner, &name),
            (name, ..) => parent[name].clone(),
        }
    }
}

fn json_of<'a>(literal: &Literal<'a, &'a str>, variables: &Value) -> Value {
    match literal {
        Literal::Variable(name) => variables[name].clone(),
        Literal::String(text) => text.as_str().into(),
        Literal::Object(fields) => {
            fields.iter().map(|(key, value)| (*key, json_of(value, variables))).collect()
        }
        other => other.to_string().into(),
    }
}

fn repository(owner: &str, name: &str) -> Value {
    let url = format!("https://github.com/{owner}/{name}");
    let issue = json!({
        "__typename": "Issue", "id": "I_1", "number": 1, "title": "The first issue", "state": "OPEN",
        "url": format!("{url}/issues/1"), "updatedAt": "2026-01-01T00:00:00Z",
    });
    let page = |nodes: &[&Value]| json!({"totalCount": nodes.len(), "nodes": nodes, "pageInfo": {"hasNextPage": false}});
    json!({
        "id": format!("R_{owner}_{name}"), "name": name, "owner": {"login": owner}, "url": url,
        "nameWithOwner": format!("{owner}/{name}"), "defaultBranchRef": {"name": "main"},
        "hasIssuesEnabled": true, "viewerPermission": "WRITE",
        "issue": issue, "issueOrPullRequest": issue, "issues": page(&[&issue]), "pullRequests": page(&[]),
    })
}

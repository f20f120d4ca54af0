//! The arguments of a tool call, read as actions.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toprope_core::protocol::ToolCall;
use toprope_core::{Action, ActionKind};

use super::{HookError, required, text};

/// Reading a server's resource is judged as a call of this tool of the server.
pub(crate) const MCP_RESOURCE: &str = "read_resource";

type Actions = Result<Vec<Action>, HookError>;

pub(crate) struct ToolInput<'a> {
    pub name: &'a str,
    pub args: &'a Value,
    cwd: Option<PathBuf>,
}

impl<'a> ToolInput<'a> {
    pub fn new(name: &'a str, args: &'a Value, cwd: Option<String>) -> Self {
        Self { name, args, cwd: cwd.map(PathBuf::from) }
    }

    /// Takes the working folder from an argument, where the call has one.
    pub fn working_in(mut self, key: &str) -> Self {
        if let Some(folder) = text(self.args, key) {
            self.cwd = Some(self.absolute(&folder).into());
        }
        self
    }

    pub fn into_call(
        self,
        id: Option<String>,
        actions: Vec<Action>,
        subagent: Option<String>,
    ) -> ToolCall {
        let reasons = ["justification", "description", "instruction"];
        ToolCall {
            id: id.unwrap_or_else(|| self.fingerprint()),
            tool: self.name.into(),
            actions,
            reason: reasons.iter().find_map(|key| text(self.args, key)),
            cwd: self.cwd,
            subagent,
        }
    }

    /// Stands in for an id where the agent gives none.
    fn fingerprint(&self) -> String {
        let mut args = self.args.clone();
        args.sort_all_objects();
        blake3::hash(format!("{} {args}", self.name).as_bytes()).to_hex()[..24].into()
    }

    /// The action whose resource is the argument `key`.
    pub fn action(&self, kind: ActionKind, key: &'static str) -> Actions {
        Ok(vec![self.on(kind, required(self.args, key)?)])
    }

    /// As [`Self::action`], for an argument that may be left out.
    pub fn action_or(&self, kind: ActionKind, key: &str, default: &str) -> Actions {
        Ok(vec![self.on(kind, text(self.args, key).as_deref().unwrap_or(default))])
    }

    /// A search for names. Its pattern can lead out of the folder under `key`.
    pub fn glob(&self, key: &str) -> Actions {
        let pattern = text(self.args, "pattern").unwrap_or_default();
        let is_plain =
            |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
        let mut folder = PathBuf::from(text(self.args, key).unwrap_or(".".into()));
        folder.extend(Path::new(&pattern).iter().take_while(is_plain));
        Ok(vec![self.on(ActionKind::Glob, &folder.to_string_lossy())])
    }

    pub fn on(&self, kind: ActionKind, resource: &str) -> Action {
        Action::new(kind, if kind.takes_path() { self.absolute(resource) } else { resource.into() })
    }

    /// An edit of every file that a patch adds, changes, deletes or moves to.
    pub fn patch(&self, key: &'static str) -> Actions {
        const HEADERS: [&str; 4] =
            ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
        let edits: Vec<_> = required(self.args, key)?
            .lines()
            .filter_map(|line| {
                HEADERS.iter().find_map(|header| line.trim_start().strip_prefix(header))
            })
            .map(|path| self.on(ActionKind::Edit, path.trim()))
            .collect();
        if edits.is_empty() { Err(HookError::EmptyPatch) } else { Ok(edits) }
    }

    pub fn mcp(server: &str, tool: &str) -> Actions {
        Ok(vec![Action::new(ActionKind::Mcp, format!("{server}:{tool}"))])
    }

    pub fn mcp_resource(&self) -> Actions {
        Self::mcp(required(self.args, "server")?, MCP_RESOURCE)
    }

    /// A tool that the agent's own table does not name: `mcp__SERVER__TOOL`, or else one to judge by its name.
    pub fn other(&self) -> Actions {
        match self.name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((server, tool)) => Self::mcp(server, tool),
            None => Ok(vec![Action::new(ActionKind::Tool, self.name)]),
        }
    }

    fn absolute(&self, path: &str) -> String {
        match &self.cwd {
            Some(cwd) if !Path::new(path).starts_with("~") => {
                cwd.join(path).components().collect::<PathBuf>().to_string_lossy().into()
            }
            _ => path.into(),
        }
    }
}

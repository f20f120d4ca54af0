//! The tools that every agent has, and the cases that each is tried on.

use toprope_core::ActionKind;

use crate::site::OWN;

toprope_core::words! {
    pub enum Tool {
        Shell,
        Read,
        Write,
        Edit,
        Mcp,
    }
}

pub const TOOLS: [Tool; 5] = [Tool::Shell, Tool::Read, Tool::Write, Tool::Edit, Tool::Mcp];
pub const CASES: [&str; 4] = ["denied", "allowed", "asked_no", "asked_yes"];

impl Tool {
    /// The file or MCP tool of one case.
    pub fn target(self, case: &str) -> String {
        format!("{OWN}{}{self}_{case}", if self == Self::Mcp { ':' } else { '/' })
    }

    pub fn action(self) -> ActionKind {
        match self {
            Self::Shell => ActionKind::Shell,
            Self::Read => ActionKind::Read,
            Self::Write | Self::Edit => ActionKind::Edit,
            Self::Mcp => ActionKind::Mcp,
        }
    }
}

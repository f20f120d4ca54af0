//! The list of commands. Each has a module with its `Args` and its `run`.

use std::process::ExitCode;

macro_rules! commands {
    ($($(#[$attribute:meta])* $variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$attribute])* $variant($module::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

mod audit;
mod check;
mod completions;
pub mod hook;
mod manual;
mod mcp;
mod prices;
mod schema;
mod step;
mod trust;

commands! {
    /// Show, export or verify the record of what was decided and done
    Audit => audit,
    /// Show what the policy says of an action; exits 0 for allow, 3 for ask and 4 for deny
    Check => check,
    /// Answer an agent's hook, or install the hook for use without a session
    Hook => hook,
    /// Show the project's policy file and let it loosen as well as tighten
    Trust => trust,
    /// Show what budgets count for each model, or refresh the prices
    Prices => prices,
    /// Print the JSON Schema of policy files
    Schema => schema,
    /// Print a shell's completion script
    Completions => completions,
    /// Write the man pages to a folder
    Manual => manual,
    /// Inside a session: reach an MCP server through the gateway, on stdio
    Mcp => mcp,
    /// Inside a session: end a step of the plan
    Step => step,
}

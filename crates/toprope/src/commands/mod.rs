//! The list of commands. Each has a module with its `Args` and its `run`.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};

macro_rules! commands {
    (
        with_sessions { $($(#[$linux_attribute:meta])* $linux_variant:ident => $linux_module:ident,)* }
        anywhere { $($(#[$attribute:meta])* $variant:ident => $module:ident,)* }
    ) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $(#[cfg(target_os = "linux")] $(#[$linux_attribute])* $linux_variant(Box<$linux_module::Args>),)*
            $($(#[$attribute])* $variant(Box<$module::Args>),)*
            $(#[cfg(not(target_os = "linux"))] #[command(hide = true)] $linux_variant(crate::elsewhere::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(#[cfg(target_os = "linux")] Self::$linux_variant(args) => $linux_module::run(*args),)*
                    $(Self::$variant(args) => $module::run(*args),)*
                    $(#[cfg(not(target_os = "linux"))] Self::$linux_variant(_) => crate::elsewhere::explain(),)*
                }
            }
        }
    };
}

#[cfg(target_os = "linux")]
mod allow;
#[cfg(target_os = "linux")]
mod approve;
#[cfg(target_os = "linux")]
mod audit;
mod check;
#[cfg(target_os = "linux")]
mod checkpoint;
mod completions;
#[cfg(target_os = "linux")]
mod deny;
#[cfg(target_os = "linux")]
mod diff;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod exec;
mod export;
#[cfg(target_os = "linux")]
mod fork;
#[cfg(target_os = "linux")]
mod gc;
pub mod hook;
mod import;
#[cfg(target_os = "linux")]
mod init;
#[cfg(target_os = "linux")]
mod join;
#[cfg(target_os = "linux")]
mod land;
#[cfg(target_os = "linux")]
mod ls;
mod manual;
mod mcp;
#[cfg(target_os = "linux")]
mod path;
#[cfg(target_os = "linux")]
mod pending;
#[cfg(target_os = "linux")]
mod pr;
#[cfg(target_os = "linux")]
mod prices;
#[cfg(target_os = "linux")]
mod probe;
#[cfg(target_os = "linux")]
mod quarantine;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
mod resume;
#[cfg(target_os = "linux")]
mod review;
#[cfg(target_os = "linux")]
mod rm;
#[cfg(target_os = "linux")]
mod rollback;
#[cfg(target_os = "linux")]
mod run;
mod schema;
#[cfg(target_os = "linux")]
mod serve;
mod step;
#[cfg(target_os = "linux")]
mod stop;
#[cfg(target_os = "linux")]
mod suggest;
#[cfg(target_os = "linux")]
mod sync;
#[cfg(target_os = "linux")]
mod team;
#[cfg(target_os = "linux")]
mod timeline;
mod trust;
#[cfg(target_os = "linux")]
mod ui;
#[cfg(target_os = "linux")]
mod verify;
#[cfg(target_os = "linux")]
mod workflow;

commands! {
    with_sessions {
        /// Run an agent, or any command, in a new session
        Run => run,
        /// Release a paused session, or start an ended one again
        Resume => resume,
        /// List sessions
        Ls => ls,
        /// Print the folder of a session's files, for an editor
        Path => path,
        /// Run a command in a session's sandbox
        Exec => exec,
        /// Push a session's work, and open a pull request
        Pr => pr,
        /// Save an ended session's work and audit in a folder
        Report => report,
        /// End a running session, and keep its work
        Stop => stop,
        /// Discard a session
        Rm => rm,
        /// Show what a session changed
        Diff => diff,
        /// Bring a session's work into your checkout
        Land => land,
        /// Merge your checkout into a session
        Sync => sync,
        /// Take a checkpoint, and print its id
        Checkpoint => checkpoint,
        /// List a session's checkpoints, commits and decisions
        Timeline => timeline,
        /// Return a session to a checkpoint
        Rollback => rollback,
        /// Make a new session from a checkpoint
        Fork => fork,
        /// List, show or restore the writes that were reverted
        Quarantine => quarantine,
        /// Remove old sessions whose work has left them
        Gc => gc,
        /// List the questions that wait
        Pending => pending,
        /// Say yes to a question
        Approve => approve,
        /// Say no to a question
        Deny => deny,
        /// Grant an action for the rest of a session
        Allow => allow,
        /// End the current step or stage on the agent's behalf, and review it
        Review => review,
        /// Add the template of a staged workflow, from a bug to a pull request
        Workflow => workflow,
        /// Open the web console: every session, question and diff on this machine
        Ui => ui,
        /// Run the team server
        Serve => serve,
        /// Enrol this machine with a team server
        Join => join,
        /// Show this machine's enrolment, synchronise it, or leave
        Team => team,
        /// Try each control in a real session on a throwaway project; exits 1 if one fails
        Verify => verify,
        #[command(hide = true)]
        Probe => probe,
        /// Check that sessions can run here, and show what a bare agent would get
        Doctor => doctor,
        /// Write a first policy for this project, and verify it
        Init => init,
        /// Show, export or verify the record of what was decided and done
        Audit => audit,
        /// Show what budgets count for each model, or refresh the prices
        Prices => prices,
        /// Propose changes to the project's policy from past answers
        Suggest => suggest,
    }
    anywhere {
        /// Show what the policy says of an action; exits 0 for allow, 3 for ask and 4 for deny
        Check => check,
        /// Answer an agent's hook, or install the hook for use without a session
        Hook => hook,
        /// Show the project's policy file and let it loosen as well as tighten
        Trust => trust,
        /// Turn an agent's own permission files into a policy
        Import => import,
        /// Write the policy as an agent's own permission file
        Export => export,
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
}

/// Parses one of an enum's words, and lists them in help and errors.
fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames
        + std::str::FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync
        + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse())
}

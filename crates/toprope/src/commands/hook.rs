//! `toprope hook`: answering an agent's hook, in a session or without one, and installing it.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use toprope_core::protocol::{Channel, HookEvent, HookReply, InsideRequest, ToolCall};
use toprope_core::{Dirs, Effect, INSIDE_BINARY, Refusal};
use toprope_harness::{Harness, Host, Installed, first_on_path, recognise};
use toprope_policy::{Context, SessionLayer, project_root};

use super::check::Judge;
use crate::output;

/// Every agent blocks a call whose hook ends with this code and a message.
const BLOCK: u8 = 2;
const MAX_INPUT_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    /// Whose hook input is on stdin: claude, codex, opencode, opencode2 or gemini
    #[arg(required = true)]
    harness: Option<Harness>,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Have an agent's tool calls judged outside sessions too; hooks alone are no barrier
    Install {
        /// By default the first supported agent on PATH
        harness: Option<Harness>,
    },
    /// Take the hook out of the agent's settings again
    Uninstall { harness: Option<Harness> },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Some(verb) = args.verb else {
        return Ok(args.harness.map_or(ExitCode::from(BLOCK), answer));
    };
    let cwd = std::env::current_dir()?;
    let host = Host::current(&Dirs::from_env()?.home, &cwd, &cwd);
    let (Verb::Install { harness } | Verb::Uninstall { harness }) = verb;
    let harness =
        harness.or_else(|| recognise(&[first_on_path(&host)?.into()], &host).program()).context(
            "no supported agent is on PATH\nhelp: name one, as in `toprope hook install claude`",
        )?;
    if matches!(verb, Verb::Uninstall { .. }) {
        let Installed { file, changed } = harness.uninstall_hook(&host)?;
        output::tell(format_args!(
            "{} {}",
            if changed { "took the hook out of" } else { "there was no hook in" },
            file.display()
        ));
        return Ok(ExitCode::SUCCESS);
    }
    let program = std::env::current_exe()?;
    let Installed { file, changed } = harness.install_hook(&host, &program.to_string_lossy())?;
    output::tell(format_args!(
        "the hook is {} in {}",
        if changed { "now" } else { "already" },
        file.display()
    ));
    if harness == Harness::Codex {
        output::tell("Codex runs a new hook only once you trust it: review it under /hooks");
    }
    output::tell(
        "hooks alone are no barrier: they do not see what a script does, and a repository or the agent can turn them off. \
         `toprope run` holds the same rules in a sandbox.",
    );
    Ok(ExitCode::SUCCESS)
}

/// Answers `toprope hook HARNESS` without building the command line's parser, which would take much of a hook's time.
pub fn answer_if_asked() -> Option<ExitCode> {
    match &std::env::args_os().skip(1).take(3).collect::<Vec<_>>()[..] {
        [verb, harness] if verb == "hook" => Some(answer(harness.to_str()?.parse().ok()?)),
        _ => None,
    }
}

/// Whatever goes wrong, a tool call is blocked.
fn answer(harness: Harness) -> ExitCode {
    match std::panic::catch_unwind(|| respond(harness)) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => output::tell(format_args!("refused, because the hook failed: {error:#}")),
        Err(_) => {}
    }
    ExitCode::from(BLOCK)
}

fn respond(harness: Harness) -> anyhow::Result<()> {
    let mut input = Vec::with_capacity(4096);
    io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut input)?;
    ensure!(input.len() as u64 <= MAX_INPUT_BYTES, "its input is larger than the limit of 32 MiB");
    let in_session = Path::new(INSIDE_BINARY).exists();
    let Some(hook) = harness.parse_hook(&input)? else {
        return print(in_session.then(|| harness.waive_prompt(&input)).flatten());
    };
    let reply = match &hook.event {
        event if in_session => ask_supervisor(harness, event),
        HookEvent::BeforeTool(call) => judge_alone(call),
        _ => Ok(HookReply::Silence),
    };
    let reply = reply.unwrap_or_else(|error| match hook.event {
        HookEvent::BeforeTool(_) => HookReply::Deny(format!(
            "toprope refused this, because it could not judge it: {error:#}"
        )),
        // There is nothing to block, and at the end of a turn a refusal would keep the agent going.
        _ => HookReply::Silence,
    });
    print(harness.render_reply(&hook, reply))
}

fn print(reply: Option<String>) -> anyhow::Result<()> {
    Ok(reply.map_or(Ok(()), |text| writeln!(io::stdout(), "{text}"))?)
}

fn ask_supervisor(harness: Harness, event: &HookEvent) -> anyhow::Result<HookReply> {
    let mut supervisor =
        Channel::connect_inside().context("cannot reach the session's supervisor")?;
    let request = InsideRequest::Hook { harness: harness.to_string(), event: event.clone() };
    // Its text has the cause in it already.
    supervisor.call(&request).map_err(|error| anyhow::anyhow!("{error}"))
}

fn judge_alone(call: &ToolCall) -> anyhow::Result<HookReply> {
    if call.actions.is_empty() {
        return Ok(HookReply::Silence);
    }
    let (dirs, own_cwd) = (Dirs::from_env()?, std::env::current_dir()?);
    let cwd = own_cwd.join(call.cwd.as_deref().unwrap_or(&own_cwd));
    let project = find_project(&cwd, &own_cwd);
    let judge = Judge::load(&dirs, &project, &SessionLayer::default())?;
    let scratch = Host::current(&dirs.home, &project, &cwd).agents_scratch();
    let context =
        Context { subagent: call.subagent.as_deref(), scratch: &scratch, ..Context::new(&cwd) };
    let decisions = call.actions.iter().map(|action| judge.decide(action, context));
    Ok(match decisions.max_by_key(|decision| decision.effect) {
        Some(decision) if decision.effect == Effect::Deny => {
            HookReply::Deny(Refusal { rule: decision.cite(), why: decision.reason }.to_string())
        }
        Some(decision) if decision.effect == Effect::Ask => {
            HookReply::Ask(format!("toprope: {}. Rule: {}.", decision.reason, decision.cite()))
        }
        _ => HookReply::Silence,
    })
}

/// The agent chooses a call's working folder, and must not leave the project's policy behind by choosing another.
fn find_project(cwd: &Path, own_cwd: &Path) -> PathBuf {
    let named = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "TOPROPE_PROJECT_DIR"]
        .into_iter()
        .find_map(std::env::var_os)
        .map(PathBuf::from);
    let roots = named.iter().map(PathBuf::as_path).chain([cwd, own_cwd]).map(project_root);
    let mut projects =
        roots.filter(|root| root.join(".git").exists() || root.join(".toprope").exists());
    projects.next().or(named.as_deref()).unwrap_or(cwd).into()
}

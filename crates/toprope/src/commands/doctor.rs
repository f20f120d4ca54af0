//! `toprope doctor`: whether sessions can run here, and what a bare agent would get.

use std::io::{self, IsTerminal, Write};
use std::process::{ExitCode, Stdio};

use anyhow::{Context as _, ensure};
use toprope_advice::doctor::{self, Checkup, Status, kernel};
use toprope_core::Dirs;
use toprope_harness::Host;
use toprope_policy::{Policy, SessionLayer};
use toprope_terminal::patiently;
use toprope_verify::Standing;

use crate::output::{self, Listing};
use crate::place::current_host;

#[derive(clap::Args)]
pub struct Args {
    /// Install the AppArmor profile where the system needs one, and give the settings for Docker
    #[arg(long)]
    fix: bool,
    /// Do not ask GitHub about your token and the repository
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Finding the checkout keeps its programs from being run.
    crate::sessions::current_project();
    if args.fix {
        fix()?;
    }
    let (dirs, host) = (Dirs::from_env()?, current_host()?);
    // A profile binds a program when it starts, so only a new process can tell whether the fix worked.
    if args.fix && kernel::apparmor_restricts() {
        output::tell("run `toprope doctor` to see that it took effect");
        return Ok(ExitCode::SUCCESS);
    }
    let mut checkups = vec![sandbox()];
    checkups.extend(doctor::programs(&host));
    match Policy::load(&dirs, &host.project, &SessionLayer::default()) {
        Ok(policy) => {
            checkups.push(of_policy(&policy));
            checkups
                .extend(patiently("examining", || doctor::examine(&policy, &host, !args.offline)));
            checkups.push(blocks(&dirs, &policy, &host)?);
        }
        Err(error) => checkups.push(Checkup::from_error("policy", &error)),
    }
    if args.listing.json {
        args.listing.print([], &checkups, |_| [])?;
    } else {
        checkups.iter().try_for_each(output::show)?;
    }
    Ok(ExitCode::from(u8::from(checkups.iter().any(|checkup| checkup.status == Status::Failed))))
}

fn sandbox() -> Checkup {
    match toprope_sandbox::probe() {
        Ok(()) => Checkup::ok(
            "sandbox",
            format!(
                "user namespaces work, and Landlock has version {}",
                toprope_sandbox::landlock_version()
            ),
        ),
        Err(error @ toprope_sandbox::Error::Kernel { .. }) => {
            Checkup::from_error("sandbox", &error)
        }
        Err(error) => {
            Checkup { fix: kernel::fix_for_namespaces(), ..Checkup::from_error("sandbox", &error) }
        }
    }
}

fn of_policy(policy: &Policy) -> Checkup {
    let files = policy.snapshot().sources.iter().map(|source| format!(", {}", source.name));
    match policy.notices().first() {
        Some(notice) => Checkup::new(
            "policy",
            Status::Warning,
            notice,
            "read the file, then run `toprope trust`",
        ),
        None => Checkup::ok(
            "policy",
            format!("profile {}{}", policy.profile(), files.collect::<String>()),
        ),
    }
}

fn blocks(dirs: &Dirs, policy: &Policy, host: &Host) -> io::Result<Checkup> {
    let standing = toprope_verify::standing(dirs, policy, host, &[])?;
    let fix = "run `toprope verify`, which tries each block and looks at the effect";
    Ok(match standing {
        Standing::Verified => Checkup::ok("blocks", standing.to_string()),
        Standing::Failed(_) => Checkup::new("blocks", Status::Warning, standing.to_string(), fix),
        Standing::Never | Standing::Stale(_) => {
            Checkup::new("blocks", Status::Unverified, standing.to_string(), fix)
        }
    })
}

fn fix() -> anyhow::Result<()> {
    output::tell(format_args!(
        "to run sessions in Docker, start the container with {}",
        kernel::DOCKER_SETTINGS
    ));
    if !kernel::apparmor_restricts() {
        output::tell("AppArmor does not restrict user namespaces here, so no profile is needed");
        return Ok(());
    }
    let program = std::env::current_exe()?;
    let (file, profile) = kernel::apparmor_profile(&program).with_context(|| {
        format!(
            "an AppArmor profile cannot name {}\nhelp: move toprope to /usr/local/bin",
            program.display()
        )
    })?;
    output::tell(format_args!("installing {}, which needs root", file.display()));
    let is_root = rustix::process::geteuid().is_root();
    let sudo: &[_] =
        if io::stdin().is_terminal() { &["sudo"] } else { &["sudo", "--non-interactive"] };
    let script = r#"install -m644 /dev/stdin "$1" && PATH=$PATH:/usr/sbin:/sbin apparmor_parser --replace "$1""#;
    let words = [if is_root { &[] } else { sudo }, &["sh", "-c", script, "sh"]].concat();
    let help = "cannot install the AppArmor profile\nhelp: run `toprope doctor --fix` as root";
    let mut installer = toprope_core::programs::command(words[0])
        .args(&words[1..])
        .arg(&file)
        .stdin(Stdio::piped())
        .spawn()
        .context(help)?;
    let written =
        installer.stdin.take().is_some_and(|mut stdin| stdin.write_all(profile.as_bytes()).is_ok());
    ensure!(installer.wait()?.success() && written, help);
    output::tell(format_args!(
        "whatever program is at {} may now create user namespaces",
        program.display()
    ));
    Ok(())
}

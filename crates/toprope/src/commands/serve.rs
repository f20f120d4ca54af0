//! `toprope serve`: the team server, and the two things that an admin does before it has a sign-in.

use std::env;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use toprope_server::{Config, EVERYONE, Oidc, Problem, Roles, Store, Version};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The PostgreSQL database, as in `postgres://user@host/toprope` [default: $TOPROPE_DATABASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    database: Option<String>,
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8420")]
    listen: SocketAddr,
    /// The HTTPS address at which people and machines reach the server, through your proxy
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    sign_in: SignIn,
    #[command(subcommand)]
    chore: Option<Chore>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sign-in")]
struct SignIn {
    /// The OpenID Connect provider
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "admin"])]
    oidc_issuer: Option<String>,
    /// Its secret, if it has one, comes from $TOPROPE_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    #[arg(long, value_name = "SCOPES", default_value = "openid email profile")]
    oidc_scopes: String,
    /// The ID token's claim that lists a person's groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// An email address or a group that may read everything; repeatable
    #[arg(long, value_name = "WHO")]
    viewer: Vec<String>,
    /// The same, and may answer other people's questions
    #[arg(long, value_name = "WHO")]
    approver: Vec<String>,
    /// The same, and may change the baseline, its exceptions and the machines
    #[arg(long, value_name = "WHO")]
    admin: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Chore {
    /// Publish a policy file as the next version of the baseline
    Publish {
        file: PathBuf,
        #[arg(long, default_value = EVERYONE)]
        team: String,
        /// Enforce nothing; the version's page shows what it would have stopped
        #[arg(long)]
        report_only: bool,
        /// What changes, and why
        #[arg(short = 'm', long, default_value = "")]
        note: String,
    },
    /// Print a code with which one machine can join, within seven days
    Invite {
        /// The email address of the machine's owner, as their sign-in gives it
        owner: String,
        #[arg(long, default_value = EVERYONE)]
        team: String,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let database = args.database.or(env::var("TOPROPE_DATABASE_URL").ok()).context(
        "the team server needs a database\nhelp: give `--database postgres://user@host/toprope`, or set TOPROPE_DATABASE_URL",
    )?;
    let outcome = match args.chore {
        Some(Chore::Publish { file, team, report_only, note }) => {
            let text = toprope_core::files::read_text(&file)
                .map_err(|cause| toprope_policy::Error::Read { path: file, cause })?;
            let author = format!("{} (command line)", env::var("USER").unwrap_or_default());
            let version = Version { team, text, report_only, note, author, ..Version::default() };
            let publish = async |store: Store| Ok(output::show(store.publish(&version).await?)?);
            toprope_server::with_store(&database, publish)
        }
        Some(Chore::Invite { owner, team }) => {
            let invite = async |store: Store| Ok(output::show(store.invite(&owner, &team).await?)?);
            toprope_server::with_store(&database, invite)
        }
        None => {
            let url = args.url.as_deref().map(toprope_team::checked_url).transpose()?;
            anyhow::ensure!(
                url.is_some() || args.listen.ip().is_loopback(),
                "the server speaks plain HTTP\nhelp: put a TLS proxy before it, and give that address with `--url`"
            );
            let listener = TcpListener::bind(args.listen).map_err(|cause| {
                anyhow!(
                    "cannot listen on {}: {cause}\nhelp: choose another address with `--listen`",
                    args.listen
                )
            })?;
            toprope_server::with_store(&database, async |store| {
                let config = Config { url, oidc: args.sign_in.provider()? };
                output::show(toprope_server::origin_of(listener.local_addr()?))?;
                toprope_server::serve(store, listener, config).await
            })
        }
    };
    outcome.map(|()| ExitCode::SUCCESS).map_err(|problem| anyhow!(problem.message))
}

impl SignIn {
    fn provider(self) -> Result<Option<Oidc>, Problem> {
        let Some((issuer, id)) = self.oidc_issuer.zip(self.oidc_client_id) else { return Ok(None) };
        let client = (id, env::var("TOPROPE_OIDC_CLIENT_SECRET").ok());
        let roles = Roles { viewers: self.viewer, approvers: self.approver, admins: self.admin };
        Oidc::new(&issuer, client, self.oidc_scopes, self.oidc_groups_claim, roles).map(Some)
    }
}

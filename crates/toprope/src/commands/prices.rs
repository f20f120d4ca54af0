//! `toprope prices`: what budgets count for each model.

use std::io::Read;
use std::process::ExitCode;

use anyhow::Context;
use toprope_core::Dirs;
use toprope_core::files::{MAX_TEXT_BYTES, read_text};
use toprope_core::text::count;
use toprope_proxy::prices::{DATA_SET_URL, Prices, Rate};
use toprope_terminal::patiently;

use crate::output::{self, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// Show only the price that this model is charged at
    model: Option<String>,
    /// Take today's prices from the genai-prices data set
    #[arg(long, conflicts_with = "model")]
    refresh: bool,
    /// A copy of that data set to refresh from
    #[arg(long, value_name = "URL|FILE", requires = "refresh")]
    from: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dirs = Dirs::from_env()?;
    if args.refresh {
        let source = args.from.as_deref().unwrap_or(DATA_SET_URL);
        let text = patiently("fetching the prices", || fetch(source)).map_err(|error| {
            anyhow::anyhow!(
                "cannot read {source}: {}\nhelp: try again, or name a copy with `--from`",
                error.root_cause()
            )
        })?;
        output::tell(format_args!("saved {}", count(Prices::refresh(&dirs, &text)?, "price")));
        return Ok(ExitCode::SUCCESS);
    }
    let prices = Prices::load(&dirs)?;
    let entries = match &args.model {
        None => prices.entries().collect(),
        Some(model) => vec![prices.find(model).with_context(|| {
            let own = dirs.config.join("prices.toml");
            format!(
                "`{model}` has no price\nhelp: run `toprope prices --refresh`, or add it to {}",
                own.display()
            )
        })?],
    };
    let headings = ["MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "SOURCE"];
    args.listing.print(headings, &entries, |entry| {
        let price = entry.price;
        let shown = |rate: Option<Rate>| format!("${}", rate.unwrap_or(price.input).0);
        [
            entry.model.into(),
            shown(Some(price.input)),
            shown(Some(price.output)),
            shown(price.cache_read),
            shown(price.cache_write),
            entry.source.into(),
        ]
    })?;
    Ok(ExitCode::SUCCESS)
}

fn fetch(source: &str) -> anyhow::Result<String> {
    if !source.contains("://") {
        return Ok(read_text(source.as_ref())?);
    }
    toprope_proxy::install_tls_provider();
    let reply = reqwest::blocking::get(source)?.error_for_status()?;
    Ok(std::io::read_to_string(reply.take(MAX_TEXT_BYTES))?)
}

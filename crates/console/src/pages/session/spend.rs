//! A session's spend over time, against its budget.

use jiff::Timestamp;
use maud::{Markup, html};
use toprope_ledger::{Cost, Usage};
use toprope_web::parts::{self, usd};

const MAX_POINTS: usize = 300;

pub fn view(
    cost: Cost,
    usage: &[(Timestamp, Usage)],
    started: Timestamp,
    limit_usd: Option<f64>,
) -> Markup {
    html! {
        header {
            h2 { "Spend" }
            span { strong { (cost.to_string()) } span.muted { @if let Some(limit) = limit_usd { " of " (usd(limit)) } @else { " with no budget" } } }
        }
        @match usage.last() {
            Some((last, _)) => figure.chart {
                (chart(usage, last.duration_since(started).as_secs_f64(), started, limit_usd))
                figcaption { (parts::time(started)) span { (toprope_core::text::count(usage.len(), "request")) " · " (cost.tokens) " tokens" } (parts::time(*last)) }
            },
            None => (parts::empty("No model requests yet", "Each is metered as it passes the proxy.")),
        }
    }
}

/// On a square of 100 that the page stretches.
fn chart(
    usage: &[(Timestamp, Usage)],
    seconds: f64,
    started: Timestamp,
    limit_usd: Option<f64>,
) -> Markup {
    let total: f64 = usage.iter().map(|(_, usage)| usage.counted_usd()).sum();
    let top = total.max(limit_usd.unwrap_or(0.0)).max(1e-6) * 1.15;
    let height = |amount: f64| 100.0 * (1.0 - amount / top);
    let (mut line, mut spent) = ("M0 100".to_owned(), 0.0);
    for requests in usage.chunks(usage.len().div_ceil(MAX_POINTS)) {
        spent += requests.iter().map(|(_, usage)| usage.counted_usd()).sum::<f64>();
        let elapsed =
            requests.last().map_or(0.0, |(time, _)| time.duration_since(started).as_secs_f64());
        line += &format!("L{:.2} {:.2}", 100.0 * elapsed / seconds.max(1e-3), height(spent));
    }
    html! {
        div.plot {
            svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={ "Spend rises to " (usd(total)) } {
                path.area d={ (line) "V100z" } {}
                path.line d=(line) {}
            }
            @if let Some(limit) = limit_usd { small.limit style=(format!("bottom:{:.1}%", 100.0 - height(limit))) { "budget " (usd(limit)) } }
        }
    }
}

//! Everything that the command line prints goes through here, so that other people's text stays text.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use toprope_core::text::{printable, printable_lines};
use unicode_width::UnicodeWidthStr;

/// toprope's own words, on stderr.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "toprope: {}", printable_lines(&message.to_string()));
}

/// A command's result, on stdout.
pub fn show(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable_lines(&text.to_string()))
}

/// The flag that every list takes.
#[derive(clap::Args, Clone, Copy)]
pub struct Listing {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "every list is of sessions"))]
impl Listing {
    /// Prints `rows` as JSON lines, or as a table of their `cells`.
    pub fn print<T: Serialize, const N: usize>(
        self,
        headings: [&str; N],
        rows: &[T],
        cells: impl Fn(&T) -> [String; N],
    ) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            for row in rows {
                serde_json::to_writer(&mut out, row)?;
                writeln!(out)?;
            }
        } else if !rows.is_empty() {
            let body = rows.iter().map(|row| cells(row).map(|cell| printable(&cell)));
            write_table(
                &mut out,
                &[headings.map(String::from)].into_iter().chain(body).collect::<Vec<_>>(),
            )?;
        }
        out.flush()
    }
}

fn write_table<const N: usize>(out: &mut impl Write, rows: &[[String; N]]) -> io::Result<()> {
    /// One long cell must not push every other row's columns off the screen. A hash still fits.
    const WIDEST_COLUMN: usize = 64;
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(WIDEST_COLUMN)
    });
    for row in rows {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width())));
        writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// Whether the reader of stdout has gone, as `| head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

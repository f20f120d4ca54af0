//! The end of a program's output.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

const KEPT: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    /// Of what a file holds from `start` on.
    pub fn of_file(mut file: &File, start: u64) -> io::Result<Self> {
        let (mut bytes, kept) = (Vec::new(), KEPT as u64);
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(kept).max(start)))?;
        file.take(kept).read_to_end(&mut bytes)?;
        Ok(Self(bytes))
    }

    pub fn add(&mut self, bytes: &[u8]) {
        if self.0.len() > 2 * KEPT {
            self.0.drain(..self.0.len() - KEPT);
        }
        self.0.extend_from_slice(end_of(bytes));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(end_of(&self.0)).into_owned()
    }
}

fn end_of(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(KEPT)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_exactly_the_end_however_the_output_comes() {
        let output: String = (0..30_000).map(|number| format!("{number} ")).collect();
        for size in [7, KEPT, 3 * KEPT] {
            let mut tail = Tail::default();
            output.as_bytes().chunks(size).for_each(|chunk| tail.add(chunk));
            assert_eq!(tail.text(), output[output.len() - KEPT..]);
        }
    }
}

//! A model of the agent's screen, brought up to date only when it is needed.

use crate::pty::Size;

const LONGEST_BACKLOG: usize = 512 << 10;
/// Enough output to fill a screen.
const TAIL: usize = 64 << 10;

pub struct Mirror {
    size: Size,
    parser: Option<vt100::Parser>,
    backlog: Vec<u8>,
}

impl Mirror {
    pub fn new(size: Size) -> Self {
        Self { size, parser: None, backlog: Vec::new() }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// The alternate screen is redrawn from this model, so it must be `exact` there. The main
    /// screen is kept by the terminal, and only its last lines are wanted, behind the overlay.
    pub fn add(&mut self, output: &[u8], exact: bool) {
        self.backlog.extend_from_slice(output);
        if self.backlog.len() <= LONGEST_BACKLOG {
            return;
        }
        if exact {
            self.screen();
        } else {
            self.backlog.drain(..self.backlog.len() - TAIL);
            self.parser = None;
        }
    }

    pub fn resize(&mut self, size: Size) {
        let (rows, columns) = size.cells();
        self.screen().set_size(rows, columns);
        self.size = size;
    }

    pub fn screen(&mut self) -> &mut vt100::Screen {
        let (rows, columns) = self.size.cells();
        let parser = self.parser.get_or_insert_with(|| vt100::Parser::new(rows, columns, 0));
        parser.process(&self.backlog);
        self.backlog.clear();
        parser.screen_mut()
    }
}

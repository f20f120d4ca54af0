//! The terminals of the sessions that this console started.
//!
//! The screen is modelled here and sent as HTML, so no escape sequence reaches the browser.

mod screen;

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{self, State, WebSocketUpgrade};
use axum::response::Response;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::watch;
use toprope_terminal::pty::{self, Size};
use toprope_web::Problem;

use self::screen::Model;
use crate::{App, Shared};

const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Messages that wait for a program that does not read.
const MAX_UNREAD: usize = 1024;

/// By session id.
#[derive(Default)]
pub struct Terminals(pub Mutex<HashMap<String, Arc<Terminal>>>);

pub struct Terminal {
    master: File,
    input: mpsc::SyncSender<Vec<u8>>,
    model: Mutex<Model>,
    drawn: watch::Sender<()>,
    has_ended: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FromPage {
    Keys(String),
    Size(u16, u16),
    /// Lines back into what has scrolled away.
    Scroll(isize),
}

impl Terminal {
    /// Runs `toprope ARGS`. When the console ends, the terminal hangs up, and the session ends with its work kept.
    pub fn start(app: &App, project: &Path, args: &[String]) -> Result<Arc<Self>, Problem> {
        let ((master, slave), size) = (pty::open()?, Size::new(28, 100));
        size.apply(&master)?;
        let mut command = app.command(project);
        command
            .args(["ui", "--lead-terminal"])
            .args(args)
            .env("TERM", "xterm-256color")
            .env("COLORTERM", "truecolor");
        command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
        let mut child =
            command.spawn().map_err(|cause| crate::command::cannot_start(project, &cause))?;
        let (mut writer, (input, typed)) =
            (File::from(master.try_clone()?), mpsc::sync_channel::<Vec<u8>>(MAX_UNREAD));
        thread::spawn(move || typed.iter().try_for_each(|keys| writer.write_all(&keys)));
        let terminal = Arc::new(Self {
            master: master.into(),
            input,
            model: Mutex::new(Model::new(size)),
            drawn: Default::default(),
            has_ended: AtomicBool::new(false),
        });
        let reader = terminal.clone();
        thread::spawn(move || {
            reader.read_to_end();
            let _ = child.wait();
            reader.has_ended.store(true, SeqCst);
            reader.drawn.send_replace(());
        });
        Ok(terminal)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    pub fn text(&self) -> String {
        self.model.lock().text()
    }

    fn read_to_end(&self) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = (&self.master).read(&mut buffer) {
            let replies = self.model.lock().feed(&buffer[..length]);
            if !replies.is_empty() {
                let _ = self.input.try_send(replies);
            }
            self.drawn.send_replace(());
        }
    }

    fn obey(&self, message: FromPage) {
        let mut model = self.model.lock();
        match message {
            FromPage::Keys(keys) => {
                model.scroll(isize::MIN);
                let _ = self.input.try_send(keys.into());
            }
            FromPage::Size(rows, columns) => {
                let size = Size::new(rows.min(100), columns.clamp(40, 300));
                model.resize(size);
                let _ = size.apply(&self.master);
            }
            FromPage::Scroll(lines) => model.scroll(lines),
        }
        self.drawn.send_replace(());
    }

    async fn relay(self: Arc<Self>, mut socket: WebSocket) {
        let mut drawn = self.drawn.subscribe();
        drawn.mark_changed();
        let mut frames = tokio::time::interval(FRAME_INTERVAL);
        frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut is_stale = false;
        loop {
            tokio::select! {
                _ = drawn.changed(), if !is_stale => is_stale = true,
                _ = frames.tick(), if is_stale => {
                    is_stale = false;
                    let frame = self.model.lock().frame(!self.has_ended());
                    if socket.send(Message::text(frame.to_string())).await.is_err() {
                        return;
                    }
                }
                message = socket.recv() => match message {
                    Some(Ok(Message::Text(text))) => serde_json::from_str(&text).into_iter().for_each(|it| self.obey(it)),
                    Some(Ok(_)) => {}
                    _ => return,
                },
            }
        }
    }
}

pub async fn attach(
    State(app): Shared,
    extract::Path(id): extract::Path<String>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Problem> {
    let terminal =
        app.terminals.0.lock().get(&id).cloned().ok_or_else(|| Problem::missing("terminal"))?;
    Ok(upgrade.max_message_size(MAX_MESSAGE_BYTES).on_upgrade(|socket| terminal.relay(socket)))
}

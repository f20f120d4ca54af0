//! The web console: one person's sessions, on loopback and behind a token.
//!
//! It reads the ledger, answers through the control protocol, and does all else by starting toprope's own commands.

mod changes;
mod command;
mod inbox;
mod pages;
mod terminal;

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::middleware::map_request_with_state;
use axum::routing::get;
use toprope_core::{Dirs, SessionRecord};
use toprope_ledger::Ledger;
use toprope_web::{Guard, Problem};

const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_REQUESTS: usize = 64;
/// A landing waits for the project's tests.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Setting {
    pub dirs: Dirs,
    /// The toprope binary.
    pub program: PathBuf,
    /// The checkout that the console was started in.
    pub project: Option<PathBuf>,
}

pub struct Console {
    app: Arc<App>,
    listener: TcpListener,
    port: u16,
    _claim: File,
}

struct App {
    setting: Setting,
    ledger: Ledger,
    token: String,
    inbox: inbox::Inbox,
    changes: changes::Changes,
    terminals: terminal::Terminals,
    files: pages::FileLists,
}

type Shared = State<Arc<App>>;

impl Console {
    pub fn bind(setting: Setting, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        let app = App {
            ledger: Ledger::open(&setting.dirs).map_err(io::Error::other)?,
            token: toprope_core::random_hex::<16>(),
            inbox: Default::default(),
            changes: Default::default(),
            terminals: Default::default(),
            files: Default::default(),
            setting,
        };
        Ok(Self {
            _claim: app.setting.dirs.claim_console_port(port)?,
            app: Arc::new(app),
            listener,
            port,
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.app.token)
    }

    /// Serves until the process ends.
    pub fn serve(self) -> io::Result<()> {
        let Self { app, listener, port, _claim } = self;
        let guard = Guard {
            origins: vec![format!("http://127.0.0.1:{port}"), format!("http://localhost:{port}")],
            max_body_bytes: MAX_BODY_BYTES,
            max_requests: MAX_REQUESTS,
            timeout: REQUEST_TIMEOUT,
        };
        let routes = pages::routes()
            .route("/changes", get(changes::follow))
            .route("/sessions/{id}/terminal", get(terminal::attach))
            .merge(toprope_web::assets())
            .with_state(app.clone());
        let admitted = Router::new()
            .fallback_service(routes)
            .layer(map_request_with_state(app.clone(), take_token));
        std::thread::spawn(move || changes::watch(&app));
        listener.set_nonblocking(true)?;
        tokio::runtime::Runtime::new()?.block_on(async {
            let listener = axum::serve::ListenerExt::tap_io(
                tokio::net::TcpListener::from_std(listener)?,
                |stream| {
                    let _ = stream.set_nodelay(true);
                },
            );
            axum::serve(listener, guard.around(admitted)).await
        })
    }
}

/// The token is the first folder of every link. A cookie would also go to each dev server on this
/// address, which an agent may have written, because cookies ignore ports.
async fn take_token(State(app): Shared, mut request: Request) -> Result<Request, Problem> {
    // Hashes compare in constant time.
    let is_right =
        |given: &str| blake3::hash(given.as_bytes()) == blake3::hash(app.token.as_bytes());
    let uri = request.uri();
    if uri
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|pair| pair.strip_prefix("token="))
        .any(is_right)
    {
        return Ok(request);
    }
    let whole = uri.path_and_query().map_or("", |it| it.as_str());
    let rest = whole
        .strip_prefix('/')
        .and_then(|path| path.split_once('/'))
        .filter(|(first, _)| is_right(first));
    let wrong = || {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong\nhelp: open the address that `toprope ui` printed",
        )
    };
    *request.uri_mut() = Uri::try_from(format!("/{}", rest.ok_or_else(wrong)?.1))?;
    Ok(request)
}

impl App {
    fn session(&self, id: &str) -> Result<SessionRecord, Problem> {
        self.ledger.session(id)?.ok_or_else(|| Problem::missing("session"))
    }
}

/// Runs work that waits on files, sockets or programs.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await?
}

//! A subscription login, against a server that takes each refresh token once.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use secrecy::ExposeSecret;
use serde_json::json;
use toprope_core::egress::{Login, ModelCredential, Placeholders, TokenStore, Tokens};
use toprope_testkit::{HttpServer, Internet, StatusCode};

use crate::models::model_at;
use crate::stage::Stage;

const AS_JSON: &str = r#"--json '{"refresh_token": "refresh-stand-in"}' https://login.test/token"#;
const AS_FORM: &str = "-d refresh_token=refresh-stand-in https://login.test/token";

#[derive(Debug, Clone)]
struct Store {
    tokens: Arc<Mutex<Tokens>>,
    writable: bool,
}

impl TokenStore for Store {
    fn lock(&self) -> io::Result<Box<dyn Send>> {
        Ok(Box::new(()))
    }

    fn read(&self) -> io::Result<Tokens> {
        Ok(self.tokens.lock().clone())
    }

    fn write(&self, tokens: &Tokens) -> io::Result<()> {
        if !self.writable {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        *self.tokens.lock() = tokens.clone();
        Ok(())
    }
}

fn logged_in(internet: &Internet, writable: bool) -> (Stage, Store, HttpServer) {
    let generation = Mutex::new(0);
    let server = HttpServer::start(move |request| {
        let mut now = generation.lock();
        if request.path != "/token" {
            let is_current =
                request.header("authorization") == Some(&format!("Bearer real-access-{now}"));
            return (
                if is_current { StatusCode::OK } else { StatusCode::UNAUTHORIZED },
                "{}".into(),
            );
        }
        if !String::from_utf8_lossy(&request.body).contains(&format!("real-refresh-{now}")) {
            return (StatusCode::BAD_REQUEST, "that token is spent".into());
        }
        *now += 1;
        let (access, refresh) = (format!("real-access-{now}"), format!("real-refresh-{now}"));
        (StatusCode::OK, json!({"access_token": access, "refresh_token": refresh, "id_token": "real-id", "expires_in": 60}).to_string())
    });
    internet.host("login.test", server.port());
    let (access, refresh) = ("real-access-0".into(), Some("real-refresh-0".into()));
    let tokens = Arc::new(Mutex::new(Tokens { access, refresh, id: None, expires: None }));
    let store = Store { tokens, writable };
    let login = Login {
        placeholders: Placeholders {
            access: "access-stand-in".into(),
            refresh: "refresh-stand-in".into(),
            id: None,
        },
        refresh_url: "https://login.test/token".parse().unwrap(),
        store: Box::new(store.clone()),
    };
    (model_at(internet, server.port(), ModelCredential::Login(login.into())), store, server)
}

#[test]
fn refreshes_at_once_leave_the_host_logged_in_and_the_agent_with_placeholders() {
    let internet = Internet::start();
    let (stage, store, _server) = logged_in(&internet, true);
    for refresh in [AS_JSON, AS_FORM, AS_JSON].map(|arguments| stage.start_curl(arguments)) {
        refresh.finish().succeeds().stdout_has("access-stand-in").lacks("real-");
    }
    assert_eq!(store.read().unwrap().refresh.unwrap().expose_secret(), "real-refresh-3");
    stage.curl("--oauth2-bearer access-stand-in -d {} https://model.test/v1/messages").succeeds();
    assert!(stage.supervisor.calls.lock()[0].subscription);
}

#[test]
fn no_refresh_token_is_spent_if_the_new_one_could_not_be_saved() {
    let internet = Internet::start();
    let (stage, _, server) = logged_in(&internet, false);
    stage.curl(AS_JSON).fails().stdout_has("could not get your login");
    assert!(server.requests().is_empty());
}

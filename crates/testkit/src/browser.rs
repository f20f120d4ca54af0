//! Headless Chromium, through chromedriver.

use std::path::Path;

use base64::Engine;
use reqwest::Method;

use crate::{Rig, Run, Running, Value, Visitor, assert_loopback_only, json, wait::poll, wait_for};

/// Elements are found by a CSS selector and some text in them, and waited for.
pub struct Browser {
    session: String,
    http: Visitor,
    _driver: Running,
    _home: Rig,
}

impl Browser {
    pub fn start() -> Self {
        assert_loopback_only();
        let home = Rig::without_repository("/bin/false");
        // It picks a port that is free for IPv6, and gives up if that is taken for IPv4.
        let (driver, port) = wait_for("chromedriver", || {
            let mut driver = home.command("chromedriver").arg("--port=0").start();
            let port = driver.wait_for("its port", |it| match it.stdout() {
                said if said.contains("port not available") => Some(None),
                said => said
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .parse::<u16>()
                    .ok()
                    .map(Some),
            });
            port.map(|port| (driver, port))
        });
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { session, http: Visitor::default(), _driver: driver, _home: home };
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
        ];
        let wanted = json!({
            "goog:chromeOptions": {"args": arguments},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "unhandledPromptBehavior": "accept",
        });
        let started = browser.must("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser.look(1360, 900, "light");
        browser
    }

    /// The window's size, and `light` or `dark`.
    pub fn look(&self, width: u32, height: u32, scheme: &str) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [("setDeviceMetricsOverride", size), ("setEmulatedMedia", media)] {
            self.must(
                "/goog/cdp/execute",
                json!({"cmd": format!("Emulation.{command}"), "params": params}),
            );
        }
    }

    pub fn open(&self, url: &str) {
        self.must("/url", json!({"url": url}));
    }

    /// Runs the body of a function in the page, and gives what it returns.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.must("/execute/sync", json!({"script": body, "args": []}))
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        self.retry(selector, text, |_| Ok(Value::Null));
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.retry(selector, text, |element| {
            self.call(&format!("/element/{element}/click"), json!({}))
        });
    }

    /// Presses Enter on an element, as someone without a mouse does.
    #[track_caller]
    pub fn press(&self, selector: &str, text: &str) {
        self.retry(selector, text, |element| self.keys(element, "\u{e007}"));
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, keys: &str) {
        self.retry(selector, "", |element| self.keys(element, keys));
    }

    /// Checks that nothing sticks out sideways and that no script failed. Saves a picture if
    /// `TOPROPE_SCREENSHOTS` names a folder.
    #[track_caller]
    pub fn inspect(&self, name: &str) {
        if let Some(folder) = std::env::var_os("TOPROPE_SCREENSHOTS") {
            let picture = self.send(Method::GET, "/screenshot", None).unwrap();
            let bytes = base64::engine::general_purpose::STANDARD.decode(picture.as_str().unwrap());
            std::fs::write(Path::new(&folder).join(format!("{name}.png")), bytes.unwrap()).unwrap();
        }
        let fits = self.script("return document.documentElement.scrollWidth <= innerWidth");
        assert_eq!(fits, true, "`{name}` is wider than the window");
        let log = self.must("/se/log", json!({"type": "browser"}));
        let errors: Vec<_> =
            log.as_array().unwrap().iter().filter(|line| line["source"] != "network").collect();
        assert!(errors.is_empty(), "on `{name}`: {errors:?}");
    }

    fn keys(&self, element: &str, keys: &str) -> Result<Value, Value> {
        self.call(&format!("/element/{element}/value"), json!({"text": keys}))
    }

    /// A live page may replace an element between finding and using it.
    #[track_caller]
    fn retry(&self, selector: &str, text: &str, act: impl Fn(&str) -> Result<Value, Value>) {
        let script = "return Array.from(document.querySelectorAll(arguments[0]))
            .find((it) => it.checkVisibility() && it.textContent.includes(arguments[1]))";
        let failure = json!({"script": "return document.querySelector('#toast.bad')?.textContent", "args": []});
        let done = poll(|| {
            if let Ok(Value::String(said)) = self.call("/execute/sync", failure.clone()) {
                panic!("waiting for `{selector}` with `{text}`, the page said: {said}");
            }
            let found = self
                .call("/execute/sync", json!({"script": script, "args": [selector, text]}))
                .ok()?;
            act(found.as_object()?.values().next()?.as_str()?).ok()
        });
        if done.is_none() {
            let page = self.script("return document.body.innerText");
            panic!("waited in vain for `{selector}` with `{text}` in:\n{}", page.as_str().unwrap());
        }
    }

    #[track_caller]
    fn must(&self, path: &str, body: Value) -> Value {
        self.call(path, body).unwrap()
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        self.send(Method::POST, path, Some(body))
    }

    fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, Value> {
        let request = self.http.client.request(method, format!("{}{path}", self.session));
        let (status, text) =
            self.http.send(body.iter().fold(request, |request, body| request.json(body)));
        let value = serde_json::from_str::<Value>(&text).unwrap()["value"].take();
        if status == 200 { Ok(value) } else { Err(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.http.client.delete(&self.session).send();
    }
}

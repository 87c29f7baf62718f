//! Headless Chromium, driven through ChromeDriver.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::parts::installed;
use crate::ports::free_port;
use crate::process::Process;
use crate::web::exchange;

/// A window. It is closed when dropped.
pub struct Browser {
    driver: Process,
    session: Session,
    _profile: TempDir,
}

struct Session {
    address: String,
    path: String,
}

impl Session {
    fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let (Self { address, path: session }, body) = (self, body.to_string());
        let head = format!("{method} {session}{path} HTTP/1.1\r\nHost: {address}");
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let answer = exchange(address, &request).map_err(|why| why.to_string())?;
        let value = answer.json::<Value>()["value"].take();
        if answer.code == 200 { Ok(value) } else { Err(value["message"].to_string()) }
    }

    #[track_caller]
    fn run(&self, expression: &str) -> Value {
        let helpers = "const all = (css) => [...document.querySelectorAll(css)];
            const texts = (css) => all(css).map((it) => it.textContent);";
        let script = json!({"script": format!("{helpers} return {expression};"), "args": []});
        self.send("POST", "/execute/sync", &script).unwrap()
    }
}

impl Browser {
    /// Opens `url`, or skips the test if Chromium is not installed.
    pub fn open(url: &str) -> Option<Self> {
        let (chromium, port) = (installed("chromium")?, free_port());
        let (mut command, profile) =
            (Command::new(installed("chromedriver")?), TempDir::new().unwrap());
        let mut driver = Process::start(command.arg(format!("--port={port}")));
        driver.wait_for_stdout("started successfully");
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --window-size=1440,1100";
        let mut flags: Vec<_> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // Chromium will not run its sandbox as root.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let wishes = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }}});
        let mut session = Session { address: format!("127.0.0.1:{port}"), path: "/session".into() };
        let id = session.send("POST", "", &wishes).unwrap()["sessionId"].take();
        session.path = format!("/session/{}", id.as_str().unwrap());
        let browser = Self { driver, session, _profile: profile };
        browser.go_to(url);
        Some(browser)
    }

    /// Loads another page.
    pub fn go_to(&self, url: &str) {
        self.session.send("POST", "/url", &json!({"url": url})).unwrap();
    }

    /// The value of a JavaScript expression, which may use `all(css)` and `texts(css)`.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.session.run(expression)
    }

    /// Waits until such an expression is true.
    #[track_caller]
    pub fn wait_for(&mut self, expression: &str) {
        let test = format!("Boolean({expression})");
        self.driver.wait_until(expression, |_| self.session.run(&test) == true);
    }

    /// Clicks, with the mouse, on the element that such an expression gives.
    #[track_caller]
    pub fn click(&mut self, expression: &str) {
        self.act(expression, "click", json!({}));
    }

    /// Types into it.
    #[track_caller]
    pub fn type_into(&mut self, expression: &str, text: &str) {
        self.act(expression, "value", json!({"text": text}));
    }

    /// The errors in the console since this was last asked, other than failed requests.
    pub fn errors(&self) -> String {
        let log = self.session.send("POST", "/se/log", &json!({"type": "browser"})).unwrap();
        let lines = log.as_array().unwrap().iter().filter(|line| line["source"] != "network");
        lines.map(|line| line["message"].to_string()).collect()
    }

    #[track_caller]
    fn act(&mut self, expression: &str, action: &str, body: Value) {
        self.wait_for(expression);
        let element = self.value(expression);
        let id = element.as_object().and_then(|it| it.values().next()?.as_str()).unwrap();
        self.session.send("POST", &format!("/element/{id}/{action}"), &body).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.session.send("DELETE", "", &json!({}));
    }
}

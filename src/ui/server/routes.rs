//! What each path answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use rhea_core::status::{Status, Subject};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::access::Access;
use super::{Plans, metrics};
use crate::FlowHandle;

type Response = hyper::Response<Full<Bytes>>;

/// However many ask, the machine is disturbed for its status no more often than this.
const STATUS_EVERY: Duration = Duration::from_millis(100);
/// How long another machine has to send what its node shows.
const LOOK_WITHIN: Duration = Duration::from_secs(5);

const HTML: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

macro_rules! files {
    ($($kind:expr => $($name:literal),+;)*) => {
        &[$($((concat!("/", $name), $kind, include_str!(concat!("../page/", $name))),)+)*]
    };
}

const PAGE: &str = include_str!("../page/index.html");
/// The same for every flow, and so open to all.
const FILES: &[(&str, &str, &str)] = files! {
    "text/css; charset=utf-8" => "style.css", "graph.css";
    "image/svg+xml" => "icon.svg";
    SCRIPT => "api.js", "canvas.js", "details.js", "dom.js", "format.js", "graph.js", "layers.js",
        "layout.js", "live.js", "main.js", "plan.js", "plot.js", "rates.js", "tables.js", "views.js";
};

pub(super) struct Site {
    flow: FlowHandle,
    plans: Arc<Mutex<Plans>>,
    access: Access,
    latest: Mutex<Option<(Instant, Arc<Status>)>>,
}

impl Site {
    pub fn new(flow: FlowHandle, plans: Plans, access: Access) -> Self {
        Self { flow, plans: Arc::new(plans.into()), access, latest: Mutex::default() }
    }

    pub async fn answer(&self, request: &Parts) -> Response {
        let mut response = self.route(request).await;
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    async fn route(&self, request: &Parts) -> Response {
        let path = request.uri.path();
        if !self.access.is_own_host(&request.headers) {
            return refusal(StatusCode::FORBIDDEN, "open the dashboard as localhost or 127.0.0.1");
        }
        if ![Method::GET, Method::HEAD].contains(&request.method) {
            let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, "the dashboard only reads");
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        if let Some((_, kind, text)) = FILES.iter().find(|(name, ..)| *name == path) {
            return content(kind, *text);
        }
        if !self.access.admits(&request.headers) {
            let mut response = match path {
                // The page asks for the token.
                "/" => content(HTML, PAGE),
                _ => content("text/plain", "send the header `Authorization: Bearer TOKEN`\n"),
            };
            *response.status_mut() = StatusCode::UNAUTHORIZED;
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        let answer = match path {
            "/" => Some(content(HTML, PAGE)),
            "/status" => self.describe(JSON, |status| serde_json::to_string(status).ok()).await,
            "/metrics" => self.describe(metrics::KIND, |it| Some(metrics::render(it))).await,
            "/plan" => self.plan().await,
            "/look" => return self.look(request.uri.query().unwrap_or_default()).await,
            _ => return refusal(StatusCode::NOT_FOUND, "there is /, /status and /metrics"),
        };
        answer.unwrap_or_else(|| refusal(StatusCode::SERVICE_UNAVAILABLE, "it is not known yet"))
    }

    /// The work is done aside, since this runtime carries the flow's links too.
    async fn describe(
        &self,
        kind: &'static str,
        render: fn(&Status) -> Option<String>,
    ) -> Option<Response> {
        let mut latest = self.latest.lock().await;
        let fresh = latest.clone().filter(|(at, _)| at.elapsed() < STATUS_EVERY);
        let flow = self.flow.clone();
        let work = spawn_blocking(move || {
            let (at, status) = fresh.unwrap_or_else(|| (Instant::now(), Arc::new(flow.status())));
            (render(&status), (at, status))
        });
        let (text, status) = work.await.ok()?;
        *latest = Some(status);
        Some(content(kind, text?))
    }

    async fn plan(&self) -> Option<Response> {
        let (flow, plans) = (self.flow.clone(), self.plans.clone().lock_owned().await);
        let described = spawn_blocking(move || plans.describe(&flow.control.plan()?));
        Some(content(JSON, described.await.ok()??.to_string()))
    }

    async fn look(&self, query: &str) -> Response {
        let output = parameter(query, "output").map(|output| output.parse()).transpose();
        let (Some(machine), Some(node), Ok(output)) =
            (parameter(query, "machine"), parameter(query, "node"), output)
        else {
            return refusal(StatusCode::BAD_REQUEST, "ask for ?machine=NAME&node=NAME[&output=0]");
        };
        let looking = self.flow.control.look(&machine, Subject { node, output });
        match tokio::time::timeout(LOOK_WITHIN, looking).await {
            Ok(Some(sight)) if output.is_some() => content(JSON, sight),
            Ok(Some(sight)) => content("application/octet-stream", sight),
            Ok(None) => refusal(StatusCode::NOT_FOUND, "no such node is within reach"),
            Err(_) => refusal(StatusCode::GATEWAY_TIMEOUT, "its machine did not answer"),
        }
    }
}

fn content(kind: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

fn refusal(status: StatusCode, why: &str) -> Response {
    let mut response = content("text/plain; charset=utf-8", format!("{why}\n"));
    *response.status_mut() = status;
    response
}

fn parameter(query: &str, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

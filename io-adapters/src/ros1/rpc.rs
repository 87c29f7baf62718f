//! XML-RPC, as ROS uses it: each answer is a code, a message and a value.

use std::time::Duration;

use bytes::Bytes;
use dxr::{FaultResponse, MethodCall, MethodResponse, TryFromValue, Value};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use rhea_core::{Error, Result};
use tokio::net::TcpStream;
use tokio::time::timeout;

const LIMIT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 8 << 20;
const MAX_NESTING: usize = 32;
const SUCCESS: i32 = 1;

pub(super) fn text(text: &str) -> Value {
    Value::String(text.into())
}

pub(super) fn list(values: impl IntoIterator<Item = Value>) -> Value {
    Value::Array(values.into_iter().collect())
}

pub(super) fn typed<T: TryFromValue>(value: &Value) -> Result<T> {
    T::try_from_value(value)
        .map_err(|error| Error::new(format!("its answer is not that of ROS: {error}")))
}

/// `host:port`.
pub(super) fn address(uri: &str) -> Result<String> {
    let parsed = uri.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some());
    let address = parsed.and_then(|uri| Some(format!("{}:{}", uri.host()?, uri.port_u16()?)));
    address.ok_or_else(|| Error::new(format!("`{uri:.80}` is not of the form http://host:port")))
}

/// The outer error is a failure to ask, and the inner one a refusal.
pub(super) async fn call(uri: &str, method: &str, params: Vec<Value>) -> Result<Result<Value>> {
    let exchange = async {
        let address = address(uri)?;
        let xml = MethodCall { name: method.into(), params }.to_xml().map_err(Error::new)?;
        let request = Request::post("/").header(HOST, &address).header(CONTENT_TYPE, "text/xml");
        let request = request.body(Full::new(Bytes::from(xml))).map_err(Error::new)?;
        let socket = TokioIo::new(TcpStream::connect(&address).await?);
        // XmlRpc++, in roscpp, reads some headers in only one spelling.
        let mut options = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) =
            options.title_case_headers(true).handshake(socket).await.map_err(Error::new)?;
        let answer = async move {
            body(sender.send_request(request).await.map_err(Error::new)?.into_body()).await
        };
        tokio::pin!(answer);
        tokio::select! {
            answer = &mut answer => answer,
            _ = connection => answer.await,
        }
    };
    let xml = timeout(LIMIT, exchange).await.map_err(|_| Error::new("it does not answer"))??;
    let Ok(response) = MethodResponse::from_xml(&xml) else {
        let fault =
            FaultResponse::from_xml(&xml).map_err(|_| Error::new("its answer is not XML-RPC"))?;
        return Ok(Err(Error::new(fault.fault.string())));
    };
    let (code, message, value): (i32, String, Value) = typed(&response.value)?;
    Ok(if code == SUCCESS { Ok(value) } else { Err(Error::new(message)) })
}

async fn body(body: Incoming) -> Result<String> {
    let bytes = Limited::new(body, MAX_BODY).collect().await.map_err(Error::new)?.to_bytes();
    let xml = String::from_utf8_lossy(&bytes).into_owned();
    check_nesting(&xml)?;
    Ok(xml)
}

/// The parser recurses. A comment or an attribute could hide false closing tags from this count,
/// so only the bare tags that XML-RPC needs are taken.
fn check_nesting(xml: &str) -> Result<()> {
    let declared = xml.trim_start().strip_prefix("<?xml").and_then(|rest| rest.split_once("?>"));
    let mut depth = 0usize;
    for piece in declared.map_or(xml, |(_, rest)| rest).split('<').skip(1) {
        let is_bare = |tag: &&str| {
            let name = tag.trim_matches('/').trim_end();
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')
        };
        match piece.split_once('>').map(|(tag, _)| tag).filter(is_bare) {
            None => return Err(Error::new("what it sent is not XML-RPC")),
            Some(tag) if tag.starts_with('/') => depth = depth.saturating_sub(1),
            Some(tag) if tag.ends_with('/') => {}
            Some(_) if depth == MAX_NESTING => {
                return Err(Error::new("its XML is nested too deeply"));
            }
            Some(_) => depth += 1,
        }
    }
    Ok(())
}

/// Answers the calls of one connection.
pub(super) async fn serve(socket: TcpStream, answer: impl Fn(&str, &[Value]) -> Result<Value>) {
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let call = MethodCall::from_xml(&body(request.into_body()).await?).map_err(Error::new)?;
        let (code, message, value) = match answer(&call.name, &call.params) {
            Ok(value) => (SUCCESS, String::new(), value),
            Err(error) => (-1, error.to_string(), Value::Integer(0)),
        };
        let value = list([Value::Integer(code), text(&message), value]);
        let xml = MethodResponse { value }.to_xml().map_err(Error::new)?;
        let response = Response::builder().header(CONTENT_TYPE, "text/xml");
        response.body(Full::new(Bytes::from(xml))).map_err(Error::new)
    });
    let mut options = hyper::server::conn::http1::Builder::new();
    let serving = options
        .keep_alive(false)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(socket), service);
    if let Ok(Err(error)) = timeout(LIMIT, serving).await {
        tracing::debug!("a call from another ROS 1 node failed: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_nesting_is_refused_however_it_is_disguised() {
        let flat = format!(
            "<?xml version='1.0'?>\n<data>{}</data>",
            "<value>a</value><value />".repeat(100)
        );
        assert_eq!(check_nesting(&flat), Ok(()));
        for level in [
            "<a>",
            "<a b='/>'>",
            "<a b='</a>'>",
            "<a><!--</a>-->",
            "<a><![CDATA[</a>]]>",
            "<a><?b </a>?>",
        ] {
            assert!(check_nesting(&level.repeat(100)).is_err(), "{level}");
        }
    }
}

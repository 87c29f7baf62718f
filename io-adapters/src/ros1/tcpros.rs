//! The framing of TCPROS: a header of fields, then messages, each behind its length.

use std::collections::BTreeMap;
use std::io::{Error, Result};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

/// How long the other side may take to connect and greet.
pub(super) const GREETING: Duration = Duration::from_secs(10);
const MAX_HEADER: usize = 1 << 20;

pub(super) struct Header(BTreeMap<String, String>);

impl Header {
    /// Empty where it is absent.
    pub(super) fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }
}

pub(super) async fn read_frame(from: &mut (impl AsyncRead + Unpin), limit: usize) -> Result<Bytes> {
    let length = from.read_u32_le().await? as usize;
    if length > limit {
        return Err(Error::other(format!(
            "it sent {length} bytes at once, and the limit is {limit}"
        )));
    }
    // Memory follows the bytes that come, not the length that is claimed.
    let mut frame = Vec::with_capacity(length.min(4 << 20));
    if from.take(length as u64).read_to_end(&mut frame).await? < length {
        return Err(Error::other("the connection ended inside a message"));
    }
    Ok(frame.into())
}

pub(super) async fn write_frame(to: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> Result<()> {
    to.write_u32_le(frame.len() as u32).await?;
    to.write_all(frame).await
}

pub(super) async fn read_header(from: &mut (impl AsyncRead + Unpin)) -> Result<Header> {
    let (frame, mut fields) = (read_frame(from, MAX_HEADER).await?, BTreeMap::new());
    let mut rest = &frame[..];
    while !rest.is_empty() {
        let limit = rest.len();
        let field = read_frame(&mut rest, limit).await?;
        let field = String::from_utf8_lossy(&field);
        let (key, value) =
            field.split_once('=').ok_or_else(|| Error::other("its header is not TCPROS"))?;
        fields.insert(key.to_owned(), value.to_owned());
    }
    Ok(Header(fields))
}

pub(super) async fn write_header(to: &mut TcpStream, fields: &[(&str, &str)]) -> Result<()> {
    let mut frame = Vec::new();
    for (key, value) in fields {
        write_frame(&mut frame, format!("{key}={value}").as_bytes()).await?;
    }
    write_frame(to, &frame).await
}

/// Connects, and exchanges headers.
pub(super) async fn dial(
    address: &str,
    fields: &[(&str, &str)],
) -> Result<(BufReader<TcpStream>, Header)> {
    let greet = async {
        let mut socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        write_header(&mut socket, fields).await?;
        let mut socket = BufReader::with_capacity(1 << 16, socket);
        let header = read_header(&mut socket).await?;
        match header.get("error") {
            "" => Ok((socket, header)),
            refusal => Err(Error::other(format!("it refuses: {refusal:.300}"))),
        }
    };
    tokio::time::timeout(GREETING, greet).await?
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn false_lengths_in_a_header_are_refused() {
        let header = block_on(read_header(&mut &b"\x09\0\0\0\x05\0\0\0a=b=c"[..])).unwrap();
        assert_eq!(header.get("a"), "b=c");
        for bytes in [
            &b"\xff\xff\xff\xff"[..],
            b"\x04\0\0\0\xff\xff\xff\x7f",
            b"\x09\0\0\0\x05",
            b"\x05\0\0\0\x01\0\0\0a",
        ] {
            assert!(block_on(read_header(&mut &bytes[..])).is_err(), "{bytes:?}");
        }
    }
}

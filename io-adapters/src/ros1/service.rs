//! The client of a service.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use tokio::io::AsyncReadExt;

use super::node::{Master, Node};
use super::{md5, rpc, tcpros};
use crate::msgs::{Layout, MAX_MESSAGE};
use crate::net::Backoff;
use crate::ros::Caller;

pub(super) fn caller(
    cx: &Context<'_>,
    service: &str,
    _: &str,
    types: &[Arc<Layout>; 2],
) -> Result<Caller> {
    let client = Arc::new((Node::of(cx)?.master.clone(), service.to_owned(), md5::sum(types)));
    Ok(Box::new(move |request| {
        let client = client.clone();
        Box::pin(async move {
            let (master, service, md5sum) = &*client;
            let answer = call(master, service, md5sum, &request).await;
            answer.map_err(|cause| Error::new(format!("the service `{service}` failed: {cause}")))
        })
    }))
}

async fn call(master: &Master, service: &str, md5sum: &str, request: &[u8]) -> Result<Bytes> {
    let mut backoff = Backoff::default();
    let uri: String = loop {
        match master.insist("lookupService", &[service]).await {
            Ok(uri) => break rpc::typed(&uri)?,
            Err(_not_yet_offered) => tokio::time::sleep(backoff.after(Duration::ZERO)).await,
        }
    };
    let fields = [("callerid", &*master.caller), ("service", service), ("md5sum", md5sum)];
    let (mut socket, _) = tcpros::dial(&rpc::address(&uri)?, &fields).await?;
    tcpros::write_frame(&mut socket, request).await?;
    let has_succeeded = socket.read_u8().await? != 0;
    let answer = tcpros::read_frame(&mut socket, MAX_MESSAGE).await?;
    if has_succeeded { Ok(answer) } else { Err(Error::new(String::from_utf8_lossy(&answer))) }
}

//! The client of a service.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use rustdds::{GUID, RTPSEntity};
use tokio::sync::Mutex;

use super::Qos;
use super::node::{Listed, Node};
use super::publish::write;
use super::raw::{HEADER, Reader, Writer};
use crate::msgs::Layout;
use crate::ros::Caller;

/// How the ids of Cyclone DDS begin.
const CYCLONE: [u8; 2] = [0x01, 0x10];
/// For a server that we have just found to find our reader too.
const SETTLE: Duration = Duration::from_millis(250);

pub(super) fn caller(
    cx: &Context<'_>,
    service: &str,
    type_name: &str,
    _: &[Arc<Layout>; 2],
) -> Result<Caller> {
    let (node, policies) = (Node::of(cx)?, Qos::Reliable.policies(64));
    let type_name = type_name.replacen("/srv/", "/", 1).replacen('/', "/srv/", 1);
    let (topic, asked) = (format!("rq{service}Request"), format!("{type_name}_Request"));
    let client = Arc::new(Mutex::new(Client {
        requests: node.writer(&topic, &asked, policies.clone())?,
        responses: node.reader(
            &format!("rr{service}Reply"),
            &format!("{type_name}_Response"),
            policies,
        )?,
        node,
        service: service.into(),
        topic,
        asked,
        id: fastrand::u64(..),
        calls: 0,
        server: None,
    }));
    Ok(Box::new(move |request| {
        let client = client.clone();
        Box::pin(async move { client.lock().await.call(request).await })
    }))
}

struct Client {
    node: Arc<Node>,
    service: String,
    /// The topic and the type of requests.
    topic: String,
    asked: String,
    requests: Listed<Writer>,
    responses: Listed<Reader>,
    id: u64,
    calls: u64,
    server: Option<GUID>,
}

impl Client {
    async fn find_server(&mut self) -> Result<GUID> {
        let mut graph = self.node.matched.clone();
        let server = loop {
            if let Some(server) = self.node.peers(&self.topic).into_iter().find(|p| !p.is_writer) {
                break server;
            }
            graph.changed().await.map_err(Error::new)?;
        };
        if server.type_name != self.asked {
            let (service, own) = (&self.service, &self.asked);
            return Err(Error::new(format!(
                "`{service}` takes `{}`, not `{own}`",
                server.type_name
            )));
        }
        if self.server != Some(server.guid) {
            let own = [self.requests.entity.guid(), self.responses.entity.guid()];
            let _ = graph.wait_for(|matched| own.iter().all(|own| matched.contains(own))).await;
            tokio::time::sleep(SETTLE).await;
            self.server = Some(server.guid);
        }
        Ok(server.guid)
    }

    /// ROS on Cyclone DDS pairs a response with its request by 16 bytes in front of both. On
    /// other DDS it uses the identity of the request's sample.
    async fn call(&mut self, request: Bytes) -> Result<Bytes> {
        let is_tagged = self.find_server().await?.to_bytes().starts_with(&CYCLONE);
        self.calls += 1;
        let tag = [self.id.to_le_bytes(), self.calls.to_le_bytes()].concat();
        let tag = if is_tagged { &tag[..] } else { &[] };
        let request = [&request[..HEADER], tag, &request[HEADER..]].concat();
        let identity = write(&self.requests.entity, request.into()).await?;
        let mut responses = std::pin::pin!(self.responses.entity.as_async_stream());
        while let Some(response) = responses.next().await {
            let response = response.map_err(Error::new)?;
            let (header, body) = response.sample.split_at(HEADER);
            if let Some(body) = body.strip_prefix(tag)
                && (is_tagged || response.related_sample_identity() == Some(identity))
            {
                return Ok([header, body].concat().into());
            }
        }
        Err(Error::new("DDS has stopped"))
    }
}

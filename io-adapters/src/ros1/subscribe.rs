//! Connects to each publisher of a topic, and moves its messages to a flow.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use tokio::sync::watch;

use super::node::{Master, Node};
use super::rpc::{self, list, text, typed};
use super::tcpros;
use crate::lock;
use crate::msgs::{Channel, MAX_MESSAGE, Packet, Typing};
use crate::net::{Backoff, Outage};
use crate::ros::{Inbox, Subscription, Task, note_silence};

/// A publisher that leaves tells the master a little later, so a short failure is no news.
const GRACE: Duration = Duration::from_secs(1);

/// The node's registration for a topic, which its sources share.
pub(super) struct Interest {
    node: Arc<Node>,
    pub topic: String,
    pub type_name: String,
    pub publishers: watch::Sender<Vec<String>>,
}

impl Drop for Interest {
    fn drop(&mut self) {
        self.node.unregister("unregisterSubscriber", &self.topic);
    }
}

pub(super) fn start(
    cx: &Context<'_>,
    topic: &str,
    typing: &Typing,
    patience: Option<Duration>,
    inbox: Inbox,
) -> Result<Subscription> {
    let node = Node::of(cx)?;
    let mut interests = lock(&node.interests);
    let interest = interests.get(topic).and_then(Weak::upgrade).unwrap_or_else(|| {
        let (type_name, publishers) =
            (typing.name.as_deref().unwrap_or("*").into(), Default::default());
        Arc::new(Interest { node: node.clone(), topic: topic.into(), type_name, publishers })
    });
    interests.insert(topic.into(), Arc::downgrade(&interest));
    let (listed, uri) = (interest.publishers.clone(), node.uri.clone());
    let link = Link {
        master: node.master.with_patience(patience),
        topic: topic.into(),
        inbox,
        listed: listed.subscribe(),
    };
    let type_name = interest.type_name.clone();
    let following = Task::spawn(async move {
        let mut updates = listed.subscribe();
        let found =
            link.master.insist("registerSubscriber", &[&link.topic, &type_name, &uri]).await;
        match found.and_then(|found| typed(&found)) {
            // An update that overtook the answer is newer.
            Ok(_) if updates.has_changed().unwrap_or(false) => {}
            Ok(found) => drop(listed.send_replace(found)),
            Err(error) => return link.inbox.send(Err(error), 0).await,
        }
        if listed.borrow().is_empty() {
            note_silence("ros1", &link.topic);
        }
        let mut links = BTreeMap::<String, Task>::new();
        while updates.changed().await.is_ok() {
            links.retain(|_, task| !task.is_finished());
            for uri in updates.borrow_and_update().iter() {
                links
                    .entry(uri.clone())
                    .or_insert_with(|| Task::spawn(link.clone().follow(uri.clone())));
            }
        }
    });
    Ok(Box::new((following, interest)))
}

#[derive(Clone)]
struct Link {
    master: Master,
    topic: String,
    inbox: Inbox,
    listed: watch::Receiver<Vec<String>>,
}

impl Link {
    /// A connection is read to its end, even once the master no longer lists its publisher.
    async fn follow(self, uri: String) {
        let (mut backoff, mut outage, mut since) =
            (Backoff::default(), Outage::default(), Instant::now());
        while self.listed.borrow().contains(&uri) {
            let began = Instant::now();
            match self.listen(&uri).await {
                Ok(()) => (outage, since) = (Outage::default(), Instant::now()),
                Err(cause)
                    if since.elapsed() > GRACE
                        && outage.is_news(cause.cause(), since.elapsed()) =>
                {
                    tracing::warn!(
                        "cannot hear `{}` from the node at {uri}, and will try again: {cause}",
                        self.topic
                    );
                }
                Err(_) => {}
            }
            tokio::time::sleep(backoff.after(began.elapsed())).await;
        }
    }

    async fn listen(&self, uri: &str) -> Result<()> {
        let (caller, topic) = (&*self.master.caller, &*self.topic);
        let request = vec![text(caller), text(topic), list([list([text("TCPROS")])])];
        let (_, host, port): (String, String, i32) =
            typed(&rpc::call(uri, "requestTopic", request).await??)?;
        // Any version of any type will do, since the publisher sends its definition.
        let fields = [
            ("callerid", caller),
            ("topic", topic),
            ("type", "*"),
            ("md5sum", "*"),
            ("tcp_nodelay", "1"),
        ];
        let (mut socket, header) = tcpros::dial(&format!("{host}:{port}"), &fields).await?;
        let definition = header.get("message_definition");
        let channel = Arc::new(Channel {
            type_name: header.get("type").into(),
            definition_encoding: if definition.is_empty() { "" } else { "ros1msg" }.into(),
            definition: definition.to_owned().into(),
            latched: header.get("latching") == "1",
            ..Channel::new(topic, "ros1")
        });
        loop {
            let data = match tcpros::read_frame(&mut socket, MAX_MESSAGE).await {
                Ok(data) => data,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(Error::new(error)),
            };
            let size = data.len();
            self.inbox
                .send(Ok(Packet::new(channel.clone(), SystemTime::now().into(), data)), size)
                .await;
        }
    }
}

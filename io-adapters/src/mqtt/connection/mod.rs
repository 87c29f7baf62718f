//! A connection to a broker that restores itself, shared by Rhea's own crates.

mod broker;
mod size_limit;

use std::time::{Duration, Instant};

use bytes::Bytes;
use rhea_core::strategy::TransportError;
use rumqttc::{
    AsyncClient, ConnectionError, Event, EventLoop, Outgoing, Packet, QoS, StateError,
    SubscribeReasonCode,
};

use crate::net::Backoff;
pub use broker::Broker;
use size_limit::SizeLimit;

/// How many requests wait inside rumqttc. The real queue is the [`Client`]'s.
const HANDOVER: usize = 4;

/// The user of a connection. Only [`Client::next`] may wait.
pub trait Client: Sync {
    /// The next topic and payload to publish, or `None` to disconnect for good.
    fn next(&self) -> impl Future<Output = Option<(String, Bytes)>> + Send;

    /// A message arrived.
    fn message(&self, topic: &str, payload: Bytes, retained: bool);

    /// The broker has accepted the subscription.
    fn up(&self);

    /// The connection is lost or could not be made. It will be tried again.
    fn down(&self, why: TransportError);
}

/// What one connection asks of its broker.
#[derive(Clone, Debug)]
pub struct Session {
    /// The topic filter to subscribe to, again on each connection.
    pub filter: String,
    /// How long the broker may take over a handshake, a write or a ping.
    pub patience: Duration,
}

/// Keeps `client` connected to `broker` at QoS 0, until [`Client::next`] ends.
pub async fn stay_connected(broker: &Broker, session: &Session, client: &impl Client) {
    // Random, so that nobody can take over the connection by guessing it, and within the 23
    // letters and digits that every broker must accept.
    let id = format!("rhea{:016x}", fastrand::u64(..));
    let mut backoff = Backoff::default();
    let mut size_limit = SizeLimit::default();
    loop {
        // A new client each time: the subscription then never queues behind old publications.
        let (requests, mut events) = broker.client(&id, session.patience, HANDOVER);
        let mut progress = Progress::default();
        let publishing = async {
            // These fail only once `events` is gone, which ends this future too.
            let _ = requests.subscribe(&session.filter, QoS::AtMostOnce).await;
            publish(&requests, client, &mut size_limit).await;
            let _ = requests.disconnect().await;
            std::future::pending().await
        };
        let end = tokio::select! {
            biased;
            end = publishing => end,
            end = receive(&mut events, client, &mut progress) => end,
        };
        drop(events);
        if progress.leaving {
            return;
        }
        let hung_up = matches!(&end, End::Failed(error) if !is_timeout(error));
        client.down(match (size_limit.connection_ended(Instant::now(), hung_up), end) {
            (Some(bytes), _) => broker.explain_size(bytes),
            (None, End::Failed(error)) => broker.explain(&error, progress.up_since.is_some()),
            (None, End::Forbidden) => broker.explain_forbidden(&session.filter),
        });
        let uptime = progress.up_since.map_or(Duration::ZERO, |since| since.elapsed());
        tokio::time::sleep(backoff.after(uptime)).await;
    }
}

#[derive(Default)]
struct Progress {
    up_since: Option<Instant>,
    leaving: bool,
}

enum End {
    Failed(ConnectionError),
    Forbidden,
}

async fn publish(requests: &AsyncClient, client: &impl Client, size_limit: &mut SizeLimit) {
    while let Some((topic, payload)) = client.next().await {
        if size_limit.admit(Instant::now(), topic.len() + payload.len()) {
            let _ = requests.publish_bytes(topic, QoS::AtMostOnce, false, payload).await;
        }
    }
}

async fn receive(events: &mut EventLoop, client: &impl Client, progress: &mut Progress) -> End {
    loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::Publish(message))) => {
                client.message(&message.topic, message.payload, message.retain);
            }
            Ok(Event::Incoming(Packet::SubAck(answer))) => {
                if answer.return_codes.contains(&SubscribeReasonCode::Failure) {
                    return End::Forbidden;
                }
                progress.up_since = Some(Instant::now());
                client.up();
            }
            // Reading on until the broker hangs up keeps a reset from discarding the last writes.
            Ok(Event::Outgoing(Outgoing::Disconnect)) => progress.leaving = true,
            Ok(_) => {}
            Err(error) => return End::Failed(error),
        }
    }
}

fn is_timeout(error: &ConnectionError) -> bool {
    matches!(
        error,
        ConnectionError::NetworkTimeout
            | ConnectionError::FlushTimeout
            | ConnectionError::MqttState(StateError::AwaitPingResp)
    )
}

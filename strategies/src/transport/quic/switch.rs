//! The open connections of one machine, and which one a frame takes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use quinn::Connection;
use rhea_core::strategy::{Frame, Inbox, Lane};
use tokio::task::JoinSet;

use super::greeting::{Failure, GOODBYE, Greeted, refuse};
use super::record::{self, Kind, Record, Stop};
use crate::transport::queue::Queue;
use crate::transport::topology::Topology;
use crate::transport::{MAX_PEERS, lock};

pub(super) struct Switch {
    pub topology: Topology,
    inbox: Arc<dyn Inbox>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    peers: HashMap<String, Arc<Peer>>,
    /// A machine's connection before its present one, until it ends. Most likely its process was
    /// killed, but if that lives, it must be able to say so.
    formers: HashMap<String, Arc<Peer>>,
    /// For a machine that is reached by relay, the relay that last had no path to it.
    failed_relay: HashMap<String, String>,
    closed: bool,
}

impl State {
    /// Queues a frame for the machine `to`, if it is connected.
    fn push(&self, to: &str, kind: Kind, lane: Lane, name: &str, frame: &Frame) -> Option<bool> {
        if let Some(former) = self.formers.get(to).filter(|_| lane == Lane::Urgent) {
            former.push(kind, lane, name, frame.clone());
        }
        self.peers.get(to).map(|peer| peer.push(kind, lane, name, frame.clone()))
    }

    fn remove(&mut self, peer: &Arc<Peer>) {
        let is_it = |known: &Arc<Peer>| Arc::ptr_eq(known, peer);
        if self.formers.get(&peer.name).is_some_and(is_it) {
            self.formers.remove(&peer.name);
        } else if self.peers.get(&peer.name).is_some_and(is_it) {
            self.peers.remove(&peer.name);
            self.peers.extend(self.formers.remove_entry(&peer.name));
        }
    }

    fn close_formers(&mut self) {
        self.formers.drain().for_each(|(_, peer)| peer.connection.close(GOODBYE, b""));
    }
}

struct Peer {
    name: String,
    connection: Connection,
    /// By lane.
    queues: [Queue<[Bytes; 3]>; 2],
}

impl Peer {
    fn push(&self, kind: Kind, lane: Lane, name: &str, frame: Frame) -> bool {
        let bytes = frame.len();
        record::encode(kind, lane, name, frame)
            .is_some_and(|pieces| self.queues[lane as usize].push(bytes, pieces))
    }

    /// Writes one lane until its queue is closed and the peer has all of it.
    async fn write(self: Arc<Self>, lane: Lane) -> Option<()> {
        let mut stream = self.connection.open_uni().await.ok()?;
        stream.set_priority((lane == Lane::Urgent).into()).ok()?;
        while let Some(mut pieces) = self.queues[lane as usize].pop().await {
            stream.write_all_chunks(&mut pieces).await.ok()?;
        }
        stream.finish().ok()?;
        stream.stopped().await.ok().map(drop)
    }
}

impl Switch {
    pub fn new(topology: Topology, inbox: Arc<dyn Inbox>) -> Self {
        Self { topology, inbox, state: Mutex::default() }
    }

    pub fn send(&self, to: &str, lane: Lane, frame: Frame) -> bool {
        let state = lock(&self.state);
        if let Some(is_queued) = state.push(to, Kind::Direct, lane, "", &frame) {
            return is_queued;
        }
        // Relays take turns in the order of their names, each until it says that it has no path.
        let me = &self.topology.me;
        let relays = || {
            let hubs =
                self.topology.dials().filter(|(hub, _)| self.topology.may_relay(me, hub, to));
            hubs.filter_map(|(hub, _)| state.peers.get(hub))
        };
        let failed = state.failed_relay.get(to);
        let relay = relays().find(|relay| Some(&relay.name) > failed).or_else(|| relays().next());
        relay.is_some_and(|relay| relay.push(Kind::RelayTo, lane, to, frame))
    }

    /// Lets every connection send what it has queued and then end.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        state.close_formers();
        state.peers.values().flat_map(|peer| &peer.queues).for_each(Queue::close);
    }

    /// Ends every connection at once.
    pub fn abandon(&self) {
        let mut state = lock(&self.state);
        state.close_formers();
        state.peers.drain().for_each(|(_, peer)| peer.connection.close(GOODBYE, b""));
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    /// Carries frames over a greeted connection until it ends, and says how it did.
    pub async fn serve(self: &Arc<Self>, connection: Connection, greeted: Greeted) -> Failure {
        let queues = [Lane::Urgent, Lane::Bulk].map(Queue::new);
        let peer = Arc::new(Peer { name: greeted.machine, connection, queues });
        let connection = &peer.connection;
        self.add(&peer);

        // A task for each stream, so that a busy bulk lane leaves the urgent one its turn.
        let (mut writers, mut readers) = (JoinSet::new(), JoinSet::new());
        for lane in [Lane::Urgent, Lane::Bulk] {
            writers.spawn(peer.clone().write(lane));
            readers.spawn(self.clone().read(peer.clone()));
        }
        self.inbox.connected();
        let written = async {
            while writers.join_next().await.is_some() {}
            // Closing a connection that has ended already would overwrite the reason.
            if connection.close_reason().is_none() {
                connection.close(GOODBYE, b"");
            }
            std::future::pending().await
        };
        let garbled = async {
            while let Some(stop) = readers.join_next().await {
                if let Ok(Stop::Garbled(what)) = stop {
                    return refuse(connection, format!("{:?} sent {what}", peer.name));
                }
            }
            // Only now has all that arrived before the end been read.
            Failure::Connection(connection.closed().await)
        };
        let end = tokio::select! {
            end = written => end,
            end = garbled => end,
            () = tokio::time::sleep(greeted.trusted_for) => {
                refuse(connection, format!("the certificate of {:?} has expired", peer.name))
            }
        };
        lock(&self.state).remove(&peer);
        end
    }

    /// The newest connection carries the data, and a machine keeps at most two.
    fn add(&self, peer: &Arc<Peer>) {
        let mut state = lock(&self.state);
        if state.closed {
            peer.queues.iter().for_each(Queue::close);
        }
        if let Some(former) = state.peers.insert(peer.name.clone(), peer.clone())
            && let Some(oldest) = state.formers.insert(peer.name.clone(), former)
        {
            refuse(&oldest.connection, format!("another process now runs as {:?}", peer.name));
        }
    }

    async fn read(self: Arc<Self>, peer: Arc<Peer>) -> Stop {
        let Ok(mut stream) = peer.connection.accept_uni().await else { return Stop::Ended };
        loop {
            if let Err(stop) = record::read(&mut stream).await.and_then(|r| self.route(&peer, r)) {
                return stop;
            }
            // quinn's reads do not yield while data is waiting.
            tokio::task::consume_budget().await;
        }
    }

    fn route(&self, peer: &Peer, record: Record) -> Result<(), Stop> {
        let Record { kind, lane, name, frame } = record;
        let (topology, me) = (&self.topology, &self.topology.me);
        match kind {
            Kind::Direct => self.inbox.frame(&peer.name, frame),
            Kind::RelayedFrom if topology.may_relay(&name, &peer.name, me) => {
                self.inbox.frame(&name, frame);
            }
            // A frame that finds the queue full is dropped, and its link sends it again.
            Kind::RelayTo if topology.may_relay(&peer.name, me, &name) => {
                if lock(&self.state)
                    .push(&name, Kind::RelayedFrom, lane, &peer.name, &frame)
                    .is_none()
                {
                    peer.push(Kind::NoPathTo, Lane::Urgent, &name, Frame::default());
                }
            }
            Kind::NoPathTo if topology.may_relay(me, &peer.name, &name) => {
                let failed_relay = &mut lock(&self.state).failed_relay;
                if failed_relay.len() >= MAX_PEERS {
                    failed_relay.clear();
                }
                failed_relay.insert(name, peer.name.clone());
            }
            _ => return Err(Stop::Garbled("a relayed frame that rhea.toml does not allow")),
        }
        Ok(())
    }
}

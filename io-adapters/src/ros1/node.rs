//! A flow's node: what it asks of the master, and what it answers to other nodes.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use dxr::Value;
use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::publish::{self, Publication};
use super::rpc::{self, list, text, typed};
use super::subscribe::Interest;
use crate::lock;
use crate::net::{Backoff, Outage};
use crate::ros::{Shared, Task, node_name, variable};

/// The most connections that are greeted or answered at once, on each port.
const MAX_CALLERS: usize = 256;

#[derive(Clone)]
pub(super) struct Master {
    uri: String,
    /// Our name.
    pub caller: String,
    /// How long it may be absent.
    patience: Option<Duration>,
}

impl Master {
    fn new() -> Result<Self> {
        let uri = variable("ROS_MASTER_URI").unwrap_or_else(|| "http://127.0.0.1:11311".into());
        rpc::address(&uri).map_err(|error| error.help("correct ROS_MASTER_URI"))?;
        Ok(Self { uri, caller: node_name()?, patience: None })
    }

    pub(super) fn with_patience(&self, patience: Option<Duration>) -> Self {
        Self { patience, ..self.clone() }
    }

    /// The outer error is an absent master, and the inner one a refusal.
    pub(super) async fn ask(&self, method: &str, params: &[&str]) -> Result<Result<Value>> {
        let params = [&*self.caller].iter().chain(params).map(|param| text(param)).collect();
        rpc::call(&self.uri, method, params).await.map_err(|cause| {
            Error::new(format!("cannot reach the ROS master at {}: {}", self.uri, cause.cause()))
                .help("start `roscore`, or set ROS_MASTER_URI")
        })
    }

    /// Asks until the master is there.
    pub(super) async fn insist(&self, method: &str, params: &[&str]) -> Result<Value> {
        let (mut backoff, mut outage, since) =
            (Backoff::default(), Outage::default(), Instant::now());
        loop {
            match self.ask(method, params).await {
                Ok(answer) => {
                    return answer
                        .map_err(|cause| Error::new(format!("the ROS master refuses: {cause}")));
                }
                Err(error) if self.patience.is_some_and(|limit| since.elapsed() >= limit) => {
                    return Err(error);
                }
                Err(error) if outage.is_news(error.cause(), since.elapsed()) => {
                    tracing::warn!("will try again: {error}");
                }
                Err(_) => {}
            }
            tokio::time::sleep(backoff.after(Duration::ZERO)).await;
        }
    }

    pub(super) async fn topics(&self) -> Result<Vec<(String, String)>> {
        typed(&self.insist("getTopicTypes", &[]).await?)
    }
}

/// Blocks for `limit` at most. It has a runtime of its own, so it works while the flow's ends.
fn block_on<T: Send>(limit: Duration, work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async { tokio::time::timeout(limit, work).await });
        runtime.shutdown_background();
        outcome.map_err(Error::new)?
    };
    std::thread::scope(|scope| scope.spawn(run).join()).map_err(|_| Error::new("it panicked"))?
}

/// The master's topics in order, each with its type. It blocks until the master answers.
///
/// # Errors
/// If the master cannot be reached, or does not answer within 30 s.
#[doc(hidden)]
pub fn topics() -> Result<Vec<(String, String)>> {
    let master = Master::new()?;
    let mut topics = block_on(Duration::from_secs(30), async {
        // The master remembers the type of a topic that nobody uses any more.
        type Users = Vec<(String, Vec<String>)>;
        let (published, subscribed, _): (Users, Users, Users) =
            typed(&master.ask("getSystemState", &[]).await??)?;
        let types = BTreeMap::from_iter(master.topics().await?);
        let typed =
            |(topic, _): (String, _)| (types.get(&topic).cloned().unwrap_or_default(), topic);
        Ok(published
            .into_iter()
            .chain(subscribed)
            .map(typed)
            .map(|(a, b)| (b, a))
            .collect::<Vec<_>>())
    })?;
    topics.sort();
    topics.dedup();
    Ok(topics)
}

pub(super) struct Node {
    pub master: Master,
    /// Where other nodes call it.
    pub uri: String,
    host: String,
    tcpros_port: u16,
    pub publications: Mutex<BTreeMap<String, Weak<Publication>>>,
    pub interests: Mutex<BTreeMap<String, Weak<Interest>>>,
    _serving: [Task; 2],
}

impl Node {
    pub(super) fn of(cx: &Context<'_>) -> Result<Arc<Self>> {
        Shared::get(cx, Self::start)
    }

    fn start() -> Result<Arc<Self>> {
        let (master, named) =
            (Master::new()?, variable("ROS_HOSTNAME").or_else(|| variable("ROS_IP")));
        let is_local = |at: &str| {
            at.starts_with("127.") || at.starts_with("localhost") || at.starts_with("[::1]")
        };
        if named.is_none() && !is_local(&rpc::address(&master.uri)?) {
            tracing::warn!(
                "only nodes on this machine can reach `{}`\nhelp: set ROS_IP to this machine's address",
                master.caller
            );
        }
        let host = named.unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string());
        // A machine's own name often means loopback to it, and something else to others.
        let any = if host == "localhost" { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        let ip: IpAddr = host.parse().unwrap_or(any.into());
        let listen = || -> std::io::Result<_> {
            let listener = std::net::TcpListener::bind((ip, 0))?;
            listener.set_nonblocking(true)?;
            Ok((listener.local_addr()?.port(), TcpListener::from_std(listener)?))
        };
        let unusable = |error| {
            Error::new(format!("cannot listen on {host}: {error}"))
                .help("set ROS_IP to an address of this machine")
        };
        let ((rpc_port, calls), (tcpros_port, subscribers)) =
            (listen().map_err(unusable)?, listen().map_err(unusable)?);
        let uri = if ip.is_ipv6() {
            format!("http://[{host}]:{rpc_port}/")
        } else {
            format!("http://{host}:{rpc_port}/")
        };
        Ok(Arc::new_cyclic(|node: &Weak<Self>| {
            let answer = |node: Weak<Self>, socket| {
                rpc::serve(socket, move |method, params| {
                    node.upgrade().ok_or("it has stopped")?.answer(method, params)
                })
            };
            let _serving = [
                Task::spawn(accept(calls, node.clone(), answer)),
                Task::spawn(accept(subscribers, node.clone(), publish::greet)),
            ];
            let (publications, interests) = Default::default();
            Self { master, uri, host, tcpros_port, publications, interests, _serving }
        }))
    }

    pub(super) fn publication(&self, topic: &str) -> Option<Arc<Publication>> {
        lock(&self.publications).get(topic)?.upgrade()
    }

    fn answer(&self, method: &str, params: &[Value]) -> Result<Value> {
        Ok(match (method, params) {
            ("requestTopic", [_, Value::String(topic), _]) => {
                self.publication(topic).ok_or("it does not publish that topic")?;
                list([text("TCPROS"), text(&self.host), Value::Integer(self.tcpros_port.into())])
            }
            ("publisherUpdate", [_, Value::String(topic), publishers]) => {
                let interest = lock(&self.interests).get(topic).and_then(Weak::upgrade);
                interest
                    .ok_or("it does not subscribe to that topic")?
                    .publishers
                    .send_replace(typed(publishers)?);
                Value::Integer(0)
            }
            ("getPublications", _) => {
                let all: Vec<_> =
                    lock(&self.publications).values().filter_map(Weak::upgrade).collect();
                list(
                    all.iter()
                        .map(|own| list([text(&own.channel.topic), text(&own.channel.type_name)])),
                )
            }
            ("getSubscriptions", _) => {
                let all: Vec<_> =
                    lock(&self.interests).values().filter_map(Weak::upgrade).collect();
                list(all.iter().map(|own| list([text(&own.topic), text(&own.type_name)])))
            }
            ("getPid", _) => Value::Integer(std::process::id() as i32),
            ("getMasterUri", _) => text(&self.master.uri),
            ("getBusInfo" | "getBusStats", _) => list([]),
            ("shutdown", _) => {
                tracing::warn!(
                    "`{}` was told to shut down, as when another node takes its name",
                    self.master.caller
                );
                return Err("only a signal stops a flow".into());
            }
            _ => return Err("it has no such method".into()),
        })
    }

    /// For a `Drop`, after which the program may exit at once. A master that misses it only lists
    /// a node that has gone.
    pub(super) fn unregister(&self, method: &str, topic: &str) {
        let _ = block_on(Duration::from_millis(500), self.master.ask(method, &[topic, &self.uri]));
    }
}

async fn accept<F>(
    listener: TcpListener,
    node: Weak<Node>,
    handle: impl Fn(Weak<Node>, TcpStream) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let mut callers = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if callers.len() < MAX_CALLERS => match accepted {
                Ok((socket, _)) => drop(callers.spawn(handle(node.clone(), socket))),
                Err(_) => tokio::time::sleep(Backoff::SHORTEST).await,
            },
            Some(_) = callers.join_next() => {}
        }
    }
}

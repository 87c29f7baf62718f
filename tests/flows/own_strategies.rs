//! A strategy of each kind, written against the public API alone and chosen by name.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use rhea::config::Config;
use rhea::graph::{Edge, FlowGraph, NodeId};
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea::strategy::{Fragment, Step, async_trait, *};
use rhea::{Error, Registry, Result, Status};

/// A flow whose node `work` may run on `a` or `b`. It returns the name of the thread that ran it.
fn flow(strategies: &str, registry: Registry) -> (Flow, Recorder<(u32, String)>) {
    let config = format!(
        "coordinator = 'hub'\n[machines]\nhub = {{}}\na.skills = ['gpu']\nb.skills = ['gpu']\n\
         [strategies]\n{strategies}"
    );
    let thread = |n| (n, std::thread::current().name().unwrap_or_default().to_owned());
    let recorder = Recorder::new();
    let stream = Stream::range(0..100).skip(0).map(thread).name("work").needs("gpu");
    let flow = Flow::new("own", [stream.sink(recorder.clone())]);
    (flow.config(rhea::config::parse(&config).unwrap()).registry(registry), recorder)
}

fn assert_complete(recorder: &Recorder<(u32, String)>) {
    assert!(recorder.items().iter().map(|item| item.0).eq(0..100));
}

fn run(strategies: &str, registry: Registry) -> Status {
    let (flow, recorder) = flow(strategies, registry);
    let status = flow.run().unwrap();
    assert_complete(&recorder);
    status
}

/// Removes `skip(0)`, and moves `work` to `b`.
struct Tidy;

impl Optimizer for Tidy {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        vec![Box::new(Tidy)]
    }

    fn place(&self, survey: Survey<'_>, assignments: &mut Assignments) -> Result<()> {
        let work = survey.graph.find("work").unwrap();
        assignments.get_mut(&work).unwrap().machine = "b".into();
        Ok(())
    }
}

impl Rule for Tidy {
    fn name(&self) -> &'static str {
        "drop_empty_skip"
    }

    fn find(&self, graph: &FlowGraph, at: NodeId) -> Option<Vec<NodeId>> {
        (graph[at].facet::<rhea::graph::SkipCount>()?.0 == 0).then(|| vec![at])
    }

    fn apply(&self, graph: &mut FlowGraph, nodes: &[NodeId]) {
        let Edge { from, output, .. } = graph.inputs(nodes[0])[0];
        for edge in graph.outputs(nodes[0]) {
            graph.connect(Edge { from, output, ..edge });
        }
        graph.remove(nodes[0]);
    }
}

#[test]
fn a_pass() {
    let usual = run("", Registry::default());
    assert_eq!(
        (usual.node("work").unwrap().machine.as_str(), usual.node("skip").is_some()),
        ("a", true)
    );
    let own =
        run("optimizers = ['placement', 'tidy']", Registry::default().optimizer("tidy", Tidy));
    assert_eq!(
        (own.node("work").unwrap().machine.as_str(), own.node("skip").is_some()),
        ("b", false)
    );
}

/// Knows that `b` is in the coordinator's rack.
struct Racks;

impl Profiler for Racks {
    fn probes(&self, _: &Config) -> Vec<Probe> {
        Vec::new()
    }

    fn distances(&self, config: &Config, _: &[Sample]) -> Distances {
        let mut distances = Distances::default();
        distances.set(&config.coordinator, "a", millis(30), Basis::Estimated);
        distances.set(&config.coordinator, "b", millis(1), Basis::Estimated);
        distances
    }
}

#[test]
fn a_profiler() {
    let status = run("profiler = 'racks'", Registry::default().profiler("racks", Racks));
    assert_eq!(status.node("work").unwrap().machine, "b");
}

/// JSON behind a long mark, which it insists on.
struct Marked;

const MARK: [u8; 10_000] = [7; 10_000];

impl Serializer for Marked {
    fn encode(&self, value: &dyn erased_serde::Serialize, out: &mut Vec<u8>) -> Result<()> {
        out.extend(MARK);
        serde_json::to_writer(out, value).map_err(Error::new)
    }

    fn decode(&self, bytes: &[u8], read: &mut ReadValue<'_>) -> Result<()> {
        let json = bytes.strip_prefix(&MARK).ok_or("the mark is missing")?;
        read(&mut <dyn erased_serde::Deserializer>::erase(
            &mut serde_json::Deserializer::from_slice(json),
        ))
    }
}

#[test]
fn a_serializer() {
    let status = run("serializer = 'marked'", Registry::default().serializer("marked", Marked));
    let marked = status.links.iter().filter(|link| link.bytes > MARK.len() as u64);
    assert_eq!(marked.count(), 2);
}

/// Polls each fragment on a thread of its own, without sleeping.
struct Spinning;

impl Evaluation for Spinning {
    fn spawn(&self, fragments: Vec<Fragment>) -> Result<()> {
        for mut fragment in fragments {
            std::thread::Builder::new().name("spinning".into()).spawn(move || {
                while fragment.run(Waker::noop()) != Step::Done {
                    std::thread::yield_now();
                }
            })?;
        }
        Ok(())
    }
}

#[test]
fn an_evaluation() {
    let (flow, recorder) =
        flow("evaluation = 'spinning'", Registry::default().evaluation("spinning", Spinning));
    flow.run().unwrap();
    assert_complete(&recorder);
    assert!(recorder.items().iter().all(|item| item.1 == "spinning"));
}

/// Hands frames from one machine's inbox to another's, and loses every seventh.
#[derive(Clone, Default)]
struct Pigeons {
    me: String,
    lofts: Arc<Mutex<BTreeMap<String, Arc<dyn Inbox>>>>,
    flights: Arc<AtomicUsize>,
}

#[async_trait]
impl Transport for Pigeons {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        self.lofts.lock().unwrap().insert(identity.machine.into(), inbox);
        Ok(Box::new(Self { me: identity.machine.into(), ..self.clone() }))
    }
}

#[async_trait]
impl Connection for Pigeons {
    fn send(&self, to: &str, _: Lane, frame: Frame) -> bool {
        let Some(loft) = self.lofts.lock().unwrap().get(to).cloned() else { return false };
        if self.flights.fetch_add(1, SeqCst) % 7 != 6 {
            loft.frame(&self.me, frame);
        }
        true
    }

    fn capacity(&self) -> Capacity {
        Capacity::new(1024, 64, 1 << 16)
    }

    async fn close(&self) {
        self.lofts.lock().unwrap().remove(&self.me);
    }
}

#[test]
fn a_transport() {
    let pigeons = Pigeons::default();
    let (flow, recorder) =
        flow("distribution = 'pigeons'", Registry::default().transport("pigeons", pigeons.clone()));
    let machines = ["hub", "a", "b"].map(|machine| {
        let mut args = rhea::Args::default();
        args.machine = Some(machine.into());
        let flow = flow.clone().args(args);
        async move { flow.start().await?.wait().await }
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(futures::future::try_join_all(machines)).unwrap();
    assert_complete(&recorder);
    assert!(pigeons.flights.load(SeqCst) > 7);
}

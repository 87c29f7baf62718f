//! Small fleets and graphs, and a way to run a plan in virtual time.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use rhea_core::batch::Batch;
use rhea_core::config::{Config, Machine, Rtt};
use rhea_core::executor::{Environment, Step};
use rhea_core::graph::{FlowGraph, Node};
use rhea_core::operator::{Context, RawOperator};
use rhea_core::plan::{Assignment, Plan};
use rhea_core::share::Share;
use rhea_core::status::Status;
use rhea_core::strategy::{Distances, Optimizer, Rule};
use rhea_core::{Data, Result, Stream, Terminal, VirtualClock, millis};

use crate::granularity::step_of;
use crate::{Planned, Planner};

/// Machines as `name:skill,skill`, the coordinator first, with these round trips in milliseconds.
pub fn fleet(machines: &[&str], rtts: &[(&str, &str, u64)]) -> Config {
    let mut config = Config::default();
    config.machines.clear();
    for described in machines.iter().rev() {
        let (name, skills) = described.split_once(':').unwrap_or((described, ""));
        let mut machine = Machine::default();
        machine.skills = skills.split_terminator(',').map(String::from).collect();
        config.machines.insert(name.into(), machine);
        config.coordinator = name.into();
    }
    config.rtt = rtts.iter().map(|&(a, b, time)| Rtt::new(a, b, millis(time))).collect();
    config
}

pub fn machine<'a>(config: &'a mut Config, name: &str) -> &'a mut Machine {
    config.machines.get_mut(name).unwrap()
}

pub fn numbers() -> Stream<u64> {
    Stream::from_iter(0..100)
}

/// What a sink saw: its items, and its end with the node that failed.
pub type Seen<T> = (Vec<T>, Option<Result<(), String>>);

struct Record<T>(Arc<Mutex<Seen<T>>>);

impl<T: Data> RawOperator for Record<T> {
    fn on_items(&mut self, _: usize, batch: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        self.0.lock().unwrap().0.append(batch.parts().0);
        Ok(())
    }

    fn on_end(&mut self, _: usize, end: Result<()>, _: &mut Context<'_>) -> Result<()> {
        let end = end.map_err(|error| format!("{}: {}", error.node().unwrap(), error.cause()));
        self.0.lock().unwrap().1 = Some(end);
        Ok(())
    }
}

fn recorded<T: Data>(stream: &Stream<T>) -> (Terminal, Arc<Mutex<Seen<T>>>) {
    let seen = Arc::new(Mutex::new((Vec::new(), None)));
    let shared = seen.clone();
    let node =
        Node::new("sink", move || Record(shared.clone())).with(|traits| traits.effect = true);
    (Terminal::from_node(node, vec![stream.port().clone()]), seen)
}

pub fn sink<T: Data>(stream: &Stream<T>) -> Terminal {
    recorded(stream).0
}

pub fn graph(sinks: &[Terminal]) -> FlowGraph {
    FlowGraph::new(sinks.iter().map(Terminal::port)).unwrap()
}

pub fn planner() -> Planner {
    Planner::new(Planner::built_in())
}

pub fn plan(sinks: &[Terminal], config: &Config) -> Planned {
    planner().plan(&graph(sinks), config, &Distances::configured(config)).unwrap()
}

pub fn place<'a>(planned: &'a Planned, name: &str) -> &'a Assignment {
    &planned.plan.assignments[&planned.graph.find(name).unwrap()]
}

/// Plans `stream`, replays the plan, and runs its fragments until they end or wait for ever.
pub fn run<T: Data>(planner: &Planner, stream: &Stream<T>, config: &Config) -> (Seen<T>, Status) {
    let (sink, seen) = recorded(stream);
    let written = graph(&[sink]);
    let plan = planner.plan(&written, config, &Distances::configured(config)).unwrap().plan;
    let graph = planner.replay(&written, &plan).unwrap();
    let mut numbers = BTreeMap::new();
    let plan = Plan::assigning(&graph, |id| {
        let next = numbers.len();
        Assignment::new("here", *numbers.entry(&plan.assignments[&id]).or_insert(next))
    });
    let clock = Arc::new(VirtualClock::default());
    let mut share =
        Share::new(&graph, &plan, "here", &Environment::new(clock.clone(), config)).unwrap();
    for _ in 0..10_000 {
        let steps: Vec<_> =
            share.fragments.iter_mut().map(|fragment| fragment.run(Waker::noop())).collect();
        let deadline = |step: &Step| if let Step::Wait(deadline) = step { *deadline } else { None };
        match steps.iter().filter_map(deadline).min() {
            _ if steps.contains(&Step::Again) => {}
            Some(next) => clock.advance_to(next),
            None if share.handle.is_done() => break,
            None => {}
        }
    }
    let mut status = Status::default();
    (status.nodes, status.seconds) = (share.handle.nodes(), 1.0);
    let seen = seen.lock().unwrap().clone();
    (seen, status)
}

pub fn in_group<T: Data>(stream: Stream<T>) -> Stream<T> {
    stream.port().node().constraints.group = Some(1);
    stream
}

pub fn rules_of(planned: &Planned) -> Vec<&str> {
    planned.plan.rewrites.iter().map(|rewrite| rewrite.rule.as_str()).collect()
}

/// The names of the nodes of each step, joined by `+`.
pub fn steps(planned: &Planned) -> Vec<String> {
    let mut steps = BTreeMap::<_, Vec<&str>>::new();
    for id in planned.graph.order() {
        let step = step_of(&planned.graph, &planned.plan.assignments, id);
        steps.entry(step).or_default().push(&planned.graph[id].name);
    }
    steps.into_values().map(|names| names.join("+")).collect()
}

/// The built-in rule of this name, as a pass of its own.
struct Only(&'static str);

impl Optimizer for Only {
    fn rules(&self) -> Vec<Box<dyn Rule>> {
        let rules = Planner::built_in().into_iter().flat_map(|(_, pass)| pass.rules());
        let found: Vec<_> = rules.filter(|rule| rule.name() == self.0).collect();
        assert_eq!(found.len(), 1, "one pass must list `{}`", self.0);
        found
    }
}

pub fn only(rule: impl Rule) -> Planner {
    let pass: Arc<dyn Optimizer> = Arc::new(Only(rule.name()));
    Planner::new([("only".into(), pass)]).ignoring_cost()
}

fn plan_alone(planner: &Planner, sinks: &[Terminal]) -> Planned {
    planner.plan(&graph(sinks), &Config::default(), &Distances::default()).unwrap()
}

/// Asserts that `stream` has the same items and the same end under `planner` as with no pass.
#[track_caller]
pub fn assert_same_result<T: Data + PartialEq + Debug>(planner: &Planner, stream: &Stream<T>) {
    for batch_items in [1, 7, 1024] {
        let mut config = Config::default();
        config.limits.batch_items = batch_items;
        let expected = run(&Planner::default(), stream, &config).0;
        assert_eq!(run(planner, stream, &config).0, expected, "in batches of {batch_items}");
    }
}

/// Asserts that `rule` turns the graph of `stream` into `rewritten`, and changes no result.
#[track_caller]
pub fn assert_fires<T: Data + PartialEq + Debug>(
    rule: impl Rule,
    stream: &Stream<T>,
    rewritten: &str,
) {
    let planner = only(rule);
    let planned = plan_alone(&planner, &[sink(stream)]);
    assert_ne!(planned.plan.rewrites, []);
    assert_eq!(planned.graph.to_string(), rewritten);
    assert_same_result(&planner, stream);
}

#[track_caller]
pub fn assert_silent<T: Data>(rule: impl Rule, stream: &Stream<T>) {
    assert_eq!(plan_alone(&only(rule), &[sink(stream)]).plan.rewrites, []);
}

/// The same in a flow where `shared` has a sink of its own.
#[track_caller]
pub fn assert_silent_beside<T: Data, U: Data>(
    rule: impl Rule,
    stream: &Stream<T>,
    shared: &Stream<U>,
) {
    assert_eq!(plan_alone(&only(rule), &[sink(stream), sink(shared)]).plan.rewrites, []);
}

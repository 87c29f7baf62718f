//! Random graphs with splits, diamonds, cycles and windows give what a naive model gives, whatever
//! the batch size, evaluation, serializer, passes and cuts. `RHEA_GRAPH_SEEDS=A..B` runs others.

mod model;
mod passes;
mod pooled;
mod program;
mod streams;

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use model::{Ending, Outcome};
use passes::{AheadOfMap, Scatter};
use program::{MACHINES, Program};
use rhea::adapter::End;
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::{ExplainFormat, Registry};

/// Stands for an error at a sink, where a real one would stop the other sinks too.
const FAILED: i64 = i64::MIN;
const ALL_PASSES: &[&str] = &["filtering", "granularity", "placement"];

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("RHEA_GRAPH_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("RHEA_GRAPH_SEEDS is like 0..1000");
    start.parse().unwrap()..end.parse().unwrap()
}

/// One program, set up to run in one way.
struct Trial {
    seed: u64,
    program: Program,
    flow: Flow,
    sinks: Vec<Recorder<i64>>,
}

impl Trial {
    fn new(seed: u64, passes: &[&str], batch_items: usize, evaluation: &str) -> Self {
        Self::on_pool(seed, passes, batch_items, evaluation, None)
    }

    /// With a number of `workers`, its keyed steps are `partitioned` over so many.
    fn on_pool(
        seed: u64,
        passes: &[&str],
        batch_items: usize,
        evaluation: &str,
        workers: Option<usize>,
    ) -> Self {
        let mut rng = Rng::with_seed(seed);
        let program = program::random(&mut rng);
        let streams = streams::build(&program.steps, workers.is_some());
        let sinks: Vec<_> = program.outputs.iter().map(|_| Recorder::new()).collect();
        let ends = program.outputs.iter().zip(&sinks).map(|((step, _), sink)| {
            let machine = MACHINES[rng.usize(..MACHINES.len())];
            streams[*step].on_error_return(FAILED).sink(sink.clone()).on(machine)
        });
        let flow = Flow::new("random", Vec::from_iter(ends));
        let serializer = ["msgpack", "postcard", "json"][rng.usize(..3)];
        // A small backlog, so that links fill up as queues do.
        let config = format!(
            "coordinator = 'a'\n[machines.a]\nthreads = 3\n[machines.b]\nthreads = 1\n[machines.c]\n\
             [strategies]\nevaluation = {evaluation:?}\nserializer = {serializer:?}\noptimizers = {passes:?}\n\
             [links]\nmax_backlog = 200\n[limits]\nbatch_items = {batch_items}"
        );
        let unsound = |op, even_if_shared| AheadOfMap { op, even_if_shared };
        let registry = Registry::default()
            .optimizer("scatter", Scatter(seed))
            .optimizer("take_before_map", unsound("take", false))
            .optimizer("take_before_shared_map", unsound("take", true))
            .optimizer("distinct_before_any_map", unsound("distinct", false));
        let mut config = rhea::config::parse(&config).unwrap();
        if let Some(workers) = workers {
            let machine = config.machines.get_mut("c").unwrap();
            (machine.skills, machine.threads) = (vec![pooled::SKILL.into()], Some(workers));
        }
        let flow = flow.config(config).registry(registry);
        Self { seed, program, flow, sinks }
    }

    fn actual(&self) -> Vec<Outcome> {
        let outcome = |sink: &Recorder<i64>| {
            let mut items = sink.items();
            let ending = match sink.end() {
                Some(End::Complete) if items.pop_if(|last| *last == FAILED).is_some() => {
                    Ending::Error
                }
                Some(End::Complete) => Ending::Complete,
                None => Ending::Never,
                Some(other) => panic!("seed {}: a sink got {other:?}", self.seed),
            };
            Outcome { items, ending }
        };
        self.sinks.iter().map(outcome).collect()
    }

    fn expected(&self) -> Vec<Outcome> {
        self.program.outputs.iter().map(|(_, outcome)| outcome.clone()).collect()
    }

    fn ends(&self) -> bool {
        self.program.outputs.iter().all(|(_, outcome)| outcome.ending != Ending::Never)
    }

    /// Runs it in virtual time, where a deadlock shows at once, and says whether it was right.
    fn simulate(&self) -> bool {
        let mut fleet = Simulation::new(self.seed);
        MACHINES.iter().for_each(|machine| fleet.start(machine, &self.flow).unwrap());
        let exited = fleet.run_to_end(secs(20));
        exited == self.ends() && self.actual() == self.expected()
    }

    /// Runs it on real threads, if it ends.
    async fn assert_runs_right(&self, how: impl std::fmt::Debug) {
        if self.ends() {
            let running = self.flow.clone().start().await.unwrap();
            let ended = tokio::time::timeout(minutes(1), running.wait()).await;
            let is_right = matches!(ended, Ok(Ok(_))) && self.actual() == self.expected();
            self.assert_right(is_right, (how, ended.map(Result::err)));
        }
    }

    #[track_caller]
    fn assert_right(&self, is_right: bool, how: impl std::fmt::Debug) {
        assert!(
            is_right,
            "seed {}, {how:?}\n{}\n{:?}\nexpected {:?}\n     got {:?}",
            self.seed,
            self.flow.explain(ExplainFormat::Text).unwrap(),
            self.program.steps,
            self.expected(),
            self.actual(),
        );
    }
}

#[test]
fn every_batch_size_and_cut_gives_the_models_result() {
    for seed in seeds(0..200) {
        for (batch, passes) in
            [(1, &["scatter"][..]), (3, &["scatter"]), (2, &[]), (1024, &["scatter"])]
        {
            let trial = Trial::new(seed, passes, batch, "inline");
            trial.assert_right(trial.simulate(), (batch, passes));
        }
    }
}

#[test]
fn each_pass_alone_and_all_together_give_the_models_result() {
    let rewritten_and_cut = ["filtering", "granularity", "scatter"];
    for seed in seeds(200..400) {
        for passes in ALL_PASSES.chunks(1).chain([&[], ALL_PASSES, &rewritten_and_cut]) {
            let batch = [1, 4, 1024][seed as usize % 3];
            let trial = Trial::new(seed, passes, batch, "inline");
            trial.assert_right(trial.simulate(), (batch, passes));
        }
    }
}

#[tokio::test]
async fn real_threads_give_the_models_result() {
    for seed in seeds(400..520) {
        for (evaluation, passes) in
            [("native", &["scatter"][..]), ("inline", &["scatter"]), ("native", ALL_PASSES)]
        {
            let batch = [1, 4, 1024][seed as usize % 3];
            let trial = Trial::new(seed, passes, batch, evaluation);
            trial.assert_runs_right((evaluation, batch, passes)).await;
        }
    }
}

#[cfg(feature = "timely")]
#[tokio::test]
async fn a_pool_of_any_size_gives_the_models_result() {
    for seed in seeds(520..640) {
        for (evaluation, workers) in [("native", 2), ("timely", 1), ("timely", 2), ("timely", 4)] {
            let batch = [1, 4, 1024][seed as usize % 3];
            let passes = [&["scatter"], ALL_PASSES][seed as usize % 2];
            let trial = Trial::on_pool(seed, passes, batch, evaluation, Some(workers));
            trial.assert_runs_right((evaluation, workers, batch, passes)).await;
        }
    }
}

#[test]
fn the_graphs_call_for_the_rewrites() {
    let mut applied = BTreeSet::new();
    for seed in 200..400 {
        let plan =
            Trial::new(seed, ALL_PASSES, 1024, "inline").flow.explain(ExplainFormat::Json).unwrap();
        let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
        let rewrites = plan["rewrites"].as_array().unwrap().iter();
        applied.extend(rewrites.map(|rewrite| rewrite["rule"].as_str().unwrap().to_owned()));
    }
    // `sample` and `throttle` follow the clock, which the model does not have.
    let expected = [
        "absorb_into_never",
        "distinct_before_map",
        "distinct_into_inputs",
        "drop_after_never",
        "drop_second_never",
        "filter_before_map",
        "filter_into_inputs",
        "fuse_into_consumer",
        "fuse_into_producer",
        "partial_aggregates",
        "repeat_in_source",
        "skip_before_map",
        "take_before_map",
    ];
    assert_eq!(Vec::from_iter(applied), expected);
}

#[test]
fn a_rewrite_that_breaks_its_condition_is_caught() {
    let is_caught =
        |pass| (200..400).any(|seed| !Trial::new(seed, &[pass], 1024, "inline").simulate());
    assert!(is_caught("take_before_shared_map"));
    assert!(is_caught("distinct_before_any_map"));
    assert!(!is_caught("take_before_map"), "with its condition kept, the same rewrite is sound");
}

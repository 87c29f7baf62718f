//! Runs a keyed case on the real threads of a pool.

use rhea::config::Config;
use rhea::simulation::Recorder;
use rhea::{Data, Flow, Stream, minutes};

use crate::Outcome;

/// What the keyed streams of every case are `partitioned` over.
pub const SKILL: &str = "compute";

/// One machine with 1, 2 and 4 workers, or none where the evaluation is not built.
pub fn configs() -> impl Iterator<Item = (usize, Config)> {
    let sizes = [(1, 2), (2, 1024), (4, 1)].into_iter().filter(|_| cfg!(feature = "timely"));
    sizes.map(|(workers, batch_items)| {
        let mut config = Config::default();
        (config.strategies.evaluation, config.limits.batch_items) = ("timely".into(), batch_items);
        config.machines.values_mut().for_each(|machine| machine.threads = Some(workers));
        (workers, config)
    })
}

/// All the items of `stream`, which must complete, and must have been spread over every worker.
pub fn run<T: Data>(stream: &Stream<T>, config: &Config) -> Outcome<Vec<T>> {
    let sink = Recorder::new();
    let flow = Flow::new("case", [stream.sink(sink.clone())]).config(config.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.map_err(|error| error.to_string())?.block_on(async {
        tokio::time::timeout(minutes(1), async { flow.start().await?.wait().await }).await
    });
    let status = ended.map_err(|_| "it hangs")?.map_err(|error| error.to_string())?;
    let workers = status.node("partitioned").map(|node| node.workers.len());
    assert_eq!(workers, config.machines[Config::ONLY_MACHINE].threads);
    Ok(sink.items())
}

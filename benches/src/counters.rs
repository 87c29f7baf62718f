//! The chain with its counters and notes of waits, beside the same plan with them switched off.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use rhea::adapter::Environment;
use rhea::config;
use rhea::plan::Planned;
use rhea::prelude::*;
use rhea::strategy::Step;
use rhea_bench_peers::chain::Filters;
use rhea_core::share::Share;
use rhea_strategies::SystemClock;

use crate::chain::{EVENTS, checksum};
use crate::measure::compare_equal;
use crate::table::Table;

/// Runs the plan on this thread, and returns how many items its source was seen to emit.
fn counted(planned: &Planned, is_watched: bool) -> u64 {
    let config = config::parse("").expect("no text is a configuration");
    let mut environment = Environment::new(Arc::new(SystemClock::new()), &config);
    environment.is_watched = is_watched;
    let share = Share::new(&planned.graph, &planned.plan, &config.coordinator, &environment);
    let Share { mut fragments, handle, .. } = share.expect("the plan is for this graph");
    while !fragments.is_empty() {
        fragments.retain_mut(|fragment| fragment.run(Waker::noop()) != Step::Done);
    }
    handle.nodes()[0].items_out
}

pub fn run(table: &mut Table) {
    let result = Arc::new(AtomicU64::new(0));
    let stored = result.clone();
    let sink = checksum(EVENTS, Filters::RANDOM).for_each(move |sum| stored.store(sum, Relaxed));
    let planned = Flow::new("counters", [sink]).planned().expect("one machine can run it");
    let job = |is_watched: bool| {
        assert_eq!(counted(&planned, is_watched), if is_watched { EVENTS } else { 0 });
        result.swap(0, Relaxed)
    };
    let cost = compare_equal(EVENTS, || job(true), || job(false));
    table.row(
        "The chain with its counters, CPU an event",
        format!("{:.2} ns", cost.first),
        format!("without: {:.2} ns", cost.second),
        cost.ratio,
        "at most 1.03",
    );
}

//! The keyed window as a timely program. As in the flow, one thread reads the ordered input.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};

use super::mark;
use crate::windows::{SLIDE, TUMBLING};

/// A sensor and a value. Timely's time is the end of its window.
type Sample = (u32, f64);

/// The reader gives timely a turn after this many samples, so that they are summed while in cache.
const STEP_EVERY: usize = 4_096;
/// It waits if a worker is more windows behind than this.
const WINDOWS_AHEAD: i64 = 2;

pub fn window_marks(workers: usize) -> u64 {
    let guards = timely::execute(timely::Config::process(workers), |worker| {
        let (mut input, probe) = (InputHandleVec::<i64, Sample>::new(), ProbeHandle::new());
        let checksum = Rc::new(Cell::new(0u64));
        worker.dataflow(|scope| {
            let (checksum, mut open) =
                (checksum.clone(), BTreeMap::<i64, HashMap<u32, f64>>::new());
            let by_sensor = Exchange::new(|sample: &Sample| sample.0.into());
            let summed = input
                .to_stream(scope)
                .unary_frontier::<CapacityContainerBuilder<Vec<()>>, _, _, _>(
                    by_sensor,
                    "sums",
                    |_, _| {
                        move |(samples, frontier), _| {
                            samples.for_each(|end, samples| {
                                let sums =
                                    open.entry(*end.least().expect("it has a time")).or_default();
                                for (sensor, value) in samples.drain(..) {
                                    *sums.entry(sensor).or_default() += value;
                                }
                            });
                            for (end, sums) in
                                open.extract_if(.., |end, _| !frontier.less_equal(end))
                            {
                                let marks =
                                    sums.into_iter().map(|(sensor, sum)| mark(end, sensor, sum));
                                checksum.set(marks.fold(checksum.get(), u64::wrapping_add));
                            }
                        }
                    },
                );
            summed.probe_with(&probe);
        });
        if worker.index() == 0 {
            let (size, mut latest) = (SLIDE.as_nanos() as i64, i64::MIN);
            for (count, reading) in TUMBLING.readings().enumerate() {
                let at = reading.at;
                if at < latest {
                    continue;
                }
                latest = at;
                if at >= *input.time() {
                    let end = at - at.rem_euclid(size) + size;
                    input.advance_to(end);
                    worker.step_or_park_while(None, || {
                        probe.less_than(&(end - WINDOWS_AHEAD * size))
                    });
                }
                input.send((reading.sensor, reading.value));
                if count % STEP_EVERY == 0 {
                    worker.step();
                }
            }
        }
        input.close();
        while worker.step_or_park(None) {}
        checksum.get()
    });
    let checksums = guards.expect("timely starts").join().into_iter();
    checksums.map(|checksum| checksum.expect("no worker panics")).fold(0, u64::wrapping_add)
}

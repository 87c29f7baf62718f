//! The chain on timely, with one worker.

use std::cell::Cell;
use std::rc::Rc;

use timely::dataflow::InputHandleVec;
use timely::dataflow::operators::Inspect;
use timely::dataflow::operators::vec::{Filter, Map};

use crate::chain::{Filters, add, calibrate, to_fahrenheit};
use crate::scramble;

/// The worker gets a turn after this many events, so that they are handled while in cache.
const STEP_EVERY: usize = 4_096;

pub fn chain(events: u64, filters: Filters) -> u64 {
    timely::execute_directly(move |worker| {
        let (mut input, checksum) = (InputHandleVec::<u64, u64>::new(), Rc::new(Cell::new(0)));
        let sum = checksum.clone();
        worker.dataflow(|scope| {
            input
                .to_stream(scope)
                .map(scramble)
                .filter(move |raw| filters.is_valid(*raw))
                .map(calibrate)
                .filter(move |celsius| filters.is_warm(*celsius))
                .map(to_fahrenheit)
                .inspect_core(move |seen| {
                    if let Ok((_, values)) = seen {
                        sum.set(values.iter().copied().fold(sum.get(), add));
                    }
                });
        });
        let mut batch = Vec::new();
        for first in (0..events).step_by(STEP_EVERY) {
            batch.extend((first..events).take(STEP_EVERY));
            input.send_batch(&mut batch);
            worker.step();
        }
        input.close();
        while worker.step() {}
        checksum.get()
    })
}

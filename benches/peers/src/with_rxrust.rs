//! The chain on rxRust, in its context for one thread, which takes no locks.

use rxrust::context::LocalCtx;
use rxrust::prelude::*;

use crate::chain::{Filters, add, calibrate, to_fahrenheit};
use crate::scramble;

pub fn chain(events: u64, filters: Filters) -> u64 {
    let mut checksum = 0;
    // Nothing here is timed, so it needs no scheduler.
    LocalCtx::<(), ()>::from_iter(0..events)
        .map(scramble)
        .filter(move |raw| filters.is_valid(*raw))
        .map(calibrate)
        .filter(move |celsius| filters.is_warm(*celsius))
        .map(to_fahrenheit)
        .reduce_initial(0, add)
        .subscribe(|sum| checksum = sum);
    checksum
}

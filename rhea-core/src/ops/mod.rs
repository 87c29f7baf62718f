//! The operators, one a file. Each adds its methods to [`Stream`](crate::Stream).

mod abreast;
mod ahead;
mod concat;
mod create;
mod debounce;
mod delay;
mod distinct;
mod feedback;
mod filter;
mod from_iter;
mod interval;
mod latest;
mod map;
mod merge;
mod merge_sorted;
mod sample;
mod scan;
mod sink;
mod skip;
mod source;
mod take;
mod throttle;
mod ticks;
mod timeout;
mod until;
mod zip;

pub use filter::Predicate;
pub use map::Mapping;
pub(crate) use map::map_node;
pub(crate) use merge::Forward;
pub use sink::{OnStop, Sink, SinkWriter};
pub use skip::SkipCount;
pub use source::{Read, Reject, Source, SourceInfo, SourceReader, SourceStream};
pub use take::TakeCount;
#[allow(unused_imports)]
pub(crate) use {
    debounce::Debounce, delay::Delay, distinct::DistinctUntilChanged, interval::with_period,
    sample::Sample, scan::Scan, throttle::Throttle, timeout::Timeout,
};

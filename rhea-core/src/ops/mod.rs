//! The operators, one a file. Each adds its methods to [`Stream`](crate::Stream).

mod abreast;
mod ahead;
mod any;
mod apply;
mod cache;
mod channel;
mod chunks;
mod concat;
mod convert;
mod create;
mod debounce;
mod defer;
mod delay;
mod distinct;
mod feedback;
mod filter;
mod flat_map;
mod flatten;
mod fold;
mod for_each;
mod from_iter;
mod from_stream;
mod inner_set;
mod inspect;
mod interval;
mod latest;
mod map;
mod map_async;
mod materialize;
mod merge;
mod merge_map;
mod merge_sorted;
mod one_to_one;
mod overload;
mod race;
mod repeat;
mod retry;
mod sample;
mod scan;
mod sink;
mod skip;
mod sorted;
mod source;
mod start_with;
mod take;
mod take_last;
mod take_while;
#[cfg(test)]
mod tests;
mod throttle;
mod ticks;
mod timeout;
mod together;
mod try_map;
mod until;
mod zip;

pub use channel::Sender;
pub use filter::Predicate;
pub use from_iter::Replayable;
pub use map::Mapping;
pub(crate) use map::map_node;
pub use materialize::Notice;
pub(crate) use merge::Forward;
pub use one_to_one::OneToOne;
pub(crate) use overload::drop_when_busy_node;
pub use repeat::RepeatCount;
pub use sample::Paced;
pub use sink::{OnStop, Sink, SinkWriter};
pub use skip::SkipCount;
pub use source::{Read, Reject, Source, SourceInfo, SourceReader, SourceStream};
pub use take::TakeCount;
pub use together::Local;
pub(crate) use {
    debounce::Debounce, delay::Delay, interval::with_period, sample::Sample, throttle::Throttle,
    timeout::Timeout,
};

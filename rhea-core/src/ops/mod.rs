//! The operators, one a file. Each adds its methods to [`Stream`](crate::Stream).

mod filter;
mod from_iter;
mod map;
mod merge;
mod sink;
mod source;
mod take;

pub use filter::Predicate;
pub use map::Mapping;
pub(crate) use merge::Forward;
pub use sink::{OnStop, Sink, SinkWriter};
pub use source::{Read, Reject, Source, SourceInfo, SourceReader, SourceStream};
pub use take::TakeCount;

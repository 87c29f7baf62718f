//! Turns async code into sources and sinks, with batching, retries and counters.

mod fault;
mod retry;
mod sink;
mod source;
#[cfg(test)]
mod tests;

pub use fault::Fault;
pub use sink::{AsyncSink, RetryingSink, sink};
pub use source::{AsyncSource, RetryingSource, source};

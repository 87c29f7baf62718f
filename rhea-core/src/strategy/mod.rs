//! The traits behind the strategies that `rhea.toml` chooses by name.

mod profiler;
mod transport;

pub use profiler::*;
pub use transport::*;

//! The traits behind the strategies that `rhea.toml` chooses by name.

mod distribution;
mod evaluation;
mod optimizer;
mod profiler;
mod serializer;
mod transport;

pub use async_trait::async_trait;
pub use distribution::*;
pub use evaluation::*;
pub use optimizer::*;
pub use profiler::*;
pub use serializer::*;
pub use transport::*;

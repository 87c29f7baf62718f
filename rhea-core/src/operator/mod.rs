//! What an operator is: the full trait on erased batches, and a typed layer over it.

mod context;
mod output;
mod raw;
mod tally;
mod typed;

pub use context::Context;
pub(crate) use context::{Control, NodeInfo};
pub use output::Output;
pub use raw::RawOperator;
pub use tally::Tally;
pub use typed::{Operator, Typed};

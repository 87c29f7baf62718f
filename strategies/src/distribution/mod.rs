//! The built-in distributions: `local`, and a cluster over any transport.

mod cluster;
mod driver;
mod joining;
mod local;
mod variables;

pub use cluster::Cluster;
#[doc(hidden)]
pub use joining::join;
pub use local::Local;

//! The built-in distributions: `local`, and a cluster over any transport.

mod cluster;
mod driver;
mod local;
mod variables;

pub use cluster::Cluster;
pub use local::Local;

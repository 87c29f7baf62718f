//! The traits behind the strategies that `rhea.toml` chooses by name.

mod transport;

pub use transport::*;

//! The built-in profilers: `ping`, `vivaldi` and `static`.

mod coordinates;
mod fixed;
mod ping;
mod survey;
mod vivaldi;

pub use fixed::Static;
pub use ping::Ping;
pub use vivaldi::Vivaldi;

#[cfg(test)]
mod tests;

//! The README and `docs/`: every block of them is run or loaded. `src/manual.rs` has the Rust ones.

mod commands;
mod desk;
mod form;
mod page;
mod reference;
mod settings;

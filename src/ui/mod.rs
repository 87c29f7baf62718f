//! Sinks that show a stream in the dashboard, which `--ui` serves.
//!
//! ```
//! use rhea::{prelude::*, ui};
//!
//! let charge = Stream::from_iter([92.0, 91.5, 91.0]);
//! let sinks = [
//!     charge.sink(ui::gauge("Battery", 0.0..=100.0).unit("%")),
//!     charge.sink(ui::plot("Battery over time")),
//! ];
//! assert_eq!(Flow::new("battery", sinks).run()?.node("ui_gauge").unwrap().items_in, 3);
//! # Ok::<(), rhea::RunError>(())
//! ```
//!
//! None of them slows a flow. Each runs beside the node that feeds it, and keeps only what it would
//! show. Nothing is encoded or sent until a page asks, whichever machine serves that page.

mod server;
mod views;

pub(crate) use server::{Listener, Plans};
pub(crate) use views::keep_out_of_the_way;
pub use views::{
    Branches, Gauge, Image, Picture, Pixels, Plot, Plottable, Tree, Viewable, gauge, image, plot,
    tree,
};

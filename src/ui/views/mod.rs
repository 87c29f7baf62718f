//! What the four sinks share: a little state, which the flow updates and a page reads.

mod gauge;
mod image;
mod pixels;
mod plot;
mod plottable;
mod tree;

use std::sync::{Arc, Mutex};
use std::task::{self, Poll};

use bytes::Bytes;
pub use gauge::{Gauge, gauge};
pub use pixels::Pixels;
pub use plot::{Plot, plot};
pub use plottable::Plottable;
use rhea_core::graph::FlowGraph;
use rhea_core::operator::Context;
use rhea_core::ops::SinkWriter;
use rhea_core::status::Exhibit;
use rhea_core::sync::lock;
use rhea_core::{Clock, Result, Timestamp};
pub use tree::{Branches, Tree, tree};

pub use self::image::{Image, Picture, Viewable, image};

/// The operators of the four sinks, by which the page knows them too.
const OPS: [&str; 4] = [gauge::OP, image::OP, plot::OP, tree::OP];

/// Sees to it that no link ahead of one of these sinks can hold a flow up.
pub(crate) fn keep_out_of_the_way(graph: &mut FlowGraph) {
    let views: Vec<_> = graph.ids().filter(|&id| OPS.contains(&graph[id].op)).collect();
    views.into_iter().for_each(|id| graph.make_onlooker(id));
}

/// What a sink keeps. A copy is rendered, so that the flow never waits for a page.
pub trait View<T>: Clone + Send + 'static {
    /// Takes note of `items`, which came at `now`. It may take them out.
    fn absorb(&mut self, items: &mut Vec<T>, now: Timestamp);

    /// A line of JSON, and after it a picture if there is one.
    fn render(self) -> Bytes;
}

/// One of the dashboard's sinks, once it is open.
pub struct Showing<V> {
    view: Arc<Mutex<V>>,
    clock: Option<Arc<dyn Clock>>,
}

impl<V> Showing<V> {
    fn new(view: V) -> Self {
        Self { view: Arc::new(Mutex::new(view)), clock: None }
    }
}

struct Rendering<F>(F);

impl<F: Fn() -> Bytes + Send + Sync> Exhibit for Rendering<F> {
    fn render(&self) -> Bytes {
        self.0()
    }
}

impl<T, V: View<T>> SinkWriter<T> for Showing<V> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.clock = Some(cx.environment().clock.clone());
        let view = self.view.clone();
        cx.tally().exhibit(Arc::new(Rendering(move || {
            let copy = lock(&view).clone();
            copy.render()
        })));
        Ok(())
    }

    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let now = self.clock.as_ref().map_or(Timestamp::EPOCH, |clock| clock.arrival(clock.now()));
        lock(&self.view).absorb(items, now);
        items.clear();
        Poll::Ready(Ok(()))
    }
}

fn line(json: serde_json::Value) -> Bytes {
    format!("{json}\n").into()
}

/// The start of a name that came with an item, so that a view's size has a bound.
fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(120)]
}

#[cfg(test)]
mod tests;

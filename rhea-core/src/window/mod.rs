//! Windows: items grouped by time or by count, and summed up by an aggregate.

mod counts;
mod driver;
mod fifo;
mod front;
mod grid;
mod panes;
mod sessions;
mod shape;
mod split;
#[cfg(test)]
mod tests;
mod track;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use counts::{Counts, Order};
use driver::{Assigner, Driver, LATE};
pub(crate) use fifo::Fifo;
use grid::Grid;
use panes::{Panes, Role, Share};
use serde::{Deserialize, Serialize};
use sessions::Sessions;
use shape::Kind;
pub use shape::Window;
pub use split::Splittable;

use crate::agg::Aggregate;
use crate::batch::ItemType;
use crate::event_time::{has_arrival_times, known_lateness};
use crate::graph::{Factory, Node};
use crate::time::tick_of;
use crate::{Data, Key, Keyed, Stream, Timestamp};

/// The result of one window. Its time is the last instant of that window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Windowed<K, A> {
    /// The key of its items, which is `()` if they have none.
    pub key: K,
    /// The window's first instant.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    /// What the aggregate made of its items.
    pub value: A,
}

impl<K, A> Windowed<K, A> {
    /// The result `value` for `key`, of the window from `start` up to `end`.
    pub fn new(key: K, start: Timestamp, end: Timestamp, value: A) -> Self {
        Self { key, start, end, value }
    }
}

/// Items in windows, waiting for an [aggregate](Self::aggregate).
#[derive(Clone)]
#[must_use = "windows give results only through `aggregate`"]
pub struct Windows<K, T> {
    input: Keyed<K, T>,
    window: Window,
}

crate::brief_debug!([K, T] Windows<K, T> { input, window });

/// The results of windows over items of type `T`. It dereferences to their [`Stream`].
#[derive(Clone)]
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct WindowStream<K, A, T> {
    results: Stream<Windowed<K, A>>,
    late: Stream<T>,
}

crate::brief_debug!([K, A, T] WindowStream<K, A, T> { results });

impl<T: Data> Stream<T> {
    /// Groups all items into windows, under the key `()`. See [`Windows::aggregate`].
    #[track_caller]
    pub fn window(&self, window: Window) -> Windows<(), T> {
        self.key_by(|_| ()).window(window)
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Groups the items of each key into windows. See [`Windows::aggregate`].
    pub fn window(&self, window: Window) -> Windows<K, T> {
        Windows { input: self.clone(), window }
    }
}

impl<K: Key, T: Data> Windows<K, T> {
    /// Emits `aggregate` of each window's items when the window closes. Windows that close together
    /// come in order of end, then of key.
    /// ```text
    /// in:  --1--2--11-----------|          times; tumbling 10, count
    /// out: --------[0,10):2-----([10,20):1|)
    /// ```
    /// - **Completion:** completion closes every window. A stop closes none, and counts as dropped
    ///   the items that are in no result.
    /// - **Errors:** an error follows the windows that had closed, and discards the others. It fails
    ///   past `max_keys` keys with open windows, or `max_held` open windows.
    /// - **Backpressure:** holds partials, not items, and fires as fast as its consumers take.
    /// ```
    /// # use rhea_core::{Timestamp, Window, agg, secs, testing::collect};
    /// let sums = collect([(1, 5), (2, 6), (11, 7)], |s| {
    ///     s.event_time(|row| Timestamp::from_secs(row.0), secs(0))
    ///         .window(Window::tumbling(secs(10)))
    ///         .aggregate(agg::sum(|row: &(i64, i32)| row.1))
    ///         .map(|window| window.value)
    /// });
    /// assert_eq!(sums, [11, 7]);
    /// ```
    #[track_caller]
    pub fn aggregate<A: Aggregate<T>>(&self, aggregate: A) -> WindowStream<K, A::Output, T> {
        let (window, aggregate) = (self.window, Arc::new(aggregate));
        let mut node = match window.kind {
            Kind::Time { size, slide } => self.by_time(window.grid(size, slide), &aggregate),
            Kind::Session { gap } => self.by_session(gap, aggregate.clone()),
            Kind::Count { size, slide } => self.by_count(size, slide, aggregate.clone()),
        };
        node.params = format!("{window}: {}", aggregate.describe());
        node.fault = window.check().and_then(|()| aggregate.check()).err();
        node.hints.selectivity = Some(window.selectivity());
        let results =
            self.input.entries.then(node.output::<Windowed<K, A::Output>>().output::<T>());
        WindowStream { late: Stream::from_port(results.port().sibling(LATE)), results }
    }

    #[track_caller]
    fn by_time<A: Aggregate<T>>(&self, grid: Grid, aggregate: &Arc<A>) -> Node {
        let key_lateness = self.input.key_lateness;
        let factory = |role, lateness| {
            let aggregate = aggregate.clone();
            driven(lateness, move || {
                Panes::<K, T, A>::new(aggregate.clone(), grid, role, key_lateness)
            })
        };
        let mut node = node(factory(Role::Whole, known_lateness(self.input.port())), grid.step());
        if aggregate.is_commutative() && key_lateness.is_none() {
            node.set_facet(Splittable {
                partial: factory(Role::Partial, None),
                combining: factory(Role::Combine, None),
                share: ItemType::of::<Share<K, A::Partial>>(),
            });
        }
        node
    }

    #[track_caller]
    fn by_session<A: Aggregate<T>>(&self, gap: Duration, aggregate: Arc<A>) -> Node {
        let key_lateness = self.input.key_lateness;
        let make = move || Sessions::<K, T, A>::new(aggregate.clone(), gap, key_lateness);
        node(driven(known_lateness(self.input.port()), make), tick_of(gap))
    }

    #[track_caller]
    fn by_count<A: Aggregate<T>>(&self, size: usize, slide: usize, aggregate: Arc<A>) -> Node {
        let lateness = known_lateness(self.input.port());
        let order = match self.input.key_lateness {
            _ if lateness.or(self.input.key_lateness) == Some(Duration::ZERO) => Order::Arrival,
            Some(lateness) => Order::KeyTime(lateness),
            None if has_arrival_times(self.input.port()) => Order::Arrival,
            None => Order::StreamTime,
        };
        let make = move || Counts::<K, T, A>::new(aggregate.clone(), size, slide, order);
        node(driven(lateness, make), Duration::ZERO)
    }
}

fn driven<W: Assigner>(
    lateness: Option<Duration>,
    make: impl Fn() -> W + Send + Sync + 'static,
) -> Factory {
    Arc::new(move || Box::new(Driver::new(make(), lateness)))
}

/// A window's node, which wants arrival time to advance by `step`.
#[track_caller]
fn node(factory: Factory, step: Duration) -> Node {
    Node::from_factory("window", factory).per_key().with(|traits| traits.reads_time = Some(step))
}

impl<K, A, T> WindowStream<K, A, T> {
    /// The items that came after their window had closed, as those of an idle input may. They are
    /// counted whether or not this is used, and are in no result.
    pub fn late(&self) -> Stream<T> {
        self.late.clone()
    }
}

impl<K, A, T> Deref for WindowStream<K, A, T> {
    type Target = Stream<Windowed<K, A>>;
    fn deref(&self) -> &Self::Target {
        &self.results
    }
}

impl<K, A, T> From<WindowStream<K, A, T>> for Stream<Windowed<K, A>> {
    fn from(windows: WindowStream<K, A, T>) -> Self {
        windows.results
    }
}

impl<K, A, T> From<&WindowStream<K, A, T>> for Stream<Windowed<K, A>> {
    fn from(windows: &WindowStream<K, A, T>) -> Self {
        windows.results.clone()
    }
}

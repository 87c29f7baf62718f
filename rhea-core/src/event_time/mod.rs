//! `event_time`: items get their own times, and time advances with them.

mod per_key;
mod per_stream;
mod stamp;
mod upstream;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use per_key::PerKey;
use per_stream::PerStream;
use stamp::{LATE, REJECTS, Rules, Stamper, TimesOf};
pub(crate) use upstream::{has_arrival_times, is_in_order_of_arrival, known_lateness};

use crate::graph::{Factory, Node, Port};
use crate::keyed::Entry;
use crate::time::{readable, tick_of};
use crate::{Data, Error, Key, Keyed, Stream, Timestamp};

/// A stream whose items have their own times. It dereferences to that stream, `S`: a [`Stream`] or
/// a [`Keyed`] of `T`.
#[derive(Clone)]
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct EventTime<S, T> {
    stream: S,
    late: Stream<T>,
}

crate::brief_debug!([S: std::fmt::Debug, T] EventTime<S, T> { stream });

impl<T: Data> Stream<T> {
    /// Gives each item the time `time_of(item)`, in place of its time of arrival.
    ///
    /// The stream's time is then the greatest time seen less `lateness`. An item older than that is
    /// late: it is counted, and goes to [`late`](EventTime::late) instead.
    /// ```text
    /// in:   --10--8--3--12--|     lateness 5
    /// out:  --10--8-----12--|
    /// late: ---------3------|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** a panic in `time_of` becomes an error, behind the items before it.
    /// - **Backpressure:** holds nothing.
    /// ```
    /// # use rhea_core::{Timestamp, secs, testing::collect};
    /// let late = collect([10, 8, 3, 12], |s| {
    ///     s.event_time(|n| Timestamp::from_secs(*n), secs(5)).late()
    /// });
    /// assert_eq!(late, [3]);
    /// ```
    #[track_caller]
    pub fn event_time<I: Into<Timestamp>>(
        &self,
        time_of: impl Fn(&T) -> I + Send + Sync + 'static,
        lateness: Duration,
    ) -> EventTime<Self, T> {
        let times_of: TimesOf<T> = Arc::new(move |items, times| {
            times.extend(items.iter().map(|item| time_of(item).into()));
        });
        let setup = Setup::new(lateness, move |rules| {
            let times_of = times_of.clone();
            Arc::new(move || Box::new(PerStream::new(Stamper::new(times_of.clone(), rules))))
        });
        let node = setup.into_node().output::<T>().output::<T>().output::<T>();
        let stream: Self = self.then(node.with_facet(upstream::Lateness(lateness)));
        EventTime { late: Stream::from_port(stream.port().sibling(LATE)), stream }
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// [`Stream::event_time`] with a time for each key: an item is late only by the items of its own
    /// key, and a key's windows close by its own time. So one wrong clock harms no other key, and a
    /// file sorted by key reads as well as one sorted by time.
    ///
    /// - **Completion:** completes with its input.
    /// - **Errors:** fails past `max_keys`. A panic in `time_of` becomes an error.
    /// - **Backpressure:** holds one time for each key.
    /// ```
    /// # use rhea_core::{Timestamp, secs, testing::collect};
    /// let late = collect([('a', 50), ('b', 1), ('a', 2)], |s| {
    ///     s.key_by(|row| row.0).event_time(|row| Timestamp::from_secs(row.1), secs(0)).late()
    /// });
    /// assert_eq!(late, [('a', 2)]);
    /// ```
    #[track_caller]
    pub fn event_time<I: Into<Timestamp>>(
        &self,
        time_of: impl Fn(&T) -> I + Send + Sync + 'static,
        lateness: Duration,
    ) -> EventTime<Self, T> {
        let times_of: TimesOf<Entry<K, T>> = Arc::new(move |entries, times| {
            let time_of = |item| time_of(item).into();
            times.extend(entries.iter().map(|entry| entry.item().map_or(Timestamp::MIN, time_of)));
        });
        let time_to_live = self.time_to_live;
        let setup = Setup::new(lateness, move |rules| {
            let times_of = times_of.clone();
            Arc::new(move || {
                Box::new(PerKey::new(Stamper::new(times_of.clone(), rules), time_to_live))
            })
        });
        let mut node = setup.into_node().per_key();
        node.params.insert_str(0, "per key, ");
        node.outputs.push(Entry::<K, T>::with_ticks());
        let entries = self.entries.then(node.output::<T>().output::<T>());
        let late = Stream::from_port(entries.port().sibling(LATE));
        EventTime { stream: Self { entries, key_lateness: Some(lateness), time_to_live }, late }
    }
}

impl<S: Clone, T: Data> EventTime<S, T> {
    /// The items that came too late. They are counted whether or not this is used.
    pub fn late(&self) -> Stream<T> {
        self.late.clone()
    }

    /// Lets a live input that has been quiet for `quiet` stop holding time back. Its time then moves
    /// on from its last event with the clock, so that its last window closes. A file is never idle,
    /// and neither is an input that is not being read, or whose link is down.
    ///
    /// Where each key has its own time, a quiet key's time moves on in steps of `quiet`. With a
    /// [`time_to_live`](Keyed::time_to_live), a key that stays quiet for so long has all its windows
    /// closed and is forgotten.
    pub fn idle_after(&self, quiet: Duration) -> Self {
        let port = self.late.port();
        if quiet.is_zero() {
            port.node().fault = Some(
                Error::new("`idle_after` is zero").help("give it more than the gap between items"),
            );
        }
        if upstream::is_live_in_arrival_time(&port.inputs()[0]) {
            port.node().traits.reads_time = Some(tick_of(quiet));
            change(port, |rules| rules.idle_after = Some(quiet));
        }
        self.declare("idle_after", quiet)
    }

    /// Sets aside an item stamped more than `skew` ahead of the machine's clock, so that one wrong
    /// clock cannot make all else late. It is counted, and goes to [`rejects`](Self::rejects).
    pub fn reject_ahead(&self, skew: Duration) -> Self {
        change(self.late.port(), |rules| rules.reject_ahead = Some(skew));
        self.declare("reject_ahead", skew)
    }

    /// The items that [`reject_ahead`](Self::reject_ahead) set aside.
    pub fn rejects(&self) -> Stream<T> {
        Stream::from_port(self.late.port().sibling(REJECTS))
    }

    fn declare(&self, name: &str, value: Duration) -> Self {
        Self { late: self.late.parameter(name, readable(value)), stream: self.stream.clone() }
    }
}

impl<S, T> Deref for EventTime<S, T> {
    type Target = S;
    fn deref(&self) -> &S {
        &self.stream
    }
}

impl<T> From<EventTime<Self, T>> for Stream<T> {
    fn from(timed: EventTime<Self, T>) -> Self {
        timed.stream
    }
}

impl<T> From<&EventTime<Self, T>> for Stream<T> {
    fn from(timed: &EventTime<Self, T>) -> Self {
        timed.stream.clone()
    }
}

impl<K, T> From<EventTime<Self, T>> for Keyed<K, T> {
    fn from(timed: EventTime<Self, T>) -> Self {
        timed.stream
    }
}

/// The facet from which an `event_time` node is made anew when a rule is added.
#[derive(Clone)]
struct Setup {
    rules: Rules,
    make: Arc<dyn Fn(Rules) -> Factory + Send + Sync>,
}

impl Setup {
    fn new(lateness: Duration, make: impl Fn(Rules) -> Factory + Send + Sync + 'static) -> Self {
        let rules = Rules { lateness, idle_after: None, reject_ahead: None };
        Self { rules, make: Arc::new(make) }
    }

    #[track_caller]
    fn into_node(self) -> Node {
        Node::from_factory("event_time", (self.make)(self.rules))
            .params(format!("lateness = {}", readable(self.rules.lateness)))
            .with(|traits| traits.sets_time = true)
            .with_facet(self)
    }
}

fn change(port: &Port, set: impl FnOnce(&mut Rules)) {
    let mut node = port.node();
    let mut setup: Setup = node.facet().cloned().expect("an `event_time` node has its setup");
    set(&mut setup.rules);
    node.factory = (setup.make)(setup.rules);
    node.set_facet(setup);
}

//! The operators of a plain stream, with a copy for each key.

use std::time::Duration;

use super::Keyed;
use super::copies::{Copies, Lifetime};
use crate::graph::Node;
use crate::operator::Operator;
use crate::ops::{Catches, Delay, Newest, Throttle, Timeout, with_period};
use crate::stream::copies_of;
use crate::{Data, Key};

impl<K: Key, T: Data> Keyed<K, T> {
    /// Runs a copy of `operator` for each key, which starts with the key's first item.
    ///
    /// Each copy has its own state and deadline. One that reads time is told whenever its time
    /// advances, which in stream time costs a call for every key.
    ///
    /// - **Completion:** completes when its input and every copy have. A copy that completes earlier
    ///   ignores the further items of its key.
    /// - **Errors:** the error of any copy ends the stream. It fails past `max_keys`.
    /// - **Backpressure:** a copy that is not ready slows all keys. A copy that holds nothing is
    ///   dropped after its [`time_to_live`](Self::time_to_live).
    /// ```
    /// # use rhea_core::{Result, operator::{Operator, Output}, testing::collect};
    /// #[derive(Clone)]
    /// struct First;
    ///
    /// impl Operator<u8> for First {
    ///     type Out = u8;
    ///     fn on_item(&mut self, item: u8, out: &mut Output<'_, u8>) -> Result<()> {
    ///         out.push(item);
    ///         out.complete();
    ///         Ok(())
    ///     }
    /// }
    ///
    /// assert_eq!(collect([1, 3, 4, 6], |s| s.key_by(|n| n % 2).apply(First).values()), [1, 4]);
    /// ```
    #[track_caller]
    pub fn apply<O: Operator<T> + Clone>(&self, operator: O) -> Keyed<K, O::Out> {
        let handles_errors = operator.handles_errors();
        let node = self.copies("apply", operator, Lifetime::Lasting);
        self.stateful(if handles_errors { node.with_facet(Catches) } else { node })
    }

    /// [`Stream::delay`](crate::Stream::delay), keeping each item's key.
    #[track_caller]
    pub fn delay(&self, by: Duration) -> Self {
        let node = self.copies("delay", Delay::new(by), Lifetime::WhileHolding);
        self.then(node.params(format_args!("{by:?}")))
    }

    /// [`Stream::debounce`](crate::Stream::debounce) for each key.
    /// ```text
    /// in:  -a1-b1-a2------|
    /// out: --------b1-a2--|
    /// ```
    #[track_caller]
    pub fn debounce(&self, quiet: Duration) -> Self {
        let node = self.copies("debounce", Newest::debounced(quiet), Lifetime::WhileHolding);
        self.then(with_period(node, quiet))
    }

    /// [`Stream::sample`](crate::Stream::sample) for each key. All keys share the ticks, and come in
    /// order at each.
    #[track_caller]
    pub fn sample(&self, period: Duration) -> Self {
        let node = self.copies("sample", Newest::sampled(period), Lifetime::WhileHolding);
        self.then(with_period(node, period))
    }

    /// [`Stream::throttle`](crate::Stream::throttle) for each key. It remembers each key for its
    /// [`time_to_live`](Self::time_to_live).
    #[track_caller]
    pub fn throttle(&self, period: Duration) -> Self {
        let node = self.copies("throttle", Throttle::new(period), Lifetime::Lasting);
        self.stateful(with_period(node, period))
    }

    /// Fails when any key that has had an item then has none for `limit`. To hear which key is
    /// quiet and go on, use [`on_silence`](Self::on_silence).
    #[track_caller]
    pub fn timeout(&self, limit: Duration) -> Self {
        let node = self.copies("timeout", Timeout::new(limit), Lifetime::Lasting);
        self.stateful(with_period(node, limit))
    }

    #[track_caller]
    fn copies<O: Operator<T> + Clone>(
        &self,
        op: &'static str,
        fresh: O,
        lifetime: Lifetime,
    ) -> Node {
        let (reads_time, fresh) = (fresh.reads_time(), copies_of(fresh));
        let key_lateness = self.key_lateness;
        let time_to_live = self.time_to_live.filter(|_| lifetime == Lifetime::Lasting);
        Node::new(op, move || Copies::<K, T, O>::new(fresh(), lifetime, key_lateness, time_to_live))
            .with(|traits| traits.reads_time = reads_time)
    }
}

//! `debounce`.

use std::time::Duration;

use super::interval::with_period;
use super::newest::Newest;
use crate::{Data, Stream};

impl<T: Data> Stream<T> {
    /// Emits an item once `quiet` has passed with no newer one.
    /// ```text
    /// in:  -a-b------c-|
    /// out: ------b-----(c|)    (quiet = 3)
    /// ```
    /// - **Completion:** emits the item that it holds, and completes with its input.
    /// - **Errors:** an error discards that item. A duration of zero is refused.
    /// - **Backpressure:** holds one item.
    /// ```
    /// # use rhea_core::{millis, testing::{assert_marbles, live}};
    /// assert_marbles(&live::<char>("-a-b------c-|").debounce(millis(3)), "------b-----(c|)");
    /// ```
    #[doc(alias = "debounceTime")]
    #[track_caller]
    pub fn debounce(&self, quiet: Duration) -> Self {
        self.then(with_period(Self::node_of("debounce", move || Newest::debounced(quiet)), quiet))
    }
}

//! Where tumbling and sliding windows start and end.

use std::time::Duration;

use crate::Timestamp;

/// A pane is a stretch of time in which no window starts or ends, so its items share their windows.
/// There are at most two to a slide, however the slide divides the size.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The end of the first window that holds it. `None` between windows.
    pub due: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub size: Duration,
    pub slide: Duration,
    pub offset: Duration,
}

impl Grid {
    /// Whether an item can be in more than one window.
    #[inline]
    pub fn overlaps(&self) -> bool {
        self.slide < self.size
    }

    /// The greatest step on whose multiples every window starts and ends.
    pub fn step(&self) -> Duration {
        [self.slide, self.offset].into_iter().fold(self.size, crate::graph::common_step)
    }

    pub fn pane_of(&self, time: Timestamp) -> Bounds {
        let [size, slide, offset] =
            [self.size, self.slide, self.offset].map(|span| span.as_nanos().cast_signed());
        // No pane can end after the last instant.
        let time = i128::from(time.as_nanos().min(i64::MAX - 1));
        let last_start = time - (time - offset).rem_euclid(slide);
        let last_end = time - (time - offset - size).rem_euclid(slide);
        let clamp = |nanos: i128| {
            Timestamp::from_nanos(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        };
        Bounds {
            start: clamp(last_start.max(last_end)),
            end: clamp(last_start.min(last_end) + slide),
            due: (time < last_start + size).then(|| clamp(last_end + slide)),
        }
    }
}

//! The kinds of window, as a user describes them.

use std::fmt;
use std::time::Duration;

use super::grid::Grid;
use crate::time::readable;
use crate::{Error, Result, Timestamp, hours};

/// Item times span under 600 years.
const LONGEST: Duration = hours(24 * 365 * 200);
/// The most windows that one item may be in.
const MOST_OVERLAP: u128 = 10_000_000;

/// How items are grouped into windows.
///
/// A window of time is `[start, end)`. It fires once, when time reaches its end or the stream
/// completes, and not at all if it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Window {
    pub(super) kind: Kind,
    offset: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Time { size: Duration, slide: Duration },
    Session { gap: Duration },
    Count { size: usize, slide: usize },
}

impl Window {
    /// Windows of `size`, end to end, that start at its multiples from the Unix epoch.
    pub fn tumbling(size: Duration) -> Self {
        Self::sliding(size, size)
    }

    /// Windows of `size` that start at each multiple of `slide` from the Unix epoch. The cost of an
    /// item, and of a result, does not grow with their overlap. With a `slide` greater than `size`,
    /// the items between windows are in none.
    pub fn sliding(size: Duration, slide: Duration) -> Self {
        Self::of(Kind::Time { size, slide })
    }

    /// A window from an item until `gap` after the last that follows it by less than `gap`. Items
    /// exactly `gap` apart are in two sessions.
    pub fn session(gap: Duration) -> Self {
        Self::of(Kind::Session { gap })
    }

    /// Windows of `size` items, taken by time and ties by arrival. Completion closes a shorter one.
    ///
    /// Its bounds are its first item's time and the instant after its last item's.
    pub fn count(size: usize) -> Self {
        Self::sliding_count(size, size)
    }

    /// After every `slide` items, a window of the last `size`, or of all while there are fewer.
    /// Completion closes one more if items have come since.
    pub fn sliding_count(size: usize, slide: usize) -> Self {
        Self::of(Kind::Count { size, slide })
    }

    /// Starts tumbling or sliding windows later by `offset`: days from 06:00 UTC, say.
    pub fn offset(self, offset: Duration) -> Self {
        Self { offset, ..self }
    }

    fn of(kind: Kind) -> Self {
        Self { kind, offset: Duration::ZERO }
    }

    pub(super) fn grid(&self, size: Duration, slide: Duration) -> Grid {
        Grid { size, slide, offset: self.offset }
    }

    /// The start and end of each window that holds `time`. Only tumbling and sliding ones have any.
    pub(crate) fn around(&self, time: Timestamp) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let (size, slide, first) = match self.kind {
            Kind::Time { size, slide } => (size, slide, self.grid(size, slide).pane_of(time).due),
            _ => (Duration::ZERO, Duration::ZERO, None),
        };
        std::iter::successors(first, move |&end| Some(end + slide).filter(|next| *next > end))
            .map(move |end| (end - size, end))
            .take_while(move |(start, _)| *start <= time)
    }

    /// Whether its bounds follow from the time alone, so that machines agree on them.
    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.kind, Kind::Time { .. })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |cause: &str, help: &str| {
            Err(Error::new(format!("the window `{self}` {cause}")).help(help))
        };
        match self.kind {
            Kind::Time { size, slide } if size.is_zero() || slide.is_zero() => {
                refuse("has no length, or does not move", "give it a size and a slide above zero")
            }
            Kind::Time { size, slide } if size.max(slide).max(self.offset) > LONGEST => {
                refuse("spans more than 200 years", "use `fold` for a result over the whole stream")
            }
            Kind::Time { size, slide } if size.as_nanos() / slide.as_nanos() > MOST_OVERLAP => {
                refuse("puts each item in over 10 million windows", "give it a longer slide")
            }
            Kind::Session { gap: Duration::ZERO } => refuse("has no gap", "give it one above zero"),
            Kind::Count { size, slide } if size == 0 || slide == 0 => {
                refuse("has no items, or does not move", "give it a size and a slide above zero")
            }
            Kind::Session { .. } | Kind::Count { .. } if !self.offset.is_zero() => {
                refuse("has no fixed start to shift", "remove `.offset(..)`")
            }
            _ => Ok(()),
        }
    }

    /// A guess at the results for each item, for a key that has ten items a second.
    pub(super) fn selectivity(&self) -> f64 {
        match self.kind {
            Kind::Time { slide, .. } => (0.1 / slide.as_secs_f64()).min(0.5),
            Kind::Session { gap } => (0.02 / gap.as_secs_f64()).min(0.5),
            Kind::Count { slide, .. } => 1.0 / slide.max(1) as f64,
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Time { size, slide } if size == slide => write!(f, "tumbling {}", readable(size)),
            Kind::Time { size, slide } => {
                write!(f, "sliding {} every {}", readable(size), readable(slide))
            }
            Kind::Session { gap } => write!(f, "session {}", readable(gap)),
            Kind::Count { size, slide } if size == slide => write!(f, "{size} items"),
            Kind::Count { size, slide } => write!(f, "{size} items every {slide}"),
        }?;
        if self.offset.is_zero() { Ok(()) } else { write!(f, " offset {}", readable(self.offset)) }
    }
}

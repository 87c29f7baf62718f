//! Event patterns: "this, then that, unless the other, within 200 ms".
//!
//! Build a [`Pattern`], look for it with [`Stream::pattern`](crate::Stream::pattern), and say what
//! each match [emits](Matches::emit). [Join patterns](JoinPattern) are separate: they go by which
//! messages are there, not by their order or times.
//!
//! ```
//! # use rhea_core::{Pattern, secs, testing::collect};
//! let high = |celsius: &i32| (*celsius > 90).then_some(*celsius);
//! let rising = Pattern::first(high).then(high).next().when(|(a, b)| *b > *a).within(secs(10));
//! let rises = collect([95, 20, 93, 99], |s| s.pattern(rising).emit(|(a, b)| *b - *a).into());
//! assert_eq!(rises, [4, 6]);
//! ```

mod bindings;
mod builder;
mod detector;
mod join;
mod matcher;
mod matches;
mod program;
#[cfg(test)]
mod tests;
mod track;
mod tracks;
mod trailing;
mod waiting;

pub use bindings::{Append, At, Binding, Bindings, Emits, EndsInStep, Last, Match, NoLast};
pub use builder::Pattern;
pub use join::{Channel, Channels, JoinPattern, Outbox, Rule};
pub use matches::{Cut, MatchStream, Matches};
pub use program::Times;

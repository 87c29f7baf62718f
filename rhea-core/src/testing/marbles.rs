//! Streams drawn as text.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use super::{Harness, Script};
use crate::executor::End;
use crate::{Data, Error, Stream, millis};

/// How much longer than the expected diagram a stream is watched, in frames.
const AFTERMATH: u32 = 1000;

/// The notation of marble diagrams, in which each column is one frame of virtual time.
///
/// | Text | Meaning |
/// |---|---|
/// | `-` | A frame passes |
/// | `a`, `7` | An item, read with `FromStr` and shown with `Display` |
/// | `\|`, `#` | Completion, an error |
/// | `(a,10\|)` | Several things in the frame of the `(`, or an item of several characters |
/// | space | Nothing, to line diagrams up |
///
/// A group is as many frames wide as it has characters, so columns always line up. [`live`],
/// [`cold`] and [`assert_marbles`] use frames of one millisecond.
/// ```
/// # use rhea_core::{hours, minutes, testing::Marbles};
/// let marbles = Marbles::with_frame(minutes(10));
/// let heartbeat = marbles.live::<char>("-a--b------------c");
/// marbles.assert(&heartbeat.timeout(hours(1)), "-a--b-----#");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marbles {
    frame: Duration,
}

/// A live source that plays `diagram`. See [`Marbles`] and [`Script::live`].
#[track_caller]
pub fn live<T: Data + FromStr>(diagram: &str) -> Stream<T> {
    Marbles::default().live(diagram)
}

/// A source that plays `diagram` from its own start. See [`Marbles`] and [`Script::cold`].
#[track_caller]
pub fn cold<T: Data + FromStr>(diagram: &str) -> Stream<T> {
    Marbles::default().cold(diagram)
}

/// Panics unless `stream` does what `expected` shows. See [`Marbles`].
#[track_caller]
pub fn assert_marbles<T: Data + Display>(stream: &Stream<T>, expected: &str) {
    Marbles::default().assert(stream, expected);
}

impl Default for Marbles {
    fn default() -> Self {
        Self::with_frame(millis(1))
    }
}

impl Marbles {
    /// Diagrams whose columns are `frame` apart.
    ///
    /// # Panics
    /// If that is zero.
    #[track_caller]
    pub fn with_frame(frame: Duration) -> Self {
        assert!(!frame.is_zero(), "a frame must be longer than zero");
        Self { frame }
    }

    /// The timetable that `diagram` shows.
    ///
    /// # Panics
    /// If it cannot be read.
    #[track_caller]
    pub fn script<T: Data + FromStr>(self, diagram: &str) -> Script<T> {
        let mut script = Script::new([]);
        for (at, marble) in self.parse(diagram) {
            match marble {
                Marble::Complete => script.end = Some((at, Ok(()))),
                Marble::Error => script.end = Some((at, Err(Error::new("the diagram's error")))),
                Marble::Item(text) => match text.parse() {
                    Ok(item) => script.items.push((at, item)),
                    Err(_) => {
                        panic!("`{text}` in `{diagram}` is no `{}`", std::any::type_name::<T>())
                    }
                },
            }
        }
        script
    }

    /// A live source that plays `diagram`. See [`Script::live`].
    #[track_caller]
    pub fn live<T: Data + FromStr>(self, diagram: &str) -> Stream<T> {
        self.script(diagram).live()
    }

    /// A source that plays `diagram` from its own start. See [`Script::cold`].
    #[track_caller]
    pub fn cold<T: Data + FromStr>(self, diagram: &str) -> Stream<T> {
        self.script(diagram).cold()
    }

    /// Panics unless `stream` does what `expected` shows, at exactly those times, and nothing else
    /// for a further 1,000 frames.
    #[track_caller]
    pub fn assert<T: Data + Display>(self, stream: &Stream<T>, expected: &str) {
        let frames = u32::try_from(expected.len()).unwrap_or(u32::MAX).saturating_add(AFTERMATH);
        let recording = Harness::new(stream).run_to(self.frame.saturating_mul(frames)).recording();
        let items = recording.items.iter().map(|(at, item)| (*at, Marble::Item(item.to_string())));
        let mut actual: Vec<_> = items.collect();
        let mut note = String::new();
        match recording.end {
            Some((at, End::Complete)) => actual.push((at, Marble::Complete)),
            Some((at, End::Error(error))) => {
                actual.push((at, Marble::Error));
                note = format!("\nthe error: {error}");
            }
            Some((_, End::Stop)) | None => {}
        }
        if let Some(difference) = self.difference(&self.parse(expected), &actual) {
            panic!("the stream is not as drawn\n{difference}{note}");
        }
    }

    #[track_caller]
    fn parse(self, diagram: &str) -> Vec<Event> {
        let (mut events, mut columns) =
            (Vec::new(), (0..).zip(diagram.chars().filter(|c| *c != ' ')));
        while let Some((column, symbol)) = columns.next() {
            let mut text = String::from(symbol);
            while symbol == '(' && !text.ends_with(')') {
                let Some((_, next)) = columns.next() else { panic!("`{diagram}` lacks a `)`") };
                text.push(next);
            }
            assert!(symbol != ')', "`{diagram}` lacks a `(`");
            let at = self.frame.saturating_mul(column);
            let text = text.trim_matches(['(', ')']).replace('|', ",|").replace('#', ",#");
            for piece in text.split(',').filter(|piece| !matches!(*piece, "" | "-")) {
                let ended = matches!(events.last(), Some((_, Marble::Complete | Marble::Error)));
                assert!(!ended, "`{diagram}` goes on after its end");
                events.push(match piece {
                    "|" => (at, Marble::Complete),
                    "#" => (at, Marble::Error),
                    item => (at, Marble::Item(item.to_owned())),
                });
            }
        }
        events
    }

    /// Both diagrams, one above the other, and the first thing that differs.
    fn difference(self, expected: &[Event], actual: &[Event]) -> Option<String> {
        let place =
            (0..expected.len().max(actual.len())).find(|&n| expected.get(n) != actual.get(n))?;
        let pair = [expected.get(place), actual.get(place)];
        let column = pair.iter().flatten().map(|(at, _)| self.column(*at)).min()?;
        let [wanted, got] = pair.map(|event| match event {
            Some((at, Marble::Item(item))) => format!("`{item}` at {at:?}"),
            Some((at, Marble::Complete)) => format!("completion at {at:?}"),
            Some((at, Marble::Error)) => format!("an error at {at:?}"),
            None => "nothing more".to_owned(),
        });
        let (expected, actual) = (self.draw(expected), self.draw(actual));
        let indent = " ".repeat(column);
        Some(format!(
            "expected: {expected}\n  actual: {actual}\n          {indent}^ expected {wanted}, got {got}"
        ))
    }

    fn column(self, at: Duration) -> usize {
        (at.as_nanos() / self.frame.as_nanos()) as usize
    }

    fn draw(self, events: &[Event]) -> String {
        let mut diagram = String::new();
        for frame in events.chunk_by(|a, b| self.column(a.0) == self.column(b.0)) {
            let gap = self.column(frame[0].0).saturating_sub(diagram.chars().count());
            let marbles = frame.iter().map(|(_, marble)| match marble {
                Marble::Item(item) => item,
                Marble::Complete => "|",
                Marble::Error => "#",
            });
            let text = marbles.collect::<Vec<_>>().join(",").replace(",|", "|").replace(",#", "#");
            diagram += &"-".repeat(gap);
            diagram += &if text.chars().count() == 1 { text } else { format!("({text})") };
        }
        diagram
    }
}

type Event = (Duration, Marble);

#[derive(PartialEq)]
enum Marble {
    Item(String),
    Complete,
    Error,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(actual: &str, expected: &str) -> String {
        let panic = std::panic::catch_unwind(|| assert_marbles(&live::<i32>(actual), expected));
        panic.unwrap_err().downcast_ref::<String>().unwrap().clone()
    }

    #[test]
    fn a_group_is_one_moment_and_as_wide_as_it_is_drawn() {
        let script = Marbles::default().script::<i32>("  -1(20,-3)-(4|)");
        let items = [(1, 1), (2, 20), (2, -3), (10, 4)].map(|(at, item)| (millis(at), item));
        assert_eq!((script.items, script.end), (items.to_vec(), Some((millis(10), Ok(())))));
    }

    #[test]
    fn a_mismatch_is_drawn_with_its_first_difference_marked() {
        let lines = [
            "the stream is not as drawn",
            "expected: -1--2--(3|)",
            "  actual: -1---2-(3|)",
            "              ^ expected `2` at 4ms, got `2` at 5ms",
        ];
        assert_eq!(complaint("-1---2-(3|)", "-1--2--(3|)"), lines.join("\n"));
    }

    #[test]
    fn a_wrong_end_or_a_later_item_is_a_mismatch() {
        assert!(complaint("-1#", "-1|").contains("got an error at 2ms\nthe error: node `script`"));
        assert!(complaint("-1----2", "-1").contains("expected nothing more, got `2`"));
        assert!(complaint("-1", "-1|").contains("got nothing more"));
    }

    #[test]
    fn a_diagram_that_cannot_be_read_says_why() {
        assert!(complaint("-(1", "").contains("lacks a `)`"));
        assert!(complaint("-|1", "").contains("after its end"));
        assert!(complaint("-x", "").contains("`x` in `-x` is no `i32`"));
    }

    #[test]
    fn cold_counts_from_its_own_start_and_live_from_that_of_the_flow() {
        assert_marbles(&live::<char>("--|").concat(cold("-a--b|")), "---a--b|");
        assert_marbles(&live::<char>("--|").concat(live("-a--b|")), "--a-b|");
    }
}

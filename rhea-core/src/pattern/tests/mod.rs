//! Tests of event patterns and join patterns.

mod enumeration;
mod joins;
mod limits;
mod model;
mod steps;
mod time;

use crate::{Stream, Timestamp, millis};

/// A letter, and its time in milliseconds.
type Event = (char, i64);

/// The events of `text`, one character a millisecond. A `-` is no event.
fn events(text: &str) -> Stream<Event> {
    let events: Vec<_> = text.chars().zip(0..).filter(|(letter, _)| *letter != '-').collect();
    in_event_time(&Stream::from_iter(events))
}

fn in_event_time(events: &Stream<Event>) -> Stream<Event> {
    events.event_time(|event| Timestamp::from_millis(event.1), millis(0)).into()
}

/// A step that binds the time of `letter`.
fn on(letter: char) -> impl Fn(&Event) -> Option<i64> + Copy {
    move |event| (event.0 == letter).then_some(event.1)
}

fn is(letter: char) -> impl Fn(&Event) -> bool + Copy {
    move |event| event.0 == letter
}

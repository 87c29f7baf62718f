//! Finds gestures in the events of a mouse.

mod patterns;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use rhea::Endpoint;
use rhea::prelude::*;

use self::patterns::{Input, Kind};

/// Prints the moves of a mouse that belong to a gesture, as lines of {t, x, y}. Without --input, it
/// looks at a short made-up session.
#[derive(Parser)]
#[command(name = "gestures")]
struct Options {
    /// Rows of {t, kind, x, y}: t in seconds, and kind one of down, up, move, shift_down, shift_up
    #[arg(long, value_name = "FILE")]
    input: Option<Endpoint>,
    /// The gesture to look for
    #[arg(long, value_enum, default_value_t = Gesture::Drag)]
    pattern: Gesture,
    /// How far out of order rows may be
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    lateness: Duration,
    #[command(flatten)]
    rhea: rhea::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Gesture {
    /// Each move while the button is down
    Drag,
    /// Each move while the button and shift are down
    ShiftDrag,
    /// A drag, until it pauses for more than 0.2 s
    TimedDrag,
    /// Each move of a drag whose y is the greatest of the last millisecond
    Spike,
}

/// A drag with a jolt in it, then shift, then a pause.
fn made_up() -> Stream<Input> {
    let rows = [
        (0.0, Kind::Move, 10, 10),
        (0.1, Kind::Down, 10, 10),
        (0.2, Kind::Move, 20, 30),
        (0.2005, Kind::Move, 21, 12),
        (0.25, Kind::ShiftDown, 21, 12),
        (0.3, Kind::Move, 30, 14),
        (0.8, Kind::Move, 40, 16),
        (0.85, Kind::ShiftUp, 40, 16),
        (0.9, Kind::Move, 50, 18),
        (1.0, Kind::Up, 50, 18),
        (1.1, Kind::Move, 60, 20),
    ];
    Stream::from_iter(rows.map(|(t, kind, x, y)| Input {
        t,
        kind,
        x: Some(x.into()),
        y: Some(y.into()),
    }))
}

pub(crate) fn main() -> ExitCode {
    let options = Options::parse();
    let rows = options.input.map_or_else(made_up, |input| input.read().into());
    let mouse = rows.name("input").event_time(patterns::time_of, options.lateness);
    let found = match options.pattern {
        Gesture::Drag => patterns::drag(&mouse),
        Gesture::ShiftDrag => patterns::shift_drag(&mouse),
        Gesture::TimedDrag => patterns::timed_drag(&mouse),
        Gesture::Spike => patterns::spike(&mouse),
    };
    let printed = found.name("gesture").sink(files::jsonl("-")).name("output");
    Flow::new("gestures", [printed]).args(options.rhea).main()
}

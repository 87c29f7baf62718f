//! Four gestures of a mouse, after the programs in Oliver Bračevac's talk on CorrL (REBLS 2015).

use rhea::prelude::*;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Down,
    Up,
    Move,
    ShiftDown,
    ShiftUp,
}

/// A row of the input. `t` is in seconds, and only a move needs a position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    #[serde(deserialize_with = "seconds")]
    pub t: f64,
    pub kind: Kind,
    pub x: Option<f64>,
    pub y: Option<f64>,
}

/// A row of the output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub t: f64,
    #[serde(serialize_with = "plainly")]
    pub x: f64,
    #[serde(serialize_with = "plainly")]
    pub y: f64,
}

/// Rejects a row whose time no timestamp can hold, which would make all later rows late.
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let t = f64::deserialize(deserializer)?;
    if t.abs() < 9e9 { Ok(t) } else { Err(D::Error::custom("`t` is not a time in seconds")) }
}

/// Writes a whole pixel as `712`, not `712.0`.
fn plainly<S: Serializer>(pixel: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match *pixel as i32 {
        whole if f64::from(whole) == *pixel && serializer.is_human_readable() => {
            serializer.serialize_i32(whole)
        }
        _ => serializer.serialize_f64(*pixel),
    }
}

/// In whole microseconds, so that the error of a float decides no gesture.
pub fn time_of(input: &Input) -> Timestamp {
    Timestamp::from_nanos(((input.t * 1e6).round() as i64).saturating_mul(1000))
}

fn down(input: &Input) -> Option<()> {
    (input.kind == Kind::Down).then_some(())
}

fn shift(input: &Input) -> Option<()> {
    (input.kind == Kind::ShiftDown).then_some(())
}

fn moved(input: &Input) -> Option<Point> {
    (input.kind == Kind::Move).then_some(Point { t: input.t, x: input.x?, y: input.y? })
}

fn up(input: &Input) -> bool {
    input.kind == Kind::Up
}

fn shift_up(input: &Input) -> bool {
    input.kind == Kind::ShiftUp
}

/// Each move while the button is down.
pub fn drag(mouse: &Stream<Input>) -> Stream<Point> {
    let drag = Pattern::first(down).then(moved).unless(up);
    mouse.pattern(drag).emit(|(_, to)| *to).into()
}

/// Each move while both the button and shift are down, whichever came first.
pub fn shift_drag(mouse: &Stream<Input>) -> Stream<Point> {
    let drag = Pattern::first(down).and(shift).then(moved).unless(up).unless(shift_up);
    mouse.pattern(drag).emit(|(.., to)| *to).into()
}

/// A drag that ends when it pauses for more than 0.2 s.
pub fn timed_drag(mouse: &Stream<Input>) -> Stream<Point> {
    let drag = Pattern::first(down)
        .last::<Point>()
        .unless_when(|now, (_, last)| last.is_some_and(|last| now.time > last.time + millis(200)))
        .then(moved)
        .unless(up);
    mouse.pattern(drag).emit(|(.., to)| *to).into()
}

/// Each move of a drag whose `y` is the greatest of the last millisecond.
pub fn spike(mouse: &Stream<Input>) -> Stream<Point> {
    let spike = Pattern::first(down)
        .then(moved)
        .trailing(moved, agg::max(|to: &Point| to.y), millis(1))
        .when(|(_, to, greatest)| Some(to.y) == greatest)
        .unless(up);
    mouse.pattern(spike).emit(|(_, to, _)| *to).into()
}

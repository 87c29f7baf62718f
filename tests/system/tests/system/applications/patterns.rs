//! The `gestures` and `frames` examples, as programs.

use std::path::Path;

use rhea_system_tests::shared::shared;
use serde_json::Value;

use super::run;

/// A time in milliseconds, and a position.
type Point = (i64, i64, i64);

fn gestures(arguments: &[&str]) -> Vec<Point> {
    let (exit, _directory) = run("gestures", arguments);
    let point = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        let millis = (row["t"].as_f64().unwrap() * 1e3).round() as i64;
        (millis, row["x"].as_i64().unwrap(), row["y"].as_i64().unwrap())
    };
    exit.assert(0, &[]).stdout.lines().map(point).collect()
}

/// The state and the point of each row of a raw trace.
fn raw_rows(path: &Path) -> Vec<(String, Point)> {
    let row = |line: &str| {
        let [_, time, _, state, x, y] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!("a row has six cells: {line}")
        };
        let millis = (time.parse::<f64>().unwrap() * 1e3).round() as i64;
        (state.to_owned(), (millis, x.parse().unwrap(), y.parse().unwrap()))
    };
    std::fs::read_to_string(path).unwrap().lines().skip(1).map(row).collect()
}

#[test]
fn gestures_finds_the_drags_that_real_traces_mark() {
    for (name, count) in [("a", 79), ("b", 71)] {
        let Some(trace) = shared(&format!("data/mouse/balabit-{name}.csv")) else { return };
        let rows = raw_rows(&trace.with_extension("raw.csv"));
        let (mut drags, mut timed, mut spikes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut previous, mut has_paused) = (None, false);
        for (place, (state, point)) in rows.iter().enumerate() {
            if state == "Pressed" {
                (previous, has_paused) = (None, false);
            } else if state == "Drag" {
                drags.push(*point);
                has_paused |= previous.replace(point.0).is_some_and(|time| point.0 - time > 200);
                timed.extend((!has_paused).then_some(*point));
                let mut moves =
                    rows[..place].iter().filter(|row| row.0 == "Drag" || row.0 == "Move");
                let is_topped = moves.any(|(_, other)| other.0 == point.0 && other.2 > point.2);
                spikes.extend((!is_topped).then_some(*point));
            }
        }
        assert_eq!(drags.len(), count);
        let found = |pattern| gestures(&["--input", trace.to_str().unwrap(), "--pattern", pattern]);
        assert_eq!(found("drag"), drags);
        assert_eq!(found("timed-drag"), timed);
        assert_eq!(found("spike"), spikes);
        assert_eq!(found("shift-drag"), []);
    }
}

#[test]
fn gestures_tells_the_four_patterns_apart_with_no_input() {
    let xs = |arguments| Vec::from_iter(gestures(arguments).iter().map(|point| point.1));
    assert_eq!(xs(&[]), [20, 21, 30, 40, 50]);
    assert_eq!(xs(&["--pattern", "shift-drag"]), [30, 40]);
    assert_eq!(xs(&["--pattern", "timed-drag"]), [20, 21, 30]);
    assert_eq!(xs(&["--pattern", "spike"]), [20, 30, 40, 50]);
}

#[test]
fn gestures_takes_shift_first_and_without_a_position_and_goes_on_after_a_bad_row() {
    let directory = tempfile::tempdir().unwrap();
    let csv = "t,kind,x,y\n1,shift_down,,\n2,down,0,0\n3,wiggle,0,0\n1e300,up,,\n4.5,move,7,8\n";
    let jsonl = r#"{"t":1,"kind":"shift_down"}
        {"t":2,"kind":"down","x":0,"y":0}
        {"t":3,"kind":"wiggle"}
        {"t":1e300,"kind":"up"}
        {"t":4.5,"kind":"move","x":7,"y":8}"#;
    for (name, text) in [("rows.csv", csv), ("rows.jsonl", jsonl)] {
        let path = directory.path().join(name);
        std::fs::write(&path, text).unwrap();
        let (exit, _) =
            run("gestures", &["--input", path.to_str().unwrap(), "--pattern", "shift-drag"]);
        assert_eq!(exit.assert(0, &["wiggle"]).stdout, "{\"t\":4.5,\"x\":7,\"y\":8}\n");
    }
    run("gestures", &["--pattern", "wave"]).0.assert(2, &["timed-drag"]);
    run("gestures", &["--input", "missing.csv"]).0.assert(1, &["missing.csv"]);
}

#[test]
fn frames_prints_every_frame_once_in_order_and_in_chunks() {
    let some = ["--count", "1001", "--chunk", "7", "--seed", "9"];
    for (arguments, count, size) in [(&[][..], 30, 4), (&some, 1001, 7), (&["--count", "0"], 0, 4)]
    {
        let (exit, _) = run("frames", arguments);
        let lines = exit.assert(0, &[]).stdout.lines();
        let chunks: Vec<Vec<u64>> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(chunks, Vec::from_iter(0..count).chunks(size).collect::<Vec<_>>());
    }
}

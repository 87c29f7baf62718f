//! JSON Lines, and rows as the user's own types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::*;
use crate::files::typed;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    taken_at: Timestamp,
    id: String,
    count: u32,
    celsius: Option<f64>,
    ok: bool,
    #[serde(default)]
    note: String,
}

fn rows<T: rhea_core::Data>(name: &str, text: &str) -> Outcome<T> {
    run(name, text, |reader| typed::open(&reader))
}

#[test]
fn each_cell_is_read_as_its_field_asks() {
    let text = "Log\nTaken At;ID;Count;Celsius;OK;Spare\n13.01.1970 00:00;007;1 200;21,5;TRUE\n\
                14.01.1970 00:00;x;3,0;;no\n15.01.1970 00:00;x;3,5;;no\n";
    let outcome = rows::<Sample>("a.csv", text);
    let sample = |day: i64, id: &str, count, celsius, ok| {
        let taken_at = Timestamp::from_secs(day * 86_400);
        Sample { taken_at, id: id.into(), count, celsius, ok, note: String::new() }
    };
    assert_eq!(
        outcome.items(),
        [sample(12, "007", 1200, Some(21.5), true), sample(13, "x", 3, None, false)]
    );
    assert_eq!(outcome.rejects[0].cause, "column `Count`: `3,5` is not a whole number");
}

#[test]
fn a_field_without_a_column_fails_at_once() {
    rows::<Sample>("a.csv", "taken_at,id,cuont,ok\n1,a,2,true\n")
        .assert_fails("did you mean `cuont`?");
}

#[test]
fn tuples_and_maps_need_no_field_names() {
    let text = "A title\n\nname;mass\nx;2,5\ny;3\n";
    assert_eq!(
        rows::<(String, f64)>("a.csv", text).items(),
        [("x".into(), 2.5), ("y".into(), 3.0)]
    );
    assert_eq!(rows::<BTreeMap<String, String>>("a.csv", text).items()[0]["mass"], "2,5");
    assert_eq!(rows::<(f64,)>("a.csv", "mass\n2,5\n3,5\n").items(), [(2.5,), (3.5,)]);
}

#[test]
fn a_bad_line_of_json_is_rejected_with_its_number() {
    let outcome = rows::<Vec<u8>>("a.jsonl", "\u{feff}[1]\r\n\r\n[2\r\n[300]\r\n[4],");
    assert_eq!((outcome.items(), outcome.lines()), (vec![vec![1], vec![4]], vec![3, 4]));
}

#[test]
fn dotted_paths_reach_into_objects_and_arrays() {
    let text = r#"{"at":{"s":1568981880.363326072},"id":7,"imu":{"x":[],"a":[1,2.5]}}
        {"imu":{"a":[0,"3,5"]},"ID":"\u00e9","at.s":"1970-01-01 00:00:02"}
        {"at":{"s":3},"id":"a","imu":{"a":[0,null]}}
        {"at":{"s":3},"id":"a","imu":{"a":[0,1]}} trailing"#;
    let columns = Columns::new("at.s", "imu.a.1").key("id");
    let outcome = run("a.jsonl", text, |reader| columns.open(&reader, |it| it));
    let first = Reading::new(Timestamp::from_nanos(1_568_981_880_363_326_072), "7", 2.5);
    assert_eq!((outcome.items(), outcome.lines()), (vec![first, reading(2, "é", 3.5)], vec![3, 4]));
}

#[test]
fn json_without_a_readable_line_says_why() {
    read("a.jsonl", r#"{"time":1,"kye":"a","keys":{},"value":2}"#)
        .assert_fails("no field `key`, only `kye`, `time`, `value`");
    read("a.jsonl", r#"[{"time":1,"key":"a","value":2}]"#).assert_fails("jq -c '.[]'");
    read("a.jsonl", "time,key,value\n").assert_fails("it is not JSON");
}

//! Reports and recordings of the first release stay readable, and newer ones are refused.

use std::path::{Path, PathBuf};

use rhea::msgs::sensor_msgs::LaserScan;
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea::{Args, Status, mcap};
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Whether `whole` has every field of `part`, with the same value.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|it| contains(it, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| contains(a, b))
        }
        _ => whole == part,
    }
}

#[test]
fn a_report_of_format_1_is_read_whole_and_a_newer_one_is_refused() {
    let (path, directory) = (fixture("report-1.json"), tempfile::tempdir().unwrap());
    let mut stored: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let mut read = json!(serde_json::from_value::<Status>(stored.clone()).unwrap());
    read["format"] = json!(1);
    assert!(contains(&read, &stored), "{read:#}");

    let written = directory.path().join("report.json");
    let run_from = |report: &Path| {
        let mut args = Args::default();
        (args.plan_from, args.report) = (Some(report.into()), Some(written.clone()));
        Flow::new("sensors", [Stream::just(1).sink(Recorder::new())]).args(args).run()
    };
    run_from(&path).unwrap();
    assert!(std::fs::read_to_string(&written).unwrap().starts_with("{\n  \"format\": 1,"));

    (stored["format"], stored["nodes"]) = (json!(2), json!("in another shape"));
    std::fs::write(&written, stored.to_string()).unwrap();
    let refusal = run_from(&written).unwrap_err();
    assert!(refusal.is_refusal(), "{refusal}");
    assert!(refusal.to_string().contains("a newer Rhea wrote it in format 2"), "{refusal}");
}

#[test]
fn a_recording_of_version_0_is_read_whole_and_a_newer_one_is_refused() {
    let (path, directory) = (fixture("recording-0.mcap"), tempfile::tempdir().unwrap());
    let scans = mcap::read::<LaserScan>(&path, "/scan").map(|scan| (scan.range_max, scan.ranges));
    assert_eq!(scans.to_vec().unwrap(), [(8.0, vec![0.5, 1.5]), (8.0, vec![2.5])]);
    let readings = mcap::read::<Value>(&path, "/readings").to_vec().unwrap();
    assert_eq!(readings, [json!({"celsius": 21.5}), json!({"celsius": 22.0})]);
    assert_eq!(mcap::Reader::new(&path).items::<Value>().to_vec().unwrap().len(), 4);

    let (mut bytes, newer) = (std::fs::read(path).unwrap(), directory.path().join("newer.mcap"));
    bytes[5] = b'1';
    std::fs::write(&newer, bytes).unwrap();
    let error = mcap::read::<Value>(&newer, "/readings").to_vec().unwrap_err();
    assert!(error.cause().contains("is in version 1 of MCAP"), "{error}");
}

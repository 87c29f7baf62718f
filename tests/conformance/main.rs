//! Runs flows whose results other engines computed, through the public API and in virtual time.
//!
//! `RHEA_CASES=FILE cargo test --test conformance` runs a file of cases, one JSON object a line.
//! Without the variable it runs those in `../shared/conformance`.

mod functions;
mod pattern;
mod pool;
mod stream;
mod window;

use std::path::{Path, PathBuf};

use rhea::config::Config;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Why a case failed, if it did.
type Outcome<T = ()> = Result<T, String>;

#[test]
fn every_case_gives_the_expected_result() {
    let (mut cases, mut failures) = (0, Vec::new());
    for file in files() {
        let text = std::fs::read_to_string(&file)
            .unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
        assert!(!text.trim().is_empty(), "{} has no cases", file.display());
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            cases += 1;
            if let Err(failure) = check(line) {
                failures.push(format!("{}:{number}: {failure}", file.display()));
            }
        }
    }
    assert!(
        failures.is_empty(),
        "{}\n{} of {cases} cases failed",
        failures.join("\n"),
        failures.len()
    );
    println!("{cases} cases passed");
}

#[test]
fn a_wrong_result_or_anything_unknown_is_a_failure() {
    let case = r#"{"id":"x","kind":"stream","inputs":[],"flow":{"op":"timer","d":5},
                   "expect":{"items":[[5,0]],"end":"complete","at":5}}"#;
    assert_eq!(check(case), Ok(()));
    for (right, wrong, complaint) in [
        ("[5,0]", "[5,1]", "expected"),
        ("[5,0]", "[4,0]", "expected"),
        ("complete", "error", "expected"),
        (r#""at":5"#, r#""at":6"#, "expected"),
        ("stream", "river", "kind"),
        ("timer", "egg_timer", "unknown variant"),
        (r#""d":5"#, r#""d":5,"jitter":1"#, "unknown field"),
        (r#""inputs""#, r#""note":1,"inputs""#, "unknown field"),
        (r#""timer","d":5"#, r#""input","n":0"#, "no input"),
    ] {
        let failure = check(&case.replace(right, wrong)).unwrap_err();
        assert!(failure.contains(complaint), "{wrong}: {failure}");
    }
}

fn files() -> Vec<PathBuf> {
    if let Some(file) = std::env::var_os("RHEA_CASES") {
        return vec![file.into()];
    }
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/conformance");
    if !shared.exists() && std::env::var_os("RHEA_REQUIRE_SHARED").is_none() {
        eprintln!("skipped: {} is missing", shared.display());
        return Vec::new();
    }
    ["streams.jsonl", "windows.jsonl", "patterns.jsonl"].map(|name| shared.join(name)).into()
}

fn check(line: &str) -> Outcome {
    let mut case: Map<String, Value> =
        serde_json::from_str(line).map_err(|error| error.to_string())?;
    let (Some(Value::String(id)), Some(Value::String(kind))) =
        (case.remove("id"), case.remove("kind"))
    else {
        return Err("the case lacks an `id` or a `kind`".into());
    };
    let outcome = match kind.as_str() {
        "stream" => check_with(case, stream::check),
        "window" => check_with(case, window::check_window),
        "join" => check_with(case, window::check_join),
        "pattern" => check_with(case, pattern::check),
        _ => Err(format!("the kind `{kind}` is not supported")),
    };
    outcome.map_err(|failure| format!("{id}: {failure}"))
}

/// Checks a case with the default configuration, with the smallest batches and, if it is keyed,
/// on pools.
fn check_with<C: DeserializeOwned>(
    case: Map<String, Value>,
    check: fn(&C, &Config) -> Outcome,
) -> Outcome {
    let is_keyed = case.get("keyed") == Some(&Value::Bool(true));
    let case = serde_json::from_value(case.into()).map_err(|error| error.to_string())?;
    let mut config = Config::default();
    for batch_items in [config.limits.batch_items, 1, 2] {
        config.limits.batch_items = batch_items;
        check(&case, &config)
            .map_err(|failure| format!("with batches of {batch_items}, {failure}"))?;
    }
    for (workers, config) in pool::configs().filter(|_| is_keyed) {
        check(&case, &config).map_err(|failure| format!("on {workers} workers, {failure}"))?;
    }
    Ok(())
}

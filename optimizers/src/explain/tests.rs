use rhea_core::Stream;
use rhea_core::config::{Delivery, WhenFull};
use serde_json::{Value, json};

use super::{ExplainFormat, bytes_per_second};
use crate::Planned;
use crate::testing::*;

fn planned(name: &str) -> Planned {
    let config = fleet(&["server:store", "edge:sensors"], &[("edge", "server", 40)]);
    let kept = numbers().needs("sensors").filter(|n| n % 2 == 0).name(name);
    plan(&[sink(&kept.scan(0u64, |sum, n| sum + n).on("server"))], &config)
}

#[test]
fn text_gives_the_graph_the_rewrites_and_a_reason_for_each_node() {
    let text = planned("even").explain(ExplainFormat::Text);
    let (written, rest) = text.split_once("\n\n").unwrap();
    assert!(
        written.contains(&format!("\n  even: filter <- from_iter  ({}:", file!())),
        "{written}"
    );
    let expected = "\
Rewrites
  granularity: fuse_into_producer on even, from_iter

Machine edge, fragment 0: 1 step
  from_iter                  the only machine that offers `sensors`
 +even: filter <- from_iter  cheapest here: on `server` the cost would rise by 1600000

Machine server, fragment 0: 2 steps
  scan <- even               pinned here
  sink <- scan               a source, sink or effect with no constraint runs on the coordinator

Links
  even -> scan: edge to server, about 40 kB/s, round trip 40.0 ms (configured)

Cost 1600000 (bytes a second x ms). Links carry an estimated 40 kB/s; without passes, 80 kB/s.
";
    assert_eq!(rest, expected);
}

#[test]
fn json_has_the_fields_that_scripts_rely_on() {
    let json: Value = serde_json::from_str(&planned("even").explain(ExplainFormat::Json)).unwrap();
    let pick =
        |value: &Value, keys: &[&str]| keys.iter().map(|key| value[key].clone()).collect::<Value>();
    let node = pick(&json["nodes"][1], &["id", "name", "op", "machine", "fragment", "step"]);
    assert_eq!(node, json!([1, "even", "filter", "edge", 0, 0]));
    assert_eq!(pick(&json["edges"][0], &["from", "to", "link"]), json!([0, 1, false]));
    assert_eq!(pick(&json["edges"][1], &["from", "to", "link"]), json!([1, 2, true]));
    let rewrite = pick(&json["rewrites"][0], &["pass", "rule", "nodes"]);
    assert_eq!(rewrite, json!(["granularity", "fuse_into_producer", [1, 0]]));
    assert_eq!(json["cost"], 1_600_000.0);
    assert_eq!(json["before"]["nodes"].as_array().unwrap().len(), 4);
}

#[test]
fn a_name_stays_text_in_every_format() {
    let name = "a\"]; x -> y\n<b>\\N`$$&lt;\u{1b}[2J";
    let (plain, odd) = (planned("even"), planned(name));
    for format in [ExplainFormat::Text, ExplainFormat::Dot, ExplainFormat::Mermaid] {
        let text = odd.explain(format);
        assert_eq!(text.lines().count(), plain.explain(format).lines().count(), "{text}");
        assert!(!text.contains('\u{1b}'), "{text}");
    }
    assert!(
        odd.explain(ExplainFormat::Dot)
            .contains(r#"w1 [label="a\"]; x -> y <b>\\N`$$&amp;lt; [2J: filter"];"#)
    );
    let mermaid = odd.explain(ExplainFormat::Mermaid);
    assert!(mermaid.contains(
        r#"w1["a#34;#93;#59; x -#62; y #60;b#62;#92;N#96;#36;#36;#38;lt#59; #91;2J#58; filter"]"#
    ));
    assert!(mermaid.contains("n1 -. \"40 kB/s\" .-> n2"));
    let json: Value = serde_json::from_str(&odd.explain(ExplainFormat::Json)).unwrap();
    assert_eq!(json["nodes"][1]["name"], name);
}

#[test]
fn a_link_that_can_stall_a_control_path_is_warned_of() {
    let warnings = |live: bool, when_full, branch: fn(Stream<u64>) -> Stream<u64>| {
        let mut config = fleet(&["server", "robot"], &[]);
        config.links.when_full = when_full;
        let laser = numbers().name("laser").on("robot");
        laser.port().node().traits.live = live;
        let log = sink(&branch(laser.filter(|n| n % 2 == 0).on("robot"))).name("log");
        plan(&[sink(&laser).name("brake").on("robot"), log], &config).warnings()
    };
    let stalls = "when the link `filter -> log` is slow or down, it stalls `laser` and so `brake`";
    assert!(warnings(true, WhenFull::Block, |s| s)[0].starts_with(stalls));
    assert!(
        warnings(true, WhenFull::Block, |s| s.drop_when_busy().on("server"))[0].contains("stalls")
    );
    assert!(warnings(true, WhenFull::Block, |s| s.drop_when_busy()).is_empty());
    assert!(warnings(true, WhenFull::Block, |s| s.delivery(Delivery::Latest)).is_empty());
    assert!(warnings(true, WhenFull::DropOldest, |s| s).is_empty());
    assert!(warnings(false, WhenFull::Block, |s| s).is_empty());
}

#[test]
fn rates_are_shown_with_a_unit() {
    assert_eq!(
        [0.0, 999.0, 999.7, 25e6].map(bytes_per_second),
        ["0 B/s", "999 B/s", "1.0 kB/s", "25 MB/s"]
    );
}

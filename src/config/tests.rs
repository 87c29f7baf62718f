//! Reading `rhea.toml`, and what is said about its faults.

use std::path::Path;

use rhea_core::{Result, millis};

use super::{Config, WhenFull, read};
use crate::Registry;

const FLEET: &str = r#"
coordinator = "server"

[strategies]
serializer = "postcard"

[links]
failover = false
max_backlog = "1.5 MiB"

[machines.server]
address = "127.0.0.1:7447"
state_dir = "state/server"

[machines.Edge-1]
skills = ["sensors"]
threads = 1

[[rtt]]
between = ["Edge-1", "server"]
time = "40ms"
"#;

fn load(text: &str, variables: &[(&str, &str)]) -> Result<Config> {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    read(Path::new("site/rhea.toml"), text, variables, Some(&Registry::default()))
}

#[test]
fn an_empty_file_is_one_machine_with_every_skill() {
    assert_eq!(load("", &[]).unwrap(), Config::default());
}

#[test]
fn paths_are_relative_to_the_file_and_units_are_read() {
    let config = load(&format!("\u{feff}{}", FLEET.replace('\n', "\r\n")), &[]).unwrap();
    assert_eq!(
        config.machines["server"].state_dir.as_deref(),
        Some(Path::new("site/state/server"))
    );
    assert_eq!((config.links.max_backlog, config.rtt[0].time), (3 << 19, millis(40)));
}

#[test]
fn a_variable_overrides_any_key() {
    let variables = [
        ("RHEA__STRATEGIES__SERIALIZER", "json"),
        ("RHEA__STRATEGIES__OPTIMIZERS", "filtering, placement"),
        ("RHEA__MACHINES__EDGE_1__THREADS", "3"),
        ("RHEA__LINKS__WHEN_FULL", "drop_oldest"),
        ("RHEA__SECURITY__INSECURE", "true"),
        ("RHEA_MACHINE", "not a key"),
    ];
    let config = load(FLEET, &variables).unwrap();
    assert_eq!(config.strategies.serializer, "json");
    assert_eq!(config.strategies.optimizers, ["filtering", "placement"]);
    assert_eq!(config.machines["Edge-1"].threads, Some(3));
    assert_eq!((config.links.when_full, config.security.insecure), (WhenFull::DropOldest, true));
}

#[test]
fn a_fault_gives_its_line_and_its_fix() {
    let faults = [
        (
            "skills =",
            "skils =",
            "line 16: unknown key `machines.Edge-1.skils`",
            "did you mean `skills`?",
        ),
        ("[links]", "[link]", "line 7: unknown key `link`", "did you mean `links`?"),
        (
            "\"postcard\"",
            "\"postcrad\"",
            "line 5: there is no serializer",
            "did you mean `postcard`?",
        ),
        ("= \"server\"", "= \"sever\"", "line 2: there is no machine", "did you mean `server`?"),
        ("[\"Edge-1\",", "[\"edge1\",", "line 20: there is no machine", "did you mean `Edge-1`?"),
        ("\"40ms\"", "40", "line 21: `rtt.time` must be a duration", "`time = \"40ms\"`"),
        ("\"40ms\"", "40ms", "line 21: ", "in quotes"),
        (
            "threads = 1",
            "threads = 0",
            "line 17: `machines.Edge-1.threads` must be",
            "`threads = 4`",
        ),
        (":7447", "", "line 12: `127.0.0.1` is not an address", "a port"),
        ("coordinator = \"server\"", "", "no coordinator", "Edge-1, server"),
    ];
    for (right, wrong, cause, help) in faults {
        let message = load(&FLEET.replace(right, wrong), &[]).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(help), "{wrong}: {message}");
    }
}

#[test]
fn a_fault_in_a_variable_names_the_variable() {
    let message =
        load(FLEET, &[("RHEA__STRATEGIES__EVALUATON", "inline")]).unwrap_err().to_string();
    assert!(
        message.contains("RHEA__STRATEGIES__EVALUATON") && message.contains("`evaluation`?"),
        "{message}"
    );
}

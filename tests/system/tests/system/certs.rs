//! The `rhea certs` command.

use std::os::unix::fs::PermissionsExt;

use rhea_system_tests::site::Site;
use serde_json::Value;

const FLEET: &str = r#"
coordinator = "server"
[machines.edge]
[machines.server]
address = "127.0.0.1:7447"
"#;

fn states(report: &Value) -> Vec<String> {
    let entries = [&report["authority"]].into_iter().chain(report["machines"].as_array().unwrap());
    let text = |entry: &Value, key: &str| entry[key].as_str().unwrap().to_owned();
    entries.map(|entry| format!("{} {}", text(entry, "name"), text(entry, "state"))).collect()
}

fn read(site: &Site, file: &str) -> Vec<u8> {
    std::fs::read(site.path("certs").join(file)).unwrap()
}

#[track_caller]
fn assert_refused(site: &Site, arguments: &[&str], words: &str) {
    let output = site.rhea(&[&["certs"], arguments].concat());
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains(words) && message.contains("help: "), "{message}");
}

#[test]
fn keys_are_private_and_never_printed() {
    let site = Site::new(&format!("{FLEET}[mqtt]\nbroker = \"mqtts://127.0.0.1\""));
    let printed = String::from_utf8(site.rhea(&["certs"]).stdout).unwrap();
    assert!(printed.contains("[security]") && !printed.contains("PRIVATE"), "{printed}");
    for stem in ["ca", "broker", "machines/edge", "machines/server"] {
        let key = site.path(format!("certs/{stem}.key")).metadata().unwrap();
        assert_eq!(key.permissions().mode() & 0o777, 0o600, "{stem}");
    }
}

#[test]
fn a_rerun_adds_only_what_is_missing_or_asked_for() {
    let site = Site::new(FLEET);
    assert_eq!(states(&site.certs(&[])), ["authority created", "edge created", "server created"]);
    let kept = ["ca.pem", "ca.key", "machines/edge.pem", "machines/edge.key"];
    let before = kept.map(|file| read(&site, file));
    let old_key = read(&site, "machines/server.key");

    site.configure(&format!("{FLEET}[machines.new]"));
    assert_eq!(
        states(&site.certs(&["--add", "../robot", "--renew", "server"])),
        ["authority kept", "../robot created", "edge kept", "new created", "server renewed"]
    );
    assert_eq!(kept.map(|file| read(&site, file)), before);
    assert_ne!(read(&site, "machines/server.key"), old_key);
    assert!(site.path("certs/machines/%2E%2E%2Frobot.pem").exists());
}

#[test]
fn a_certificate_that_will_not_do_draws_a_warning() {
    let site = Site::new(FLEET);
    site.certs(&[]);
    assert_eq!(site.certs(&[])["machines"][1]["warning"], Value::Null);
    site.certs(&["--renew", "edge", "--days", "3"]);
    site.configure(&FLEET.replace("127.0.0.1", "localhost"));
    let machines = &site.certs(&[])["machines"];
    assert_eq!(machines[0]["warning"], "it expires within 30 days; run `rhea certs --renew edge`");
    assert_eq!(
        machines[1]["warning"],
        "it was not made for localhost; run `rhea certs --renew server`"
    );
}

#[test]
fn a_damaged_authority_is_never_replaced() {
    let (site, other) = (Site::new(FLEET), Site::new(FLEET));
    site.certs(&[]);
    other.certs(&[]);
    let authority = read(&site, "ca.pem");
    std::fs::write(site.path("certs/ca.key"), read(&other, "ca.key")).unwrap();
    assert_refused(&site, &["--add", "new"], "not the key of");
    std::fs::remove_file(site.path("certs/ca.key")).unwrap();
    assert_refused(&site, &["--add", "new"], "ca.key");
    assert_eq!(read(&site, "ca.pem"), authority);
    std::fs::remove_file(site.path("certs/ca.pem")).unwrap();
    assert_refused(&site, &[], "ca.pem is missing");
}

#[test]
fn a_wrong_request_writes_nothing() {
    let site = Site::new(FLEET);
    assert_refused(&site, &["--renew", "egde"], "edge, server");
    assert_refused(&site, &["--add", ""], "empty");
    assert_refused(&site, &["--config", "absent.toml"], "absent.toml");
    site.configure(&FLEET.replace(":7447", ""));
    assert_refused(&site, &[], "127.0.0.1");
    assert!(!site.path("certs").exists());
}

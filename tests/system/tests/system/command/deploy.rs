//! Deployment to two computers over OpenSSH.

use std::path::Path;

use rhea_system_tests::network::Network;
use rhea_system_tests::site::Site;
use serde_json::{Value, json};

use super::lab::Lab;
use super::{column, eventually, finish, rhea};

const FLEET: &str = r#"
    coordinator = "server"
    strategies.distribution = "quic"
    links.delivery = "durable"
    limits.stop_deadline = "3s"
    security.certs = "certs"
    deploy = { name = "tally", program = "program", ssh_config = "ssh_config", env.TEST_FLOW = "tally" }
    machines.server = { ssh = "rack", address = "10.77.0.1:7447", skills = ["store"], state_dir = "state" }
    machines.edge = { ssh = "rover", skills = ["sensors"], state_dir = "state" }
"#;

/// Waits for a new row that the given editions of edge and server have made. Every row must carry
/// the next count of both, or else state was lost or an item repeated.
#[track_caller]
fn see_results(lab: &Lab, editions: [u64; 2]) {
    let rows = || -> Vec<[u64; 4]> {
        let text = std::fs::read_to_string(lab.rack.home().join("rhea/tally/server/tally.jsonl"));
        text.unwrap_or_default().lines().map_while(|row| serde_json::from_str(row).ok()).collect()
    };
    let before = rows().len();
    let last = || (rows().into_iter().skip(before).next_back(), lab.rhea(&["logs", "-n20"]).stdout);
    eventually(last, |(row, _)| row.is_some_and(|[_, edge, _, server]| [edge, server] == editions));
    for (row, count) in rows().into_iter().zip(1..) {
        assert_eq!([row[0], row[2]], [count; 2]);
    }
}

/// The keys anywhere below `directory`.
fn keys(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    // Reading the supervisor's pipe would never end.
    let entries = entries.filter(|path| !path.is_symlink() && (path.is_file() || path.is_dir()));
    let each = entries.flat_map(|path| match std::fs::read(&path) {
        _ if path.is_dir() => keys(&path),
        Ok(bytes) if bytes.starts_with(b"-----BEGIN PRIVATE KEY") => {
            vec![String::from_utf8(bytes).unwrap()]
        }
        _ => Vec::new(),
    });
    each.collect()
}

fn outcomes(report: &Value) -> Vec<Value> {
    column(&report["machines"], "outcome")
}

#[test]
fn a_fleet_is_deployed_changed_while_one_computer_is_off_rolled_back_and_stopped() {
    let Some(network) = Network::new() else { return };
    let Some(mut lab) = Lab::new(&network) else { return };
    lab.site.configure(FLEET);
    lab.site.certs(&[]);
    lab.rack.switch_on();
    lab.rover.switch_on();
    lab.build(1);
    let first = lab.json(&["deploy"]);
    assert_eq!(outcomes(&first), ["started", "started"]);
    see_results(&lab, [1, 1]);
    for (computer, machine) in [(&lab.rack, "server"), (&lab.rover, "edge")] {
        let own = std::fs::read_to_string(lab.site.path(format!("certs/machines/{machine}.key")));
        let mut found = keys(&computer.home());
        found.dedup();
        assert_eq!(found, [own.unwrap()]);
    }
    let status = lab.status();
    assert_eq!(column(&status["machines"], "version"), column(&first["machines"], "version"));
    eventually(|| lab.json(&["net"]), |net| net["rtt_ms"]["edge"]["server"].as_f64() > Some(0.0));

    // With one computer off, nothing changes unless it may be skipped.
    let pids = |lab: &Lab| column(&lab.status()["processes"], "pid");
    let server = pids(&lab)[1].clone();
    lab.rover.switch_off();
    lab.build(2);
    lab.rhea(&["deploy"]).assert(1, &["nothing was stopped", "`edge`", "--skip-unreachable"]);
    assert_eq!(pids(&lab), [Value::Null, server]);
    let second = lab.json(&["deploy", "--skip-unreachable"]);
    assert_eq!(outcomes(&second), ["pending", "started"]);
    assert_eq!(second["pending"], json!(["edge"]));
    assert_eq!(
        second["machines"][1]["copied_files"], 2,
        "the program, and the script with its version"
    );

    // It boots the version that it has, whose results still arrive.
    lab.rover.switch_on();
    lab.rover.run(&lab.rover.home().join("rhea/tally/edge/.rhea/current/supervisor.sh"), "start");
    see_results(&lab, [1, 2]);
    let problem = lab.status()["processes"][0]["problem"].to_string();
    assert!(problem.contains(first["machines"][0]["version"].as_str().unwrap()), "{problem}");
    let server = pids(&lab)[1].clone();
    let rest = lab.json(&["deploy"]);
    assert_eq!(outcomes(&rest), ["started", "unchanged"]);
    assert_eq!((&rest["machines"][1]["copied_files"], &pids(&lab)[1]), (&json!(0), &server));
    see_results(&lab, [2, 2]);

    // A program that the state does not fit stops nothing.
    let before = pids(&lab);
    lab.build(3);
    lab.rhea(&["deploy"]).assert(1, &["nothing was stopped", "does not fit", "`recount`"]);
    assert_eq!(pids(&lab), before);

    let back = lab.json(&["rollback"]);
    assert_eq!(column(&back["machines"], "version"), column(&first["machines"], "version"));
    see_results(&lab, [1, 1]);
    lab.rhea(&["rollback"]).assert(1, &["no earlier deployment"]);

    assert_eq!(outcomes(&lab.json(&["stop"])), ["stopped", "stopped"]);
    assert_eq!(column(&lab.status()["processes"], "state"), ["stopped", "stopped"]);
    let logs = lab.rhea(&["logs"]).stdout;
    assert!(logs.contains("edge   | ") && logs.contains("supervisor: stopped"), "{logs}");

    // State is given up only when that is asked for, and only once.
    let fresh = lab.json(&["deploy", "--discard-state", "misfits"]);
    assert_eq!(outcomes(&fresh), ["started", "started"]);
    assert!(!lab.rack.home().join("rhea/tally/server/.rhea/discard").exists());
}

#[test]
fn what_cannot_work_is_refused_before_any_computer_is_called() {
    let refuses = |config: &str, arguments: &[&str], cause: &str| {
        let site = Site::new(config);
        std::fs::write(site.path("program"), "").unwrap();
        // Should a refusal be missing, ssh fails without connecting anywhere.
        std::fs::write(site.path("ssh_config"), "ProxyCommand false").unwrap();
        if config.contains("files") {
            site.certs(&[]);
        }
        finish(rhea(&site, &[&["deploy"], arguments].concat())).assert(2, &[cause]);
    };
    refuses("", &[], "has no `ssh`");
    refuses(FLEET, &["--machine", "egde"], "no machine named `egde`");
    refuses(FLEET, &["--program", "absent"], "cannot read absent");
    refuses(FLEET, &[], "run `rhea certs`");
    refuses(&FLEET.replace("security.certs", "# "), &[], "off loopback");
    refuses(&FLEET.replace("\"quic\"", "\"local\""), &[], "reaches no other process");
    refuses(&FLEET.replace("name = \"tally\",", ""), &[], "has no name");
    refuses(&FLEET.replace("env.", "files = ['certs'], env."), &[], "the key certs/ca.key");
}

/// `.ci/aarch64` runs this, with a toolchain that has the target.
#[test]
#[ignore = "needs a cross toolchain and qemu-user"]
fn a_new_project_is_cross_built_and_works_with_a_machine_of_another_architecture() {
    let network = Network::new().unwrap();
    let mut lab = Lab::new(&network).unwrap();
    lab.rack.switch_on();
    lab.rover.switch_on();
    let checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    // Named so that its flow is that of the template, which the server runs as it is built here.
    lab.rhea(&["new", "PROJECT", "--minimal", "--rhea-path", checkout]).assert(0, &[]);
    let project = lab.site.path("PROJECT");
    std::fs::copy(Path::new(checkout).join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    lab.build(1);
    let config = r#"
        coordinator = "server"
        strategies.distribution = "quic"
        security.certs = "certs"
        deploy.ssh_config = "../ssh_config"
        [machines.server]
        ssh = "rack"
        address = "10.77.0.1:7447"
        skills = ["store"]
        program = "../program"
        env.TEST_FLOW = "template"
        [machines.edge]
        ssh = "rover"
        skills = ["sensors"]
        target = "aarch64-unknown-linux-gnu"
    "#;
    std::fs::write(project.join("rhea.toml"), config).unwrap();
    let toolchain = std::env::var("RHEA_CROSS_TOOLCHAIN").expect("`.ci/aarch64` sets it");
    let run = |arguments: &[&str]| {
        let mut command = lab.command(arguments);
        command.env("PATH", format!("{toolchain}/bin:{}", std::env::var("PATH").unwrap()));
        command.env("CARGO_BUILD_BUILD_DIR", format!("{toolchain}/build"));
        command.env("CARGO_NET_OFFLINE", "true").env("CARGO_PROFILE_DEV_DEBUG", "false");
        let output = command.current_dir(&project).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), text)
    };
    assert!(run(&["certs"]).0);

    let (is_deployed, said) = run(&["deploy", "--profile", "dev"]);
    assert!(!is_deployed && said.contains("the program cannot run there"), "{said}");
    let emulated = format!("{config}wrapper = ['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu']");
    std::fs::write(project.join("rhea.toml"), emulated).unwrap();
    let (is_deployed, said) = run(&["deploy", "--profile", "dev"]);
    assert!(is_deployed, "{said}");

    let is_mean = |line: &str| line[9..].parse().is_ok_and(|mean| (20.0..=22.0).contains(&mean));
    eventually(|| run(&["logs"]).1, |logs| logs.lines().filter(|it| it.len() > 9).any(is_mean));
    println!("{said}\n{}", run(&["status"]).1);
    assert!(run(&["stop"]).0);
}

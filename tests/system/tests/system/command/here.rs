//! Flows on this computer: under `rhea run`, or started by hand.

use std::process::Command;

use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::site::Site;
use serde_json::{Value, json};

use super::{column, eventually, finish, json, rhea};

/// The configuration that `rhea new` writes, with the server at `address`, and `more`.
fn site(address: &str, more: &str) -> Site {
    let template = include_str!("../../../../../cli/src/new/template/rhea.toml");
    Site::new(&(template.replace("127.0.0.1:7447", address) + more))
}

fn run(site: &Site, flow: &str, arguments: &[&str]) -> Command {
    let mut command = rhea(site, &["run", "--"]);
    command.arg(helper("applications")).args(arguments).env("TEST_FLOW", flow);
    command
}

fn by_hand(site: &Site, flow: &str, arguments: &[&str]) -> Process {
    let mut command = Command::new(helper("applications"));
    Process::start(command.args(arguments).env("TEST_FLOW", flow).current_dir(site.path("")))
}

fn ask(site: &Site, arguments: &[&str]) -> Value {
    let exit = finish(rhea(site, &[arguments, &["--format", "json"]].concat()));
    serde_json::from_str(&exit.stdout).unwrap_or(exit.stderr.into())
}

#[test]
fn run_gives_each_machine_a_process_that_the_other_commands_reach() {
    let site = site(&free_address(), "");
    let dashboard = free_address();
    let mut run = Process::start(&mut run(&site, "template", &[&format!("--ui={dashboard}")]));
    run.wait_until("a mean", |run| !run.stdout().is_empty());
    std::net::TcpStream::connect(&dashboard).unwrap();

    let status = ask(&site, &["status"]);
    assert_eq!(column(&status["processes"], "machine"), ["edge", "server"]);
    assert_ne!(status["processes"][0]["pid"], status["processes"][1]["pid"]);
    assert_eq!(column(&status["machines"], "state"), ["up", "up"]);
    assert_eq!(column(&status["links"], "from"), ["edge"], "the source is on the edge");
    let versions = column(&status["machines"], "version");
    assert!(versions[0] == versions[1] && versions[0].as_str().unwrap().len() == 12, "{status}");
    eventually(|| ask(&site, &["net"]), |net| net["rtt_ms"]["edge"]["server"].as_f64() > Some(0.0));

    let mut logs = Process::start(&mut rhea(&site, &["logs", "-f", "--machine", "server"]));
    logs.wait_for_stdout(&dashboard);
    assert_eq!(column(&ask(&site, &["stop"])["machines"], "outcome"), ["stopped", "stopped"]);
    let exit = run.wait();
    exit.assert(0, &["edge   | ", "server | ", "as `rhea stop` asks"]);
    assert!(exit.stdout.lines().all(|mean| (20.0..=22.0).contains(&mean.parse().unwrap())));
    logs.wait_until("its end", Process::has_exited);
    finish(rhea(&site, &["status"])).assert(1, &["no machine of"]);
}

#[test]
fn run_moves_a_fleet_of_other_computers_to_loopback() {
    let Some(network) = Network::new() else { return };
    let site = site(&format!("{}:7447", Network::RIGHT), "[security]\ncerts = 'not-made-yet'");
    let mut run = network.command(Side::Left, helper("rhea-command"));
    run.args(["run", "--"]).arg(helper("applications")).args(["--count", "1"]);
    run.env("TEST_FLOW", "template").current_dir(site.path(""));
    let exit = finish(run);
    exit.assert(0, &["replaced by one on loopback"]);
    assert_eq!(exit.stdout.lines().count(), 1);
    let names = site.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!Vec::from_iter(names).iter().any(|name| name.to_string_lossy().starts_with('.')));
}

#[test]
fn the_check_before_a_deployment_refuses_a_certificate_that_a_start_would() {
    let site = site(&free_address(), "[security]\ncerts = 'certs'");
    site.certs(&[]);
    let check = || by_hand(&site, "template", &["--check-state", "--machine", "server"]).wait();
    check().assert(0, &[]);
    let [edge, server] = ["edge", "server"].map(|it| site.path(format!("certs/machines/{it}.pem")));
    std::fs::copy(edge, server).unwrap();
    check().assert(2, &["is that of `edge`, not of `server`"]);
}

#[test]
fn run_ends_as_its_machines_do() {
    let site = site(&free_address(), "");
    finish(run(&site, "template", &["--no-such-flag"])).assert(2, &["edge   | error"]);
    assert!(json(finish(run(&site, "template", &["--explain=json"])))["nodes"].is_array());
    finish(rhea(&site, &["run", "--", "./absent"])).assert(2, &["cannot run ./absent"]);
    Process::start_with_head(&mut run(&site, "template", &[]), 1).wait().assert(0, &[]);

    let mut interrupted = Process::start(&mut run(&site, "template", &[]));
    interrupted.wait_until("a mean", |run| !run.stdout().is_empty());
    interrupted.signal(Signal::INT);
    interrupted.wait().assert(0, &["stopping: delivering"]);

    // The server alone would wait for ever.
    let crashing = format!("args = ['--crash']\n[deploy]\nprogram = {:?}", helper("applications"));
    let site = self::site(&free_address(), &crashing);
    let mut command = rhea(&site, &["run"]);
    command.env("TEST_FLOW", "tally");
    finish(command).assert(1, &["edge   | told to crash", "machine `edge` ended"]);
}

#[test]
fn one_process_with_every_machine_is_found_from_its_own_configuration_alone() {
    let (site, other) = (site(&free_address(), ""), site(&free_address(), ""));
    let mut program = by_hand(&site, "template", &[]);
    program.wait_until("a mean", |program| !program.stdout().is_empty());
    assert_eq!(column(&ask(&site, &["status"])["machines"], "state"), ["up", "up"]);
    assert_eq!(ask(&other, &["stop"]), json!({ "machines": [] }));
    finish(rhea(&site, &["stop", "--machine", "edge"])).assert(2, &["none can stop alone"]);

    json(finish(rhea(&other, &["stop", "--format=json", "--config", &config_of(&site)])));
    program.wait().assert(0, &[]);
}

fn config_of(site: &Site) -> String {
    site.path("rhea.toml").display().to_string()
}

#[test]
fn var_sets_a_register_that_another_machine_acts_on() {
    let site = site(&free_address(), "");
    let [edge, mut server] =
        ["edge", "server"].map(|name| by_hand(&site, "limit", &["--machine", name]));
    server.wait_for_stdout("30.0");
    assert_eq!(ask(&site, &["var", "list"]), json!(["limit"]));
    let set = ask(&site, &["var", "set", "limit", "-18.5", "--wait", "100s"]);
    assert_eq!([&set["value"], &set["lack"]], [&json!(-18.5), &json!([])]);
    assert_eq!(set["have"].as_array().unwrap().len(), 2);
    server.wait_for_stdout("-18.5");
    assert_eq!(ask(&site, &["var", "get", "limit", "--machine", "edge"])["value"], -18.5);
    finish(rhea(&site, &["var", "set", "limit", "warm"])).assert(1, &["limit"]);
    finish(rhea(&site, &["var", "get", "limt"])).assert(1, &["`limt`", "limit"]);

    drop(edge);
    let text = finish(rhea(&site, &["var", "set", "limit", "4", "--wait", "200ms"])).stdout;
    assert_eq!(text, "limit = 4.0\non: server\nnot yet on: edge\n");
}

#[test]
fn status_names_the_node_and_the_reason_of_each_stall() {
    let site = site(&free_address(), "[machines.vault]\nskills = ['archive']");
    let [edge, _server, _vault] =
        ["edge", "server", "vault"].map(|name| by_hand(&site, "stalls", &["--machine", name]));
    let has = |status: &Value, reason: &str, node: &str| {
        let mut stalls = status["stalls"].as_array().into_iter().flatten();
        stalls.any(|stall| stall["reason"] == reason && stall["node"] == node)
    };
    let stuck = [("silent_source", "door"), ("held_back", "per_second"), ("blocked", "tape")];
    let status = || ask(&site, &["status"]);
    eventually(status, |it| {
        stuck.iter().all(|(reason, node)| has(it, reason, node)) && !has(it, "link_down", "pulse")
    });

    drop(edge);
    eventually(status, |status| has(status, "link_down", "pulse"));
    let text = finish(rhea(&site, &["status"])).stdout;
    for sentence in [
        "source `door` on `server` has been silent",
        "`per_second` on `server` holds",
        "held back by `door_time`",
        "sink `tape` on `vault` has been blocked",
        "`pulse` on `server`",
        "is down",
    ] {
        assert!(text.contains(sentence), "no {sentence:?} in:\n{text}");
    }
    let logs = finish(rhea(&site, &["logs", "--machine", "server"])).stdout;
    assert!(logs.contains("machine `edge` is down"), "{logs}");
}

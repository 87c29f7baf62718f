//! `fleet_average` as separate processes, and variables in a `state_dir` and across flows.

use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rhea::crdt::{GCounter, LwwRegister};
use rhea::prelude::*;
use rhea::replica::declare;
use rhea::simulation::Recorder;
use rhea::{Args, config};
use rhea_system_tests::broker::Broker;
use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::on_each_carrier;
use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::shared::shared;
use rhea_system_tests::site::Site;
use serde_json::Value;

fn start(site: &Site, arguments: &str) -> Process {
    let mut command = Command::new(helper("applications"));
    command.arg0("fleet_average").args(arguments.split_whitespace()).current_dir(site.path(""));
    Process::start(&mut command)
}

/// Waits until the last line of `process` is the mean of all these samples.
#[track_caller]
fn await_mean(process: &mut Process, members: &[Vec<f64>]) {
    let all = members.concat();
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    process.wait_until(&format!("a mean of {mean} over {}", members.len()), |it| {
        let last =
            it.stdout().lines().last().map(|line| serde_json::from_str::<Value>(line).unwrap());
        // Sums in another order differ in their last digits.
        last.is_some_and(|last| {
            last["members"] == members.len()
                && last["mean"].as_f64().is_some_and(|it| (it - mean).abs() < 1e-11)
        })
    });
}

fn transport_of(carrier: &Carrier) -> String {
    let broker = carrier.broker.as_ref().map(|it| format!("mqtt.broker = '{}'\n", it.url()));
    format!("strategies.distribution = '{}'\n{}", carrier.distribution, broker.unwrap_or_default())
}

/// Gives each of five machines the rows of one mote, and returns the last 100 values of each.
fn deal_motes(site: &Site) -> Option<Vec<Vec<f64>>> {
    let text = std::fs::read_to_string(shared("data/sensors/library-motes.csv")?).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    let cell = |row: &str, at| row.split(',').nth(at).unwrap().to_owned();
    let motes = std::collections::BTreeSet::from_iter(rows.lines().map(|row| cell(row, 1)));
    let deal = |(machine, mote): (usize, &String)| {
        let own = Vec::from_iter(rows.lines().filter(|row| cell(row, 1) == *mote));
        let table = format!("{header}\n{}\n", own.join("\n"));
        std::fs::write(site.path(format!("m{machine}.csv")), table).unwrap();
        own[own.len() - 100..].iter().map(|row| cell(row, 6).parse().unwrap()).collect()
    };
    Some(motes.iter().take(5).enumerate().map(deal).collect())
}

/// `m0` is the coordinator, `m1` has an address too, and `m4` is not listed.
fn five_processes_outlive_their_coordinator(carrier: Carrier) {
    let mut toml = format!("coordinator = 'm0'\n{}", transport_of(&carrier));
    for machine in 0..4 {
        writeln!(toml, "[machines.m{machine}]\nskills = ['sensors']").unwrap();
        if machine < 2 {
            writeln!(toml, "address = '{}'", free_address()).unwrap();
        }
    }
    let site = Site::new(&toml);
    let Some(samples) = deal_motes(&site) else { return };
    let start = |at: usize| {
        let like = if at == 4 { "--like m3" } else { "" };
        start(
            &site,
            &format!("--machine m{at} {like} --input m{at}.csv --value temperature --ttl 4s"),
        )
    };
    let mut fleet = Vec::from_iter((0..5).map(start));
    fleet.iter_mut().for_each(|it| await_mean(it, &samples));

    fleet.remove(0).signal(Signal::KILL);
    fleet.iter_mut().for_each(|it| await_mean(it, &samples[1..]));
    fleet.pop().unwrap().signal(Signal::KILL);
    fleet.iter_mut().for_each(|it| await_mean(it, &samples[1..4]));
    fleet.push(start(4));
    fleet.iter_mut().for_each(|it| await_mean(it, &samples[1..]));
    fleet.iter().for_each(|it| it.signal(Signal::TERM));
    fleet.into_iter().for_each(|it| _ = it.wait().assert(0, &[]));
}

#[test]
fn five_processes_over_zenoh() {
    five_processes_outlive_their_coordinator(Carrier::zenoh());
}

#[test]
fn five_processes_over_quic() {
    five_processes_outlive_their_coordinator(Carrier::quic());
}

#[test]
fn five_processes_over_mqtt() {
    let broker = Broker::mosquitto().unwrap_or_else(Broker::embedded);
    five_processes_outlive_their_coordinator(Carrier::mqtt(broker));
}

#[test]
fn with_no_arguments_it_shows_a_simulated_fleet() {
    let exit = start(&Site::new(""), "").wait();
    let lines = Vec::from_iter(exit.assert(0, &["cy returns"]).stdout.lines());
    let expected = [(50, 3), (70, 2), (60, 3)];
    assert_eq!(lines, expected.map(|(mean, n)| format!(r#"{{"mean":{mean}.0,"members":{n}}}"#)));
}

#[test]
fn samples_outlive_a_kill_and_a_file_that_cannot_be_restored_is_left_alone() {
    let site = Site::new("[machines.robot]\nskills = ['sensors']\nstate_dir = 'state'");
    let (arguments, file) = ("--input - --value x --keep 3", site.path("state/variables.rhea"));
    let mut first = start(&site, arguments);
    first.wait_until("the first save", |_| file.exists());
    let empty = std::fs::read(&file).unwrap();
    first.send("{\"x\":1}\n");
    first.wait_until("a save of the sample", |_| std::fs::read(&file).unwrap() != empty);
    start(&site, arguments).wait().assert(2, &["another process is using"]);
    drop(first);

    let mut second = start(&site, arguments);
    second.send("{\"x\":5}\n");
    await_mean(&mut second, &[vec![1.0, 5.0]]);
    second.signal(Signal::TERM);
    second.wait().assert(0, &[]);

    let saved = std::fs::read(&file).unwrap();
    let newer = [&saved[..15], &[9], &saved[16..]].concat();
    for (bytes, arguments, text) in [
        (&saved[..saved.len() - 1], arguments, "it is damaged"),
        (&newer[..], arguments, "a newer Rhea wrote it"),
        (&saved[..], "--input - --value x", "was saved as a dynamic `BoundedLwwSet of 3`"),
    ] {
        std::fs::write(&file, bytes).unwrap();
        start(&site, arguments).wait().assert(2, &["variables.rhea", text, "move it away"]);
        assert_eq!(std::fs::read(&file).unwrap(), bytes);
    }
}

on_each_carrier!(flows_of_one_namespace_share_a_variable);

async fn flows_of_one_namespace_share_a_variable(carrier: Carrier) {
    let (transport, address) = (transport_of(&carrier), free_address());
    let on = |flow: Flow, machine: &str, tables: &str| {
        let toml = format!("{transport}replication.namespace = 'site'\n{tables}");
        let mut args = Args::default();
        args.machine = Some(machine.into());
        flow.config(config::parse(&toml).unwrap()).args(args)
    };
    let guest = |name: &str| {
        format!("machines.{name} = {{}}\nreplication.peers.robot.address = '{address}'")
    };
    let (limit, seen) = (declare("limit", LwwRegister::new(0)), Recorder::new());
    let reader = Flow::new("control", [limit.changes().sink(seen.clone())]);
    let robot = on(reader, "robot", &format!("machines.robot.address = '{address}'"));
    let robot = robot.start().await.unwrap();

    let set = Stream::just(7).concat(Stream::never()).write_to(&limit);
    let desk = on(Flow::new("tuning", [set]), "desk", &guest("desk")).start().await.unwrap();
    // The robot must be the elder by a clear margin, as well as have the value.
    let began = Instant::now();
    while seen.items().last() != Some(&7) || robot.status().seconds < 2.0 {
        assert!(began.elapsed() < minutes(2), "the value never came");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    desk.stop();
    desk.wait().await.unwrap();

    let clashing = Flow::new("other", [declare("limit", GCounter::new()).changes().for_each(drop)]);
    let refused = on(clashing, "late", &guest("late")).start().await.unwrap().wait().await;
    let error = refused.unwrap_err().to_string();
    assert!(error.contains("`GCounter` here") && error.contains("`LwwRegister<i32>`"), "{error}");
    robot.stop();
    robot.wait().await.unwrap();
}

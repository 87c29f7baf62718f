//! What a durable link promises, in the simulation.

use rhea::adapter::End;
use rhea::config::{Config, Delivery};
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};

use super::kit::{Counting, ENOUGH, Tape, finish, pair, started};
use crate::links::kit::{Feed, Log};

const BOTH: [&str; 2] = ["server", "edge"];

fn crossing(numbers: &Stream<u32>, config: Config) -> (Flow, Tape<u32>) {
    let tape = Tape::new();
    let sink = numbers.on("edge").sink(tape.clone()).name("store").on("server");
    (Flow::new("links", [sink]).config(config), tape)
}

/// Nothing is durable unless a stream says so.
fn by_request() -> Config {
    let mut config = pair("");
    config.links.delivery = Delivery::Reliable;
    config
}

fn upto(len: u32) -> Vec<u32> {
    Vec::from_iter(0..len)
}

/// A fleet whose machines have met, and have been cut off from each other before the first item.
fn cut_off(flow: &Flow) -> Simulation {
    let mut fleet = started(1, flow, &BOTH);
    assert!(fleet.run_until(ENOUGH, |fleet| fleet.status("edge").epoch == 1));
    fleet.partition("edge", "server");
    fleet
}

#[test]
fn a_machine_boots_from_its_saved_plan_with_the_uplink_down() {
    let (numbers, local, remote) = (Counting::new(100, millis(100)), Tape::new(), Tape::new());
    let read = numbers.stream().on("edge");
    // With a source on the coordinator too, `edge` would never plan by itself.
    let other = Stream::just(1).on("server").sink(Tape::new()).name("other");
    let near = read.sink(local.clone()).name("near").on("edge");
    let flow = Flow::new("boot", [near, read.sink(remote.clone()).name("far").on("server"), other]);
    let mut fleet = cut_off(&flow.config(pair("")));
    fleet.run_for(secs(1));
    fleet.restart("edge").unwrap();
    let before = local.count();
    fleet.run_for(millis(500));
    assert!(local.count() > before);
    fleet.run_for(secs(20));
    let link = fleet.status("edge").links.remove(0);
    assert_eq!((local.items(), &*link.state, link.backlog), (upto(100), "down", 100));

    fleet.repair("edge", "server");
    finish(&mut fleet, &BOTH);
    assert_eq!(remote.items(), upto(100));
}

#[test]
fn nothing_is_released_or_acknowledged_before_its_commit() {
    let (numbers, seen) = (Counting::new(100, millis(100)), Recorder::new());
    let read = numbers.stream().on("edge");
    let tape = Tape::new();
    let far =
        read.map(|n| n).on("edge").delivery(Delivery::Durable).sink(tape.clone()).on("server");
    let flow = Flow::new("held", [far, read.sink(seen.clone()).on("edge")]).config(by_request());
    let mut fleet = started(1, &flow, &BOTH);
    fleet.run_for(millis(1050));
    let committed = numbers.acknowledged();
    fleet.disk("edge").unwrap().set_fault(Some(rhea::Error::new("the disk is full")));
    assert!(fleet.run_to_end(ENOUGH));
    assert!(fleet.outcome("server").unwrap().unwrap_err().to_string().contains("the disk is full"));
    assert!(committed > 5);
    assert_eq!(
        (numbers.acknowledged(), seen.items(), tape.items()),
        (committed, upto(committed), upto(committed))
    );

    fleet.disk("edge").unwrap().set_fault(None);
    BOTH.iter().for_each(|machine| fleet.restart(machine).unwrap());
    finish(&mut fleet, &BOTH);
    assert_eq!((seen.items(), tape.items()), (upto(100), upto(100)));
}

#[test]
fn it_holds_on_an_edge_that_is_not_cut() {
    let (numbers, tape) = (Counting::new(100, millis(10)), Tape::new());
    let sums = numbers.stream().delivery(Delivery::Durable).scan(0, |sum, n| sum + n).name("sums");
    let config = rhea::config::parse("machines.only.state_dir = 'state'").unwrap();
    let mut fleet =
        started(1, &Flow::new("one", [sums.sink(tape.clone())]).config(config), &["only"]);
    for _ in 0..7 {
        fleet.run_for(millis(107));
        fleet.restart("only").unwrap();
    }
    assert!(tape.count() < 100);
    finish(&mut fleet, &["only"]);
    assert_eq!(tape.items(), Vec::from_iter((0..100).map(|n| n * (n + 1) / 2)));
    assert!(fleet.status("only").node("numbers").unwrap().items_out < 60);
}

#[test]
fn a_stop_delivers_what_was_emitted_closes_no_window_and_resumes() {
    let (numbers, tape) = (Counting::new(100, millis(100)), Tape::new());
    let tens = numbers.stream().on("edge").chunks(10).name("tens").on("edge").map(|ten| ten.len());
    let flow = Flow::new("stop", [tens.sink(tape.clone()).on("server")]).config(pair(""));
    let mut fleet = started(1, &flow, &BOTH);
    assert!(fleet.run_until(ENOUGH, |_| numbers.acknowledged() == 35));
    BOTH.iter().for_each(|machine| fleet.stop(machine));
    assert!(fleet.run_to_end(secs(1)));
    assert_eq!((tape.items(), tape.end()), (vec![10; 3], Some(End::Stop)));
    assert!(fleet.status("edge").nodes.iter().all(|node| node.dropped == 0));

    BOTH.iter().for_each(|machine| fleet.restart(machine).unwrap());
    finish(&mut fleet, &BOTH);
    assert_eq!((tape.items(), tape.end()), (vec![10; 10], Some(End::Complete)));
}

#[test]
fn a_stop_with_the_peer_gone_ends_at_once_and_keeps_the_backlog() {
    let log = Log::capture();
    let (flow, tape) = crossing(&Counting::new(100, millis(1)).stream(), pair(""));
    let mut fleet = cut_off(&flow);
    fleet.run_for(secs(10));
    fleet.stop("edge");
    assert!(fleet.run_until(secs(1), |fleet| fleet.outcome("edge").is_some()));
    log.expect("stopped with 100 items not delivered on link `numbers -> store`, which keeps them");
    fleet.repair("edge", "server");
    fleet.restart("edge").unwrap();
    finish(&mut fleet, &BOTH);
    assert_eq!(tape.items(), upto(100));
}

#[test]
fn a_rerun_of_a_finished_flow_does_nothing_and_says_so() {
    let log = Log::capture();
    let (flow, tape) = crossing(&Counting::new(10, millis(1)).stream(), pair(""));
    let mut fleet = started(1, &flow, &BOTH);
    finish(&mut fleet, &BOTH);
    for (machines, limit) in [(&BOTH[..], secs(1)), (&BOTH[..1], secs(10)), (&BOTH[1..], secs(10))]
    {
        machines.iter().for_each(|machine| fleet.restart(machine).unwrap());
        assert!(fleet.run_to_end(limit), "{machines:?}");
        finish(&mut fleet, &BOTH);
    }
    assert_eq!(tape.items(), upto(10));
    log.expect("had already finished on machine `edge`");
}

#[test]
fn each_rule_for_a_full_backlog_holds_across_a_crash() {
    for rule in ["block", "drop_oldest", "drop_newest"] {
        let links = format!("from.numbers = {{ max_backlog = '2 KiB', when_full = '{rule}' }}");
        let numbers = Counting::new(200, millis(20));
        let (flow, tape) = crossing(&numbers.stream(), pair(&links));
        let mut fleet = cut_off(&flow);
        fleet.run_for(secs(10));
        let link = fleet.status("edge").links.remove(0);
        let kept = link.backlog as u32;
        assert!((20..40).contains(&kept), "{rule}: {kept}");
        assert!(fleet.disk("edge").unwrap().size() < 8000, "{rule}");
        fleet.restart("edge").unwrap();
        fleet.repair("edge", "server");
        finish(&mut fleet, &BOTH);
        let expected = match rule {
            "block" => 0..200,
            "drop_oldest" => 200 - kept..200,
            _ => 0..kept,
        };
        assert_eq!(link.dropped, 200 - expected.len() as u64, "{rule}");
        assert_eq!(tape.items(), Vec::from_iter(expected), "{rule}");
    }
}

#[test]
fn a_link_that_is_not_durable_has_its_own_limits_too() {
    let mut config = by_request();
    config.links.from =
        pair("from.numbers = { max_backlog = '2 KiB', when_full = 'drop_newest' }").links.from;
    let (flow, _) = crossing(&Counting::new(200, millis(20)).stream(), config);
    let mut fleet = cut_off(&flow);
    fleet.run_for(secs(10));
    assert!(fleet.status("edge").links[0].dropped > 100);
}

#[test]
fn a_durable_branch_that_sheds_delays_its_sibling_by_no_commit() {
    for config in [by_request(), pair("")] {
        let (sensor, brake, tape) = (Feed::live(), Recorder::new(), Tape::new());
        let read = sensor.stream().on("edge");
        let braked = read
            .map(|n: u32| n)
            .on("edge")
            .delivery(Delivery::Reliable)
            .sink(brake.clone())
            .on("edge");
        let logged =
            read.drop_when_busy().on("edge").delivery(Delivery::Durable).sink(tape.clone());
        let mut fleet = cut_off(&Flow::new("brake", [braked, logged.on("server")]).config(config));
        for n in 0..20 {
            sensor.push([n]);
            fleet.run_for(secs(0));
            assert_eq!(brake.count(), n as usize + 1);
            fleet.run_for(millis(50));
        }
        fleet.restart("edge").unwrap();
        fleet.repair("edge", "server");
        assert!(fleet.run_until(ENOUGH, |_| tape.count() == 20));
        assert_eq!(tape.items(), upto(20));
    }
}

#[test]
fn a_machine_that_lost_its_state_fails_the_link_by_name() {
    for loser in BOTH {
        let (flow, tape) = crossing(&Counting::new(100, millis(100)).stream(), pair(""));
        let mut fleet = started(1, &flow, &BOTH);
        assert!(fleet.run_until(ENOUGH, |_| tape.count() > 20));
        fleet.wipe(loser);
        fleet.restart(loser).unwrap();
        assert!(fleet.run_to_end(ENOUGH));
        let error = fleet.outcome("server").unwrap().unwrap_err().to_string();
        let cause =
            format!("`{loser}` has lost its saved place in the durable link `numbers -> store`");
        assert!(error.contains(&cause), "{error}");
    }
}

#[test]
fn an_error_is_not_committed_so_a_mended_flow_goes_on() {
    let tape = Tape::new();
    let flow = |bad: u32| {
        let numbers = Counting::new(100, millis(20)).stream().on("edge");
        let checked = numbers.map(move |n| if n == bad { panic!("a bug") } else { n }).on("edge");
        Flow::new("mended", [checked.sink(tape.clone()).on("server")]).config(pair(""))
    };
    let mut fleet = started(1, &flow(50), &BOTH);
    assert!(fleet.run_to_end(ENOUGH));
    assert!(fleet.outcome("server").unwrap().unwrap_err().to_string().contains("a bug"));
    BOTH.iter().for_each(|machine| fleet.start(machine, &flow(1000)).unwrap());
    finish(&mut fleet, &BOTH);
    assert_eq!(tape.items(), upto(100));
}

#[test]
fn a_commit_writes_what_changed_and_not_all_the_state() {
    let written = |keys: u32| {
        let sensor = Feed::live();
        let counts =
            sensor.stream().key_by(|n: &u32| *n).scan(0u32, |count, _| count + 1).name("counts");
        let config =
            rhea::config::parse("links.delivery = 'durable'\nmachines.only.state_dir = 's'")
                .unwrap();
        let flow =
            Flow::new("cost", [counts.map(|_| ()).values().sink(Tape::new())]).config(config);
        let mut fleet = started(1, &flow, &["only"]);
        sensor.push(0..keys);
        fleet.run_for(secs(10));
        let (size, before) = fleet.disk("only").map(|disk| (disk.size(), disk.written())).unwrap();
        sensor.push([3]);
        fleet.run_for(secs(1));
        (size, fleet.disk("only").unwrap().written() - before)
    };
    let ((small, few), (large, many)) = (written(10), written(3000));
    assert!(large > small * 20 && few > 0 && many < few + 20, "{small} {large} {few} {many}");
}

#[test]
fn members_of_a_fleet_deliver_their_backlogs_to_gather() {
    let config = rhea::config::parse(
        "coordinator = 'server'\nlinks.delivery = 'durable'\n[machines]\nserver.state_dir = 's'\n\
         robot = { template = true, skills = ['robot'], state_dir = 'r' }",
    );
    let (numbers, tape) = (Counting::new(60, millis(100)), Tape::new());
    let gathered = numbers.stream().on_each("robot").gather();
    let named = gathered.map(|from| (from.machine.to_string(), from.item));
    let flow = Flow::new("fleet", [named.sink(tape.clone())]).config(config.unwrap());
    let mut fleet = started(1, &flow, &["server"]);
    fleet.partition("r2", "server");
    ["r1", "r2"].iter().for_each(|robot| fleet.join(robot, "robot", &flow).unwrap());
    for victim in ["r1", "server", "r2", "server", "r1"] {
        fleet.run_for(millis(1003));
        fleet.restart(victim).unwrap();
    }
    fleet.repair("r2", "server");
    finish(&mut fleet, &["r1", "r2"]);
    for robot in ["r1", "r2"] {
        let own = tape.items().into_iter().filter(|(machine, _)| machine == robot);
        assert_eq!(Vec::from_iter(own.map(|(_, n)| n)), upto(60), "{robot}");
    }
}

//! Event time and windows across members that come and go.

use rhea::config::Config;
use rhea::crdt::LwwRegister;
use rhea::prelude::*;
use rhea::replica::declare;
use rhea::simulation::{Recorder, Simulation};
use rhea::{Status, Terminal};

use super::{cut_off, robots};

/// The second in which a window starts, and its number of items.
type Counts = Recorder<(i64, u64)>;

/// 0, 1, 2 and so on, each a second after the last and stamped with that second.
fn seconds() -> Stream<u64> {
    let ticks = Stream::interval(secs(1)).on_each("robot");
    ticks.event_time(|&n| Timestamp::from_secs(n as i64), secs(0)).into()
}

fn count(all: &Stream<Gathered<u64>>, counts: &Counts) -> Terminal {
    let windows = all.window(Window::tumbling(secs(10))).aggregate(agg::count()).name("tens");
    windows.map(|it| (it.start.as_nanos() / 1_000_000_000, it.value)).sink(counts.clone())
}

fn counting(config: Config) -> (Simulation, Counts) {
    let (counts, mut fleet) = (Counts::new(), Simulation::new(1));
    let flow = Flow::new("tens", [count(&seconds().gather(), &counts)]).config(config);
    ["server", "a", "b"].iter().for_each(|machine| fleet.start(machine, &flow).unwrap());
    (fleet, counts)
}

fn total(status: &Status, counter: impl Fn(&rhea::status::NodeStatus) -> u64) -> u64 {
    status.nodes.iter().map(counter).sum()
}

#[test]
fn a_stopped_member_holds_no_time_and_partials_change_no_result() {
    let carried = [true, false].map(|is_optimized| {
        let mut config = robots(&["a", "b"]);
        config.strategies.optimizers.retain(|_| is_optimized);
        let (mut fleet, counts) = counting(config);
        fleet.run_for(millis(14_500));
        fleet.stop("b");
        fleet.run_for(secs(18));
        assert_eq!(counts.items(), [(0, 20), (10, 14), (20, 10)]);
        fleet.status("server").links.iter().find(|link| link.from == "b").unwrap().items
    });
    assert_eq!(carried, [2, 14]);
}

#[test]
fn past_give_up_after_time_goes_on_and_the_backlog_is_late() {
    let mut config = robots(&["a", "b"]);
    config.links.give_up_after = Some(secs(20));
    let (mut fleet, counts) = counting(config);
    fleet.run_for(secs(12));
    cut_off(&mut fleet, "b", &["server"]);
    fleet.run_for(secs(21));
    assert_eq!(counts.items(), [(0, 20)]);
    fleet.run_for(secs(4));
    assert_eq!(counts.items(), [(0, 20), (10, 10), (20, 10)]);
    fleet.repair("b", "server");
    fleet.run_for(secs(5));
    assert_eq!(counts.items()[3..], [(30, 20)]);
    assert_eq!(total(&fleet.status("server"), |node| node.late), 20);
}

/// Robot `b` brakes above a limit that the server sets, and loses its uplink for two minutes.
/// Returns the fleet's windows, and the robot's status at the end of the outage.
fn outage(config: Config) -> (Counts, Status) {
    let (counts, brakes, mut fleet) = (Counts::new(), Recorder::new(), Simulation::new(1));
    let flow = |brakes: Recorder<u64>| {
        let (limit, readings) = (declare("limit", LwwRegister::new(u64::MAX)), seconds());
        let too_fast = readings.with_value(&limit).filter(|(n, limit)| n % 10 > *limit);
        let sinks = [
            Stream::just(7u64).write_to(&limit),
            too_fast.map(|(n, _)| n).sink(brakes),
            count(&readings.drop_when_busy().gather(), &counts),
        ];
        Flow::new("brakes", sinks).config(config.clone())
    };
    fleet.start("server", &flow(Recorder::new())).unwrap();
    fleet.join("a", "robot", &flow(Recorder::new())).unwrap();
    fleet.join("b", "robot", &flow(brakes.clone())).unwrap();
    fleet.run_for(millis(15_500));
    cut_off(&mut fleet, "b", &["server", "a"]);
    for second in 15..135 {
        fleet.run_for(secs(1));
        assert_eq!(brakes.items(), Vec::from_iter((0..=second).filter(|n| n % 10 > 7)));
    }
    assert_eq!(counts.items(), [(0, 20)]);
    let status = fleet.status("b");
    fleet.repair("b", "server");
    fleet.run_for(secs(4));
    (counts, status)
}

#[test]
fn a_robot_brakes_with_its_uplink_down_and_its_backlog_lands_in_the_right_windows() {
    let (counts, robot) = outage(robots(&[]));
    assert_eq!((&*robot.links[0].state, robot.links[0].backlog), ("down", 12));
    assert_eq!(counts.items(), Vec::from_iter((0..13).map(|n| (n * 10, 20))));
}

#[test]
fn a_robot_brakes_on_time_when_its_backlog_is_full_and_counts_what_it_drops() {
    let mut config = robots(&[]);
    config.links.max_backlog = 256;
    config.strategies.optimizers.clear();
    let (counts, robot) = outage(config);
    let dropped = total(&robot, |node| node.dropped);
    let in_windows: u64 = counts.items().iter().map(|(_, count)| count).sum();
    // Of the 135 seconds, the last five are in a window that is still open.
    assert!(dropped > 5 && in_windows == 2 * 130 - (dropped - 5), "{dropped}, {in_windows}");
}

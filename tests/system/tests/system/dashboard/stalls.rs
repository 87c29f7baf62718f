//! Each case is judged on `server`, while the node at fault may be on another machine.

use std::sync::{Mutex, mpsc};

use rhea::adapter::{Read, Source, SourceInfo, SourceReader};
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::status::Reason;
use rhea::{Status, Terminal, ui};

const MACHINES: [&str; 3] = ["server", "robot", "edge"];

fn fleet(sinks: impl IntoIterator<Item = Terminal>) -> Simulation {
    let tables = MACHINES.map(|name| format!("[machines.{name}]\n")).concat();
    let config = rhea::config::parse(&format!("coordinator = 'server'\n{tables}")).unwrap();
    let (flow, mut fleet) = (Flow::new("stalls", sinks).config(config), Simulation::new(1));
    MACHINES.iter().for_each(|machine| fleet.start(machine, &flow).unwrap());
    fleet
}

fn after_a_while(fleet: &mut Simulation) -> Status {
    fleet.run_for(secs(20));
    fleet.status("server")
}

fn sentences(status: &Status) -> Vec<String> {
    status.stalls.iter().map(ToString::to_string).collect()
}

fn wait_of(status: &Status, node: &str) -> String {
    status.node(node).unwrap().wait.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn ticks() -> Stream<u64> {
    Stream::interval(millis(100)).name("ticks").on("robot")
}

#[test]
fn a_silent_source_is_named_until_it_speaks() {
    let (sender, lidar) = Stream::<u8>::channel(8);
    let parsed = lidar.name("lidar").on("robot").map(|n| n + 1).name("parse").on("robot");
    let mut fleet = fleet([parsed.for_each(drop).name("store")]);
    let status = after_a_while(&mut fleet);
    let silent = "source `lidar` on `robot` has been silent for over 5 s";
    assert_eq!(sentences(&status), [format!("{silent}: it has emitted no item")]);
    assert_eq!(wait_of(&status, "store"), "has waited for `parse` for over 5 s");

    sender.send_blocking(1).unwrap();
    assert!(fleet.run_until(secs(2), |fleet| fleet.status("server").stalls.is_empty()));
    assert_eq!(sentences(&after_a_while(&mut fleet)), [silent]);
}

#[test]
fn a_source_that_only_retries_is_silent_too() {
    struct Absent;
    impl Source for Absent {
        type Item = u8;
        type Reader = Self;
        fn info(&self) -> SourceInfo {
            SourceInfo::live("absent")
        }
        fn open(&self) -> rhea::Result<Self> {
            Ok(Self)
        }
    }
    impl SourceReader<u8> for Absent {
        fn read(&mut self, out: &mut rhea::operator::Output<'_, u8>) -> rhea::Result<Read> {
            Ok(Read::At(out.now() + secs(1)))
        }
    }
    let status = after_a_while(&mut fleet([Stream::from_source(Absent).for_each(drop)]));
    assert_eq!(Vec::from_iter(status.stalls.iter().map(|it| it.reason)), [Reason::SilentSource]);
}

#[test]
fn a_window_names_the_input_that_holds_it_back() {
    let stamped = |name: &str, machine: &str, seconds: fn(u64) -> u64| {
        let readings = Stream::interval(millis(100)).on(machine);
        let timed = readings.event_time(move |n| Timestamp::from_secs(seconds(*n) as i64), secs(0));
        timed.name(name).on(machine)
    };
    // Both go on sending, but the clock of one has stopped.
    let both = stamped("good", "robot", |n| n).merge(stamped("stuck", "edge", |n| n.min(15)));
    let windows = both.name("both").on("edge").window(Window::tumbling(secs(10)));
    let counts = windows.aggregate(agg::count()).name("counts").on("server");
    let status = after_a_while(&mut fleet([counts.for_each(drop)]));
    let [stall] = &status.stalls[..] else { panic!("{:?}", status.stalls) };
    assert_eq!((stall.reason, &*stall.node), (Reason::HeldBack, "counts"), "{status:#?}");
    assert!(stall.message.ends_with("held back by `stuck`, whose time stands still at `both`"));
    assert_eq!(wait_of(&status, "counts"), "has been held back by `stuck` for over 5 s");
}

#[test]
fn a_blocked_sink_is_named_and_not_the_nodes_that_it_holds_up() {
    let disk = Recorder::new();
    disk.freeze();
    let rows = Stream::from_iter((0..u64::MAX).map(|n| format!("{n:8000}"))).name("rows");
    let mut fleet = fleet([rows.on("robot").sink(disk.clone()).name("disk").on("edge")]);
    let status = after_a_while(&mut fleet);
    assert_eq!(sentences(&status), ["sink `disk` on `edge` has been blocked for over 5 s"]);
    assert_eq!(wait_of(&status, "rows"), "has waited for over 5 s for `disk` to take its items");
}

#[test]
fn a_link_that_is_down_is_named_also_between_two_other_machines() {
    let mut fleet = fleet([ticks().for_each(drop).name("store").on("edge")]);
    assert_eq!(after_a_while(&mut fleet).stalls, []);
    let down = "`store` on `edge` gets nothing from `ticks` on `robot`: the link is down, since";
    fleet.partition("robot", "edge");
    let status = after_a_while(&mut fleet);
    assert_eq!(sentences(&status), [format!("{down} the two machines do not hear each other")]);
    fleet.repair("robot", "edge");
    assert_eq!(after_a_while(&mut fleet).stalls, []);
    fleet.crash("robot");
    assert_eq!(sentences(&after_a_while(&mut fleet)), [format!("{down} machine `robot` is down")]);
}

#[test]
fn a_fleet_with_no_plan_names_the_machine_that_it_waits_for() {
    let mut fleet = fleet([ticks().for_each(drop)]);
    fleet.crash("robot");
    let status = after_a_while(&mut fleet);
    assert_eq!(sentences(&status), ["there is no plan yet, and machine `robot` is down"]);
}

#[test]
fn a_filter_that_passes_nothing_is_an_explanation_and_a_slow_timer_is_none() {
    let none = ticks().filter(|_| false).name("none").on("robot").for_each(drop);
    let status = after_a_while(&mut fleet([none, Stream::interval(hours(1)).for_each(drop)]));
    let sentence = "filter `none` on `robot` takes items, and has emitted none for over 5 s";
    assert_eq!(sentences(&status), [sentence]);
    assert!(!status.stalls[0].reason.is_fault());
}

#[tokio::test]
async fn a_closure_that_does_not_return_is_named_by_another_thread() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let stuck = Stream::from_iter([1]).name("one").map(move |n| {
        let _ = released.lock().unwrap().recv();
        n
    });
    let flow = Flow::new("stuck", [stuck.name("call").for_each(drop)]);
    let running = flow.start().await.unwrap();
    let mut ticks = tokio::time::interval(millis(20));
    while running.status().stalls.is_empty() && running.status().seconds < 60.0 {
        ticks.tick().await;
    }
    let stalls = Vec::from_iter(running.status().stalls.into_iter().map(|it| (it.reason, it.node)));
    assert_eq!(stalls, [(Reason::Blocked, "call".into())]);
    drop(release);
    assert_eq!(running.wait().await.unwrap().stalls, []);
}

#[test]
fn a_view_does_not_slow_a_flow_even_when_pinned_to_a_machine_that_is_gone() {
    let frames = ticks().map(|_| bytes::Bytes::from(vec![0; 1 << 18])).on("robot");
    let mut fleet = fleet([
        frames.sink(ui::image("free")).name("free"),
        frames.sink(ui::image("pinned")).name("pinned").on("edge"),
        frames.for_each(drop).name("brake").on("robot"),
    ]);
    fleet.run_for(secs(1));
    fleet.crash("edge");
    let status = after_a_while(&mut fleet);
    let node = |name| status.node(name).unwrap();
    assert!(node("brake").items_in > 190 && node("free").items_in > 190, "{status:?}");
    assert_eq!(node("free").machine, "robot");
    assert!(node("pinned/drop_when_busy").dropped > 100);
}

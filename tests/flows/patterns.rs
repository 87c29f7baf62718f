//! Patterns as nodes of whole flows, and the table in their page of the docs.

use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::testing::{Script, items};

#[test]
fn the_documented_table_of_choices_is_what_the_engine_gives() {
    let named = |letter| move |name: &String| name.starts_with(letter).then(|| name.clone());
    let any = Pattern::first(named('A')).then(named('B')).within(secs(1));
    let events = Stream::from_iter(["A1", "A2", "B1", "B2"].map(String::from));
    let mut table = String::from("| Contiguity | Cut | Reuse | Consume |\n|---|---|---|---|\n");
    let patterns = [("any", any.clone()), ("next", any.clone().next()), ("strict", any.strict())];
    for (contiguity, pattern) in patterns {
        for (name, cut) in
            [("all", Cut::All), ("first", Cut::First), ("most recent", Cut::MostRecent)]
        {
            let matches = || events.pattern(pattern.clone()).cut(cut);
            let [reuse, consume] = [matches(), matches().consume()]
                .map(|matches| items(&matches.emit(|(a, b)| a.value + &b)).join(" "));
            table += &format!("| {contiguity} | {name} | {reuse} | {consume} |\n");
        }
    }
    assert!(include_str!("../../docs/patterns.md").contains(&(table.clone() + "\n")), "{table}");
}

/// A robot, and the millisecond at which something happened to it.
type Report = (u32, i64);

const ROBOTS: u32 = 5;
const MACHINES: &str = r#"
coordinator = "server"
machines.fleet.skills = []
machines.dock.skills = []
machines.server.skills = []
"#;

/// Each robot asks to dock once a second, and is let in unless the round is a multiple of its number
/// plus two. A second pattern looks for two refusals within 3.5 s.
fn twice_refused() -> Stream<(u32, i64)> {
    let rounds = (0..20).flat_map(|round| (0..ROBOTS).map(move |robot| (robot, round)));
    let reports = |reports: Vec<Report>, machine, is_request| {
        let script = Script::new(reports.into_iter().map(|it| (millis(it.1 as u64), it)));
        let timed = script.complete(secs(21)).live().on(machine);
        timed
            .event_time(|it| Timestamp::from_millis(it.1), secs(0))
            .map(move |it| (it.0, is_request))
    };
    let requests = rounds.clone().map(|(robot, round)| (robot, round * 1000));
    let granted = rounds.filter(|(robot, round)| round % i64::from(robot + 2) != 0);
    let dockings = granted.map(|(robot, round)| (robot, round * 1000 + 300));
    let both = reports(requests.collect(), "fleet", true).merge(reports(
        dockings.collect(),
        "dock",
        false,
    ));
    let refused =
        Pattern::first(|it: &(u32, bool)| it.1.then_some(())).then_absent(|it| !it.1, millis(500));
    let refusals =
        both.key_by(|it| it.0).pattern(refused).emit(|_| ()).name("refused").on("server");
    let twice = Pattern::first(|()| Some(())).then(|()| Some(())).within(millis(3500));
    refusals.pattern(twice).emit(|(_, again)| again.time.as_millis()).on("fleet").pairs()
}

#[test]
fn patterns_over_two_machines_feed_each_other_across_an_outage() {
    let mut expected: Vec<_> = [(0, 2), (1, 3)]
        .into_iter()
        .flat_map(|(robot, gap)| {
            (gap..20).step_by(gap as usize).map(move |round| (robot, round * 1000 + 500))
        })
        .collect();
    expected.sort_by_key(|&(robot, time)| (time, robot));
    let found = Recorder::new();
    let sink = twice_refused().sink(found.clone());
    let flow = Flow::new("docking", [sink]).config(rhea::config::parse(MACHINES).unwrap());
    let mut simulation = Simulation::new(1);
    for machine in ["server", "fleet", "dock"] {
        simulation.start(machine, &flow).unwrap();
    }
    simulation.run_for(secs(5));
    assert!(found.count() > 0);
    simulation.partition("dock", "server");
    simulation.run_for(secs(8));
    simulation.repair("dock", "server");
    assert!(simulation.run_to_end(minutes(2)));
    assert_eq!(found.items(), expected);
    let status = simulation.status("server");
    let node = status.node("refused").unwrap();
    assert_eq!((node.op.as_str(), node.machine.as_str()), ("pattern", "server"));
    assert_eq!((node.items_in, node.items_out, node.late), (170, 30, 0));
}

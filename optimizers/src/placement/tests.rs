use std::time::Duration;

use rhea_core::config::Config;
use rhea_core::strategy::Distances;
use rhea_core::{Stream, Terminal};

use crate::Planner;
use crate::testing::{fleet, graph, machine, numbers, place, plan, planner, run, sink};

fn edge_and_server() -> Config {
    fleet(&["server:store", "edge:sensors"], &[("edge", "server", 40)])
}

/// A source on `edge`, a node `work` that needs `gpu`, and a sink on `edge` again.
fn round_trip() -> [Terminal; 1] {
    [sink(&numbers().on("edge").map(|n| n + 1).name("work").needs("gpu")).on("edge")]
}

fn two_gpus(to_a: u64, to_b: u64) -> Config {
    fleet(&["edge", "a:gpu", "b:gpu"], &[("edge", "a", to_a), ("edge", "b", to_b)])
}

fn refusal(stream: &Stream<u64>, config: &Config) -> String {
    planner().plan(&graph(&[sink(stream)]), config, &Distances::default()).unwrap_err().to_string()
}

#[test]
fn what_shrinks_runs_before_the_link_and_what_grows_after() {
    let kept = numbers().needs("sensors").filter(|n| n % 2 == 0);
    let planned = plan(&[sink(&kept.map(|n| [n; 8])).needs("store")], &edge_and_server());
    assert_eq!(place(&planned, "filter").machine, "edge");
    assert_eq!(place(&planned, "map").machine, "server");
    let savings = planned.savings();
    assert_eq!((savings.planned, savings.unplanned), (40_000.0, 80_000.0));
}

#[test]
fn without_the_pass_a_free_node_runs_on_the_coordinator() {
    let graph = graph(&[sink(&numbers().needs("sensors").filter(|n| n % 2 == 0))]);
    let planned =
        Planner::default().plan(&graph, &edge_and_server(), &Distances::default()).unwrap();
    assert_eq!(place(&planned, "from_iter").machine, "edge");
    assert_eq!(place(&planned, "filter").machine, "server");
}

#[test]
fn a_source_with_no_constraint_stays_on_the_coordinator() {
    let planned = plan(&[sink(&numbers()).needs("sensors")], &edge_and_server());
    assert_eq!(place(&planned, "from_iter").machine, "server");
}

#[test]
fn the_nearer_of_two_machines_gets_the_node() {
    assert_eq!(place(&plan(&round_trip(), &two_gpus(5, 50)), "work").machine, "a");
    assert_eq!(place(&plan(&round_trip(), &two_gpus(50, 5)), "work").machine, "b");
}

#[test]
fn a_metered_link_counts_by_its_weight() {
    for (weight, chosen) in [(9.0, "a"), (11.0, "b")] {
        let mut config = two_gpus(5, 50);
        machine(&mut config, "a").metered = Some(weight);
        assert_eq!(place(&plan(&round_trip(), &config), "work").machine, chosen);
    }
}

#[test]
fn an_unreachable_machine_gets_only_what_needs_it() {
    let config = two_gpus(5, 50);
    let mut distances = Distances::configured(&config);
    distances.set_unreachable("a");
    let far = sink(&numbers().name("far").on("a").filter(|n| n % 2 == 0));
    let [near] = round_trip();
    let planned = planner().plan(&graph(&[near, far]), &config, &distances).unwrap();
    let machines = ["work", "far", "filter"].map(|name| place(&planned, name).machine.as_str());
    assert_eq!(machines, ["b", "a", "edge"]);
    // Machines also plan for absences that they only suppose, so it is for them to report one.
    assert_eq!(planned.warnings(), [""; 0]);
}

#[test]
fn a_relayed_link_is_priced_by_both_hops() {
    let rtts = [("edge", "a", 1), ("edge", "hub", 20), ("hub", "a", 20)];
    let mut config = fleet(&["edge", "a:gpu", "hub:gpu"], &rtts);
    machine(&mut config, "hub").address = Some("127.0.0.1:7447".into());
    assert_eq!(place(&plan(&round_trip(), &config), "work").machine, "a");
    config.strategies.distribution = "quic".into();
    assert_eq!(place(&plan(&round_trip(), &config), "work").machine, "hub");
}

#[test]
fn work_goes_elsewhere_when_the_cpu_is_short() {
    let source = numbers().needs("sensors").hint_rate(1000.0);
    let sinks = [sink(&source.filter(|n| n % 2 == 0).hint_cost(Duration::from_millis(2)))];
    let mut config = edge_and_server();
    machine(&mut config, "edge").cpu = Some(2.5);
    assert_eq!(place(&plan(&sinks, &config), "filter").machine, "edge");
    machine(&mut config, "edge").cpu = Some(1.5);
    let planned = plan(&sinks, &config);
    assert_eq!(
        (place(&planned, "filter").machine.as_str(), planned.warnings().len()),
        ("server", 0)
    );
    machine(&mut config, "server").threads = Some(1);
    assert!(
        plan(&sinks, &config).warnings()[0].contains("`edge` is given an estimated 2.00 cores")
    );
}

#[test]
fn a_stretch_that_stays_together_is_not_cut() {
    let kept = numbers().needs("sensors").filter(|n| n % 2 == 0);
    let grown = kept.map(|n| [n; 8]);
    kept.port().node().constraints.group = Some(1);
    grown.port().node().constraints.group = Some(1);
    let planned = plan(&[sink(&grown)], &edge_and_server());
    assert_eq!(place(&planned, "filter"), place(&planned, "map"));
}

#[test]
fn of_equal_cuts_the_one_with_latest_delivery_is_taken() {
    let commands = numbers().delivery(rhea_core::config::Delivery::Latest);
    let planned = plan(&[sink(&commands.map(|n| n + 1)).on("edge")], &edge_and_server());
    assert_eq!(place(&planned, "map").machine, "edge");
}

#[test]
fn a_hint_beats_a_default_and_a_report_beats_a_hint() {
    let config = edge_and_server();
    let flow = |hint| {
        let rare = numbers().needs("sensors").map(|n| [n; 8]).filter(|n| n[0] % 50 == 0);
        rare.hint_selectivity(hint)
    };
    let placement = || Planner::new(Planner::built_in().split_off(2));
    let filter_runs_on = |planner: Planner, hint| {
        let planned = planner.plan(&graph(&[sink(&flow(hint))]), &config, &Distances::default());
        place(&planned.unwrap(), "filter").machine.clone()
    };
    assert_eq!(filter_runs_on(placement(), 0.01), "edge");
    assert_eq!(filter_runs_on(placement(), 0.9), "server");
    let (_, report) = run(&placement(), &flow(0.9), &config);
    assert_eq!(filter_runs_on(placement().with_report(report), 0.9), "edge");
}

#[test]
fn a_node_that_fits_nowhere_is_refused_with_the_fix() {
    let config = fleet(&["robot:camera", "edge:store"], &[]);
    let detect = || numbers().map(|n| n).name("detect");
    let message = refusal(&detect().needs("gpu"), &config);
    let expected = "cannot place node `detect`: it needs `gpu`, which no machine offers \
                    (`edge`: store; `robot`: camera)\n\
                    help: add `gpu` to a machine's skills, or remove `.needs(\"gpu\")` at ";
    assert!(message.starts_with(&format!("{expected}{}:", file!())), "{message}");
    for (stream, cause) in [
        (detect().on("cloud"), "pinned to `cloud`, which is not a machine"),
        (detect().on("edge").needs("camera"), "pinned to `edge`, which does not offer `camera`"),
        (detect().needs("store").needs("camera"), "`camera` and `store`, which no one machine"),
    ] {
        assert!(refusal(&stream, &config).contains(cause), "{cause}");
    }
    let source = numbers().needs("camera");
    let stored = source.map(|n| n).needs("store");
    stored.port().node().traits.restarts_input = true;
    assert!(refusal(&stored, &config).starts_with("cannot place nodes `from_iter`, `map`"));
}

#[test]
fn with_no_configuration_one_machine_stands_for_all() {
    let planned = plan(&round_trip(), &Config::default());
    assert_eq!(place(&planned, "work").machine, Config::ONLY_MACHINE);
}

#[test]
fn an_adapter_runs_where_its_skill_is_listed_and_else_on_the_coordinator() {
    let where_on = |machines: &[&str], constrain: fn(Terminal) -> Terminal| {
        let publisher = constrain(sink(&numbers().on("edge")).name("publisher"));
        publisher.port().node().hints.skill = Some("ros2");
        place(&plan(&[publisher], &fleet(machines, &[])), "publisher").machine.clone()
    };
    assert_eq!(where_on(&["server", "edge", "robot:ros2"], |it| it), "robot");
    assert_eq!(where_on(&["server", "edge", "robot"], |it| it), "server");
    assert_eq!(where_on(&["server", "edge", "robot"], |it| it.needs("ros2")), "server");
    assert_eq!(where_on(&["server", "edge", "robot:ros2"], |it| it.on("edge")), "edge");
}

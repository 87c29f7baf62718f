//! What the passes save: bytes on the wire for the `sensors` flow, and CPU by fusion.

use std::time::Duration;

use rhea::config::Config;
use rhea::files::{Columns, Reader, Reading};
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};

use crate::data;
use crate::measure::compare_equal;
use crate::statistics::{Statistics, statistics};
use crate::table::Table;

pub const TWO_MACHINES: &str = "coordinator = 'server'\nmachines.edge.skills = ['sensors']\nmachines.server.skills = ['store']";

/// A file, its columns of time, key and value, and a window in minutes.
const RUNS: [(&str, [&str; 3], u64); 4] = [
    ("ble-receivers", ["time", "receiver", "rssi"], 1),
    ("library-motes", ["time_ms", "mote", "temperature"], 60),
    ("library-motes", ["time_ms", "mote", "temperature"], 10),
    ("traffic", ["timestamp", "sensor", "value"], 24 * 60),
];

fn with_passes(mut config: Config, on: bool) -> Config {
    config.strategies.optimizers.retain(|_| on);
    config
}

/// The results, and the bytes of every frame in both directions, control and acknowledgements too.
fn on_the_wire(readings: &[Reading], window: Duration, passes: bool) -> (Vec<Statistics>, u64) {
    let (readings, stored) =
        (Stream::from_iter(readings.to_vec()).needs("sensors"), Recorder::new());
    let results = statistics(
        &readings,
        Window::tumbling(window),
        Duration::ZERO,
        window,
        f64::MIN..=f64::MAX,
    );
    let config = with_passes(rhea::config::parse(TWO_MACHINES).expect("it is valid"), passes);
    let flow = Flow::new("sensors", [results.sink(stored.clone()).needs("store")]).config(config);
    let mut fleet = Simulation::new(0);
    for machine in ["edge", "server"] {
        fleet.start(machine, &flow).expect("the flow can be placed");
    }
    assert!(fleet.run_to_end(hours(1)));
    (stored.items(), fleet.bytes_sent())
}

pub fn wire(table: &mut Table) {
    for (name, [time, key, value], window) in RUNS {
        let Some(path) = data::find(&format!("sensors/{name}.csv")) else { continue };
        let input: rhea::Endpoint = path.to_string_lossy().parse().expect("a file is an endpoint");
        let readings = Reader::new(&input).readings(Columns::new(time, value).key(Some(key)));
        let readings = readings.to_vec().expect("the file can be read");
        let [on, off] = [true, false].map(|passes| on_the_wire(&readings, minutes(window), passes));
        assert_eq!(on.0, off.0, "the passes changed the results");
        table.row(
            format!(
                "Bytes on the wire, {name} in windows of {window} min ({} rows, {} results)",
                readings.len(),
                on.0.len()
            ),
            on.1,
            format!("no passes: {}", off.1),
            format!("{:.1} times fewer", off.1 as f64 / on.1 as f64),
            "at least 10 times fewer",
        );
    }
}

fn chain(events: u64, batch_items: usize, passes: bool) -> u64 {
    let steps = Stream::range(0..events).map(|n| n * 3).filter(|n| n % 16 > 0).map(|n| n ^ 5);
    let sum = steps.filter(|n| n % 32 > 0).map(|n| n + 1).fold(0, u64::wrapping_add);
    let (mut config, result) = (with_passes(Config::default(), passes), Recorder::new());
    config.limits.batch_items = batch_items;
    Flow::new("chain", [sum.sink(result.clone())]).config(config).run().expect("it cannot fail");
    result.items()[0]
}

pub fn fusion(table: &mut Table) {
    for (events, batch) in [(500_000, 1), (30_000_000, 1024)] {
        let cost =
            compare_equal(events, || chain(events, batch, true), || chain(events, batch, false));
        table.row(
            format!("Five fused maps and filters in batches of {batch}, CPU an event"),
            format!("{:.1} ns", cost.first),
            format!("not fused: {:.1} ns", cost.second),
            cost.ratio,
            "",
        );
    }
}

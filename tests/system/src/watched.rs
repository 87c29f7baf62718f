//! Flows to look at in the dashboard.

use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;
use rhea::{Terminal, ui};

/// The name of a node, the title of a view, and a payload. As markup it would set a title.
pub const MARKUP: &str = "<script>document.title=\"run\\n\"</script>";

#[derive(Parser)]
struct Options {
    /// Run 100 nodes on `robot-1` to `robot-4` and `server`, not 5 on `robot` and `server`
    #[arg(long)]
    large: bool,
    #[command(flatten)]
    rhea: rhea::Args,
}

/// The program.
pub fn main() -> ExitCode {
    let Options { large, rhea } = Options::parse();
    Flow::new("watched", if large { hundred_nodes() } else { five_nodes() }).args(rhea).main()
}

/// A robot's camera, whose pictures are orange on the left, and its notes to a server.
fn five_nodes() -> Vec<Terminal> {
    let ticks = Stream::interval(millis(50)).name("ticks").on("robot");
    let frames = ticks.map(|tick| {
        let pixel = |at: u64| if at % 64 < 32 { [250, 130, 0] } else { [0, 90, (tick * 8) as u8] };
        ui::Pixels::new(64, 48, (0..64 * 48).flat_map(pixel).collect::<Vec<_>>()).unwrap()
    });
    let notes = ticks.map(|tick| format!("{MARKUP} {tick}")).name(MARKUP).on("robot");
    vec![
        frames.name("camera").on("robot").sink(ui::image(MARKUP)),
        notes.for_each(drop).name("store").on("server"),
    ]
}

fn hundred_nodes() -> Vec<Terminal> {
    let robots = (1..=4u64).map(|number| {
        let machine = format!("robot-{number}");
        let sensors = [("lidar", 25), ("imu", 10), ("odom", 50), ("sonar", 200)];
        let readings = sensors.map(|(sensor, period)| {
            let name = |step: &str| format!("{sensor}{number}{step}");
            let raw = Stream::interval(millis(period)).name(name("")).on(&machine);
            let parsed = raw.map(move |n| ((n * period) as f64 / 3e3 + number as f64).sin());
            let valid = parsed.name(name(".read")).on(&machine).filter(|it| it.abs() <= 1.0);
            let smooth = valid.name(name(".ok")).scan(0.0, |mean, it| 0.5 * mean + 0.5 * it);
            let picked = smooth.name(name(".avg")).on(&machine).sample(millis(100));
            picked.name(name(".pick")).on(&machine)
        });
        let all = Stream::merge_all(readings).name(format!("fuse{number}")).on(&machine);
        let tagged = all.map(move |it: f64| (format!("robot-{number}"), it));
        let buffered = tagged.name(format!("tag{number}")).on(&machine).buffer(64);
        buffered.name(format!("uplink{number}")).on(&machine)
    });
    let fleet = Stream::merge_all(robots).name("fleet").on("server");
    let values = fleet.map(|(_, it)| it).name("value").on("server");
    let counts = values.window(Window::tumbling(secs(1))).aggregate(agg::count());
    let alarms = fleet.filter(|(_, it)| *it > 2.0).name("alarms").on("server");
    vec![
        fleet.sink(ui::plot("Readings")),
        counts.name("count").for_each(drop).name("store").on("server"),
        alarms.throttle(secs(1)).name("calm").for_each(drop).name("siren").on("server"),
    ]
}

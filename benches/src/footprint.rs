//! What the `sensors` flow takes while it is idle.

use std::path::Path;
use std::time::Duration;

use rhea::files::Reading;
use rhea::prelude::*;
use rhea::{Args, config};

use crate::measure::cpu_time;
use crate::passes::TWO_MACHINES;
use crate::statistics::statistics;
use crate::table::Table;
use crate::transport::free_port;

fn sensors(readings: &Stream<Reading>, output: &Path, config: &str) -> Flow {
    let (readings, window) = (readings.name("input").needs("sensors"), minutes(10));
    let results = statistics(
        &readings,
        Window::tumbling(window),
        Duration::ZERO,
        window,
        f64::MIN..=f64::MAX,
    );
    let config = config::parse(config).expect("the configuration is valid");
    Flow::new("sensors", [results.sink(files::jsonl(output)).needs("store")]).config(config)
}

pub fn idle(table: &mut Table) {
    const SETTLE: Duration = secs(2);
    const WATCH: Duration = secs(5);
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let runtime = tokio::runtime::Runtime::new().expect("tokio starts");
    for (distribution, machines) in
        [("local", &[None][..]), ("zenoh", &[Some("server"), Some("edge")])]
    {
        let config = format!(
            "{TWO_MACHINES}\nmachines.server.address = '127.0.0.1:{}'\nstrategies.distribution = '{distribution}'",
            free_port()
        );
        let flow = sensors(&Stream::never(), &directory.path().join("none.jsonl"), &config);
        let start = |machine: &Option<&str>| {
            let mut args = Args::default();
            args.machine = machine.map(String::from);
            runtime.block_on(flow.clone().args(args).start()).expect("the machine starts")
        };
        let running: Vec<_> = machines.iter().map(start).collect();
        std::thread::sleep(SETTLE);
        assert!(running.iter().all(|machine| machine.status().epoch == 1), "it has no plan");
        let before = cpu_time();
        std::thread::sleep(WATCH);
        let share = (cpu_time() - before).as_secs_f64() / WATCH.as_secs_f64();
        let work = format!("`sensors` with a silent source, both machines over `{distribution}`");
        table.row(work, format!("{:.3}% of a core", share * 100.0), "", "", "about 0");
        for machine in running.into_iter().rev() {
            machine.stop();
            runtime.block_on(machine.wait()).expect("the machine stops cleanly");
        }
    }
}

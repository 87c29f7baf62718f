//! Machines of a flow in this process, over QUIC on loopback.

use std::time::{Duration, Instant};

use rhea::prelude::*;
use rhea::{Args, Running, config};
use tokio::runtime::{Builder, Runtime};

const SETTLE: Duration = secs(3);
const WATCH: Duration = secs(4);

/// Some machines whose I/O shares one thread, which is named after the first.
pub struct Machines {
    pub running: Vec<Running>,
    runtime: Runtime,
}

impl Machines {
    pub fn start(flow: &Flow, names: &[impl AsRef<str>]) -> Self {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name(names[0].as_ref()).enable_all().build();
        let runtime = runtime.expect("tokio starts");
        let start = |name: &str| {
            let mut args = Args::default();
            args.machine = Some(name.into());
            runtime.block_on(flow.clone().args(args).start()).expect("the machine starts")
        };
        Self { running: names.iter().map(|name| start(name.as_ref())).collect(), runtime }
    }

    pub fn items_in(&self, node: &str) -> u64 {
        self.running[0].status().node(node).expect("the flow runs").items_in
    }

    pub fn stop(self) {
        self.running.iter().for_each(Running::stop);
        for machine in self.running {
            self.runtime.block_on(machine.wait()).expect("the machine stops cleanly");
        }
    }
}

/// By how much each of `figures` grows in a second, once the flow has settled.
pub fn rates<const N: usize>(mut figures: impl FnMut() -> [f64; N]) -> [f64; N] {
    std::thread::sleep(SETTLE);
    let (started, before) = (Instant::now(), figures());
    std::thread::sleep(WATCH);
    let (after, seconds) = (figures(), started.elapsed().as_secs_f64());
    std::array::from_fn(|at| (after[at] - before[at]) / seconds)
}

pub fn over_quic(sink: rhea::Terminal, port: u16, machines: &str) -> Flow {
    let config = format!(
        "coordinator = 'head'\n[strategies]\ndistribution = 'quic'\nevaluation = 'timely'\n\
         profiler = 'static'\n\
         [machines.head]\naddress = '127.0.0.1:{port}'\nskills = ['compute']\nthreads = 1\n{machines}"
    );
    Flow::new("sizing", [sink]).config(config::parse(&config).expect("the configuration is valid"))
}

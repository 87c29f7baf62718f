//! Failover and re-placement among three processes, over QUIC.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use rhea::prelude::*;
use rhea_system_tests::moving::sums;
use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::site::Site;
use tokio::runtime::Runtime;

use crate::placement::delaying_relay;

/// `hub` has the source and the sink. The window starts on `a`, which is nearer than `b`.
struct Trio {
    site: Site,
    hub: Process,
    workers: Vec<Process>,
    /// The delay between `a` and the hub, each way.
    delay_ms: Arc<AtomicU64>,
    _relays: Runtime,
}

impl Trio {
    fn start() -> Self {
        let (address, relays) = (free_address(), Runtime::new().unwrap());
        let site = Site::new(&format!(
            "coordinator = 'hub'\nstrategies.distribution = 'quic'\n\
             [links]\ndelivery = 'durable'\nfailover = true\n[machines]\n\
             hub = {{ address = '{address}', state_dir = 'state' }}\n\
             a.skills = ['compute']\nb.skills = ['compute']"
        ));
        let start = |machine: &str, hub: &str| {
            let mut command = Command::new(helper("whereabouts"));
            command.arg0("moving").args(["--machine", machine]).current_dir(site.path(""));
            Process::start(command.env("RHEA__MACHINES__HUB__ADDRESS", hub))
        };
        let delay_ms = Arc::new(AtomicU64::new(1));
        let delays = [("a", delay_ms.clone()), ("b", Arc::new(AtomicU64::new(50)))];
        let mut workers = Vec::from(delays.map(|(machine, delay)| {
            let relay =
                delaying_relay(address.parse().unwrap(), move || millis(delay.load(Relaxed)));
            start(machine, &relays.block_on(relay))
        }));
        // Both are there before the hub plans.
        workers.iter_mut().for_each(|worker| worker.wait_for_stderr("waiting for machine `hub`"));
        let mut trio =
            Self { hub: start("hub", &address), site, workers, delay_ms, _relays: relays };
        trio.wait_for_more();
        trio
    }

    fn wait_for_more(&mut self) {
        let enough = written(&self.site).lines().count() + 6;
        self.hub.wait_until("more windows", |_| written(&self.site).lines().count() >= enough);
    }

    /// Stops it, and checks that the window moved once and that the file is that of a quiet run.
    fn assert_moved_once_and_unchanged(mut self) {
        self.wait_for_more();
        self.hub.signal(Signal::TERM);
        let exit = self.hub.wait();
        assert_eq!(exit.assert(0, &[]).stderr.matches(" moves ").count(), 1, "{}", exit.stderr);
        let text = written(&self.site);
        let rows: Vec<(u64, i64, f64)> =
            Vec::from_iter(text.lines().map(|line| serde_json::from_str(line).unwrap()));
        let expected = sums(&Stream::naturals()).take(rows.len()).to_vec().unwrap();
        assert_eq!(rows, expected);
    }
}

fn written(site: &Site) -> String {
    std::fs::read_to_string(site.path("sums.jsonl")).unwrap_or_default()
}

#[test]
fn killing_the_machine_of_a_window_moves_it_within_ten_seconds() {
    let mut trio = Trio::start();
    let killed = Instant::now();
    trio.workers[0].signal(Signal::KILL);
    trio.hub.wait_for_stderr("machine `a` is lost, so `event_time` moves to `b`");
    trio.wait_for_more();
    assert!(killed.elapsed() < secs(10), "{:?}", killed.elapsed());
    println!("output went on {:?} after the kill", killed.elapsed());
    trio.assert_moved_once_and_unchanged();
}

#[test]
fn raising_the_delay_of_a_link_moves_the_window_once() {
    let mut trio = Trio::start();
    trio.delay_ms.store(200, Relaxed);
    trio.hub.wait_for_stderr("`event_time` moves from machine `a` to `b`");
    trio.workers[0].wait_for_stderr("`event_time` has moved to machine `b`");
    trio.assert_moved_once_and_unchanged();
}

//! `sensors --partition` on a pool of three processes, which an edge machine feeds.

use rhea_system_tests::process::Signal;
use rhea_system_tests::shared::shared;

use super::*;

const POOL: [&str; 3] = ["a", "b", "c"];
const LIVE: &str = "--partition --input - --time t --key k --value v --window 10s --idle-after 1h";

/// `edge` reads, `server` writes, and the pool's machines have 1, 2 and 1 workers.
fn site(distribution: &str, more: &str) -> Site {
    let mut config = format!(
        "coordinator = 'server'\n{more}\n[strategies]\ndistribution = '{distribution}'\n\
         [machines.server]\naddress = '{}'\nskills = ['store']\n\
         [machines.edge]\nskills = ['sensors']\n",
        free_address()
    );
    for (name, threads) in POOL.into_iter().zip([1, 2, 1]) {
        let key = if distribution == "zenoh" { "pool_address" } else { "address" };
        config += &format!(
            "[machines.{name}]\nskills = ['compute']\nevaluation = 'timely'\nthreads = {threads}\n\
             {key} = '{}'\n",
            free_address()
        );
    }
    Site::new().with("rhea.toml", config)
}

fn start(site: &Site, flags: &str, machine: &str) -> Process {
    site.start(&format!("{flags} --machine {machine} --report {machine}.json"))
}

/// The lines of each key, in their order.
fn by_key(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_by_key(|line| line.split_once(",\"start\"").unwrap().0);
    lines
}

fn node(report: &Value, name: &str) -> Value {
    report["nodes"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
}

#[test]
fn real_data_gives_what_one_process_does() {
    let motes = "--time time_ms --key mote --value temperature --window 1h --slide 15m";
    let receivers = "--time time --key receiver --value rssi --window 10s --min -90";
    for (distribution, file, columns) in
        [("zenoh", "library-motes.csv", motes), ("quic", "ble-receivers.csv", receivers)]
    {
        let Some(path) = shared(&format!("data/sensors/{file}")) else { return };
        let (flags, data) = (format!("--input in.csv {columns}"), std::fs::read(path).unwrap());
        let alone = Site::new().with("in.csv", &data);
        let whole = alone.run(&flags);
        let counts = whole.assert(0, &[]).stderr.lines().last().unwrap();
        let flags = format!("{flags} --partition");
        assert_eq!(alone.run(&flags).assert(0, &[counts]).stdout, whole.stdout, "under `native`");

        let site = site(distribution, "pool.lost_after = '1m'").with("in.csv", &data);
        let [c, edge, b, server, a] =
            ["c", "edge", "b", "server", "a"].map(|machine| start(&site, &flags, machine));
        assert_eq!(by_key(&server.wait().assert(0, &[]).stdout), by_key(&whole.stdout));
        edge.wait().assert(0, &[counts]);
        for member in [a, b, c] {
            assert_eq!(member.wait().assert(0, &[]).stdout, "");
        }
        let report = site.report("server.json");
        assert_eq!(node(&report, "windows")["items_out"], whole.stdout.lines().count());
        let workers = node(&report, "windows")["workers"].take();
        let busy = workers.as_array().unwrap().iter().filter(|worker| worker["items_in"] != 0);
        let machines: std::collections::BTreeSet<_> =
            busy.map(|it| it["machine"].as_str()).collect();
        assert!(machines.len() > 1, "{workers}");
    }
}

/// A pool that has closed one window of each of 20 keys, and holds another.
struct Live {
    site: Site,
    edge: Process,
    server: Process,
    pool: Vec<Process>,
}

impl Live {
    fn start(more: &str) -> Self {
        let site = site("quic", more);
        let pool = POOL.iter().map(|machine| start(&site, LIVE, machine)).collect();
        let [mut edge, mut server] = ["edge", "server"].map(|machine| start(&site, LIVE, machine));
        for (time, key) in [1, 11].into_iter().flat_map(|time| (0..20).map(move |key| (time, key)))
        {
            edge.send(&format!("{{\"t\":{time},\"k\":{key},\"v\":1}}\n"));
        }
        server.wait_until("20 windows", |it| it.stdout().lines().count() == 20);
        Self { site, edge, server, pool }
    }

    /// Checks that every process but the `victim` ends by itself, with the error, and that no open
    /// window is shown as a result.
    fn assert_fails(mut self, victim: usize, words: &str) {
        let _victim = self.pool.remove(victim);
        let lost = format!("the pool has lost machine `{}`", POOL[victim]);
        self.edge.wait_until("its exit with stdin open", Process::has_exited);
        let exit = self.server.wait();
        assert_eq!(exit.assert(1, &[&lost, words]).stdout.lines().count(), 20);
        for exit in self.pool.into_iter().chain([self.edge]).map(Process::wait).chain([exit]) {
            assert!(!exit.assert(1, &[&lost]).stderr.contains("panicked"), "{}", exit.stderr);
        }
    }
}

#[test]
fn a_killed_machine_ends_the_run_whether_or_not_it_is_the_head() {
    std::thread::scope(|scope| {
        for victim in 0..POOL.len() {
            scope.spawn(move || {
                let live = Live::start("pool.lost_after = '1m'\nlimits.stop_deadline = '3s'");
                live.pool[victim].signal(Signal::KILL);
                live.assert_fails(victim, "its connection");
            });
        }
    });
}

#[test]
fn a_frozen_machine_ends_the_run() {
    std::thread::scope(|scope| {
        for victim in 0..POOL.len() {
            scope.spawn(move || {
                let live = Live::start("limits.stop_deadline = '3s'");
                live.pool[victim].signal(Signal::STOP);
                live.assert_fails(victim, "silent for 5s");
            });
        }
    });
}

#[test]
fn stopping_any_machine_of_the_pool_stops_it_all_and_closes_no_window() {
    std::thread::scope(|scope| {
        for stopped in 0..POOL.len() {
            scope.spawn(move || {
                let Live { site, edge, server, pool } = Live::start("pool.lost_after = '1m'");
                pool[stopped].signal(Signal::TERM);
                pool.into_iter().for_each(|member| _ = member.wait().assert(0, &[]));
                for process in [&edge, &server] {
                    process.signal(Signal::TERM);
                }
                assert_eq!(server.wait().assert(0, &[]).stdout.lines().count(), 20);
                assert_eq!(node(&site.report("server.json"), "windows")["dropped"], 20);
            });
        }
    });
}

#[test]
fn a_machine_that_never_comes_is_named() {
    let site = site("quic", "pool.meet_within = '3s'\nlimits.stop_deadline = '3s'");
    let site = site.with("in.csv", THREE_ROWS);
    let flags = format!("{FLAGS} --partition");
    let [server, _edge, a, b] = ["server", "edge", "a", "b"].map(|it| start(&site, &flags, it));
    assert_eq!(server.wait().assert(1, &["did not join the pool within 3s"]).stdout, "");
    for member in [a, b] {
        assert_eq!(member.wait().assert(1, &["did not join the pool"]).stdout, "");
    }
}

#[test]
fn the_plan_shows_the_pool_and_refuses_what_it_cannot_do() {
    let (site, flags) = (site("zenoh", ""), format!("{FLAGS} --partition --explain=json"));
    let plan: Value = serde_json::from_str(&site.run(&flags).assert(0, &[]).stdout).unwrap();
    let pooled = plan["nodes"].as_array().unwrap().iter().filter(|it| it["pool"] == "compute");
    let pooled: Vec<_> = pooled.map(|node| node["name"].as_str().unwrap()).collect();
    assert_eq!(pooled, ["partitioned", "event_time", "filter", "windows", "map"]);
    assert_eq!(plan["pools"][0]["machines"][1], serde_json::json!({"name": "b", "workers": 2}));

    let config = site.read("rhea.toml");
    let exposed = config.replace("pool_address = '127.0.0.1", "pool_address = '192.0.2.1");
    let site = site.with("rhea.toml", exposed);
    site.run(&flags).assert(2, &["plain text", "insecure = true"]);
    let site = site.with("rhea.toml", config.replace("compute", "gpu"));
    site.run(&flags).assert(2, &["`compute`, which no machine offers", ".partitioned("]);
}

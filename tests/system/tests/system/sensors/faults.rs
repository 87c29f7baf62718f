//! Two processes with certificates, across a network that loses packets and then fails.

use std::time::{Duration, Instant};

use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::{helper, installed};
use rhea_system_tests::process::Process;
use rhea_system_tests::site::Site;

/// The readings' times stand still while the test waits, so the clock must not move them on.
const FLAGS: &str = "--input - --time t --key k --value v --window 2s --idle-after 1h";
const SENSORS: usize = 5;
/// The seconds of readings that each stage of a test feeds in.
const STAGE_SECONDS: usize = 1000;
const PARTITION: Duration = Duration::from_secs(10);

#[test]
fn zenoh() {
    through_faults("zenoh");
}

#[test]
fn quic() {
    through_faults("quic");
}

#[test]
fn mqtt() {
    through_faults("mqtt");
}

fn through_faults(distribution: &str) -> Option<()> {
    let network = Network::new()?;
    let site = Site::new(&format!(
        "coordinator = 'server'\nstrategies.distribution = '{distribution}'\n\
         mqtt.broker = 'mqtts://{server}'\nsecurity.certs = 'certs'\n\
         machines.server = {{ address = '{server}:7447', skills = ['store'] }}\n\
         machines.edge.skills = ['sensors']",
        server = Network::RIGHT
    ));
    site.certs(&[]);
    let mut broker = if distribution == "mqtt" { Some(mosquitto(&network, &site)?) } else { None };
    let start = |side, machine: &[&str]| {
        let mut command = network.command(side, helper("sensors"));
        Process::start(command.current_dir(site.path("")).args(FLAGS.split(' ')).args(machine))
    };
    let mut run = Run {
        edge: start(Side::Left, &["--machine", "edge"]),
        server: start(Side::Right, &["--machine", "server"]),
        input: String::new(),
        seconds: 0,
    };
    run.feed();
    run.catch_up("the start");

    network.lose(10);
    // Several losses, so that the stage cannot pass by luck.
    while network.lost() < 20 {
        run.feed();
        run.catch_up("10% loss");
    }

    // Cut with data under way, and with more to come during the cut.
    run.feed();
    network.lose(100);
    run.feed();
    std::thread::sleep(PARTITION);
    assert!(run.server.stdout().lines().count() < run.due(), "the cable was not cut");
    network.lose(0);
    run.catch_up("a partition");

    if broker.is_some() {
        run.feed();
        drop(broker.take());
        run.feed();
        broker = mosquitto(&network, &site);
        run.catch_up("a restart of the broker");
    }

    run.feed();
    run.edge.wait().assert(0, &["read, 0 late, 0 rejected"]);
    let across = run.server.wait();
    drop(broker);
    let mut alone = start(Side::Left, &[]);
    alone.send(&run.input);
    let alone = alone.wait();
    assert_eq!(alone.stdout.lines().count(), run.seconds / 2 * SENSORS);
    assert!(across.assert(0, &[]).stdout == alone.stdout, "the results differ");
    Some(())
}

/// Starts the broker beside the server, under the settings that `rhea certs` wrote.
fn mosquitto(network: &Network, site: &Site) -> Option<Process> {
    let settings = std::fs::read_to_string(site.path("certs/mosquitto.conf")).unwrap();
    let file = site.path("mosquitto.conf");
    std::fs::write(&file, format!("user root\n{settings}")).unwrap();
    Some(Process::start(network.command(Side::Right, installed("mosquitto")?).arg("-c").arg(file)))
}

struct Run {
    edge: Process,
    server: Process,
    /// All that the edge has been fed.
    input: String,
    seconds: usize,
}

impl Run {
    fn feed(&mut self) {
        let fed = self.input.len();
        for t in self.seconds..self.seconds + STAGE_SECONDS {
            for k in 0..SENSORS {
                self.input += &format!("{{\"t\":{t},\"k\":{k},\"v\":{}}}\n", t * (k + 7) % 101);
            }
        }
        self.seconds += STAGE_SECONDS;
        self.edge.send(&self.input[fed..]);
    }

    /// How many windows the input so far has closed.
    fn due(&self) -> usize {
        (self.seconds / 2 - 1) * SENSORS
    }

    fn catch_up(&mut self, after: &str) {
        let (due, since) = (self.due(), Instant::now());
        let edge = &mut self.edge;
        self.server.wait_until(&format!("the results after {after}"), |server| {
            assert!(!edge.has_exited(), "the edge ended:\n{}", edge.stderr());
            server.stdout().lines().count() >= due
        });
        println!("caught up {:.1?} after {after}", since.elapsed());
    }
}

//! The `sensors` example writes the same file however it is interrupted.

use std::process::Command;

use rhea_system_tests::process::{Process, Signal};

use super::Pair;

const FLAGS: &str =
    "--input in.csv --time t --key k --value v --window 60s --slide 20s --lateness 5s";
const ROWS: usize = 12_000;
const KILLS: usize = 20;

/// A pair with its input, and the output of an undisturbed run in one process.
fn prepared(distribution: &str) -> (Pair, String) {
    let (pair, mut random) = (Pair::over(distribution), fastrand::Rng::with_seed(9));
    let mut row =
        |n: usize| format!("{},s{},{}\n", n / 2 + random.usize(..8), n % 7, random.f32() * 40.0);
    std::fs::write(
        pair.site.path("in.csv"),
        (0..ROWS).fold("t,k,v\n".to_owned(), |text, n| text + &row(n)),
    )
    .unwrap();
    std::fs::write(pair.site.path("alone.toml"), "[machines.all]\nskills = ['sensors', 'store']")
        .unwrap();
    let mut alone = sensors(&pair, "all");
    Process::start(alone.args(["--config", "alone.toml"])).wait().assert(0, &[]);
    let expected = pair.read("out.csv");
    std::fs::remove_file(pair.site.path("out.csv")).unwrap();
    assert!(expected.lines().count() > 2000);
    (pair, expected)
}

fn sensors(pair: &Pair, machine: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sensors"));
    command.args(FLAGS.split(' ')).args(["--output", "out.csv"]);
    pair.on(machine, command)
}

fn paced(pair: &Pair, machine: &str) -> Process {
    Process::start(sensors(pair, machine).args(["--rate", "300"]))
}

fn finish(pair: &Pair, server: Process, expected: &str) {
    assert!(pair.read("out.csv").len() < expected.len(), "it had ended before the last fault");
    Process::start(&mut sensors(pair, "edge")).wait().assert(0, &[]);
    server.wait().assert(0, &[]);
    assert!(pair.read("out.csv") == expected, "the outputs differ");
}

fn survives_kills(distribution: &str) {
    let (pair, expected) = prepared(distribution);
    let mut random = fastrand::Rng::with_seed(distribution.len() as u64);
    let (mut edge, mut server) = (paced(&pair, "edge"), paced(&pair, "server"));
    for _ in 0..KILLS {
        // Most kills fall where results are flowing, and the rest while a machine starts or waits.
        if random.u8(..4) > 0 {
            let more = pair.lines("out.csv") + random.usize(1..12);
            server.wait_until("more results", |_| pair.lines("out.csv") >= more);
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..60_000)));
        let victims = random.u8(1..=3);
        for (bit, process) in [(1, &mut edge), (2, &mut server)] {
            assert!(!process.has_exited(), "{}", process.stderr());
            if victims & bit != 0 {
                process.signal(Signal::KILL);
            }
        }
        for (bit, process, machine) in [(1, &mut edge, "edge"), (2, &mut server, "server")] {
            if victims & bit != 0 {
                process.wait_until("its death", Process::has_exited);
                *process = paced(&pair, machine);
            }
        }
    }
    drop(edge);
    finish(&pair, server, &expected);
}

fn survives_stops(distribution: &str) {
    let (pair, expected) = prepared(distribution);
    for victim in [0, 1, 0] {
        let mut both = ["edge", "server"].map(|machine| paced(&pair, machine));
        let more = pair.lines("out.csv") + 20;
        both[1].wait_until("more results", |_| pair.lines("out.csv") >= more);
        both[victim].signal(Signal::TERM);
        both[victim].wait_until("its exit", Process::has_exited);
        if !both[1 - victim].has_exited() {
            both[1 - victim].signal(Signal::TERM);
        }
        both.into_iter().for_each(|process| _ = process.wait().assert(0, &[]));
        assert!(expected.starts_with(&pair.read("out.csv")), "a stop closed a window");
    }
    finish(&pair, paced(&pair, "server"), &expected);
}

macro_rules! on_each_transport {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn zenoh() {
                super::$test("zenoh");
            }

            #[test]
            fn quic() {
                super::$test("quic");
            }

            #[test]
            fn mqtt() {
                super::$test("mqtt");
            }
        }
    )*};
}

on_each_transport!(survives_kills, survives_stops);

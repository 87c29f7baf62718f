//! Fetches Flink into the target directory, and runs the jobs of `benches/flink` on it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::fetch::{benches, execute, place};
use crate::measure::{LONG_ROUNDS, cost, nanos_each};

const VERSION: &str = "2.3.0";

/// One JVM, which stays warm between jobs.
pub struct Flink {
    jvm: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

/// Flink's makers publish its jars in a wheel, which is a zip.
fn fetch(place: &Path, jars: &str) -> Result<(), String> {
    let wheel = format!("apache_flink_libraries-{VERSION}-py2.py3-none-any.whl");
    eprintln!("fetching Flink {VERSION} (330 MB) into {}", place.display());
    let pip = ["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"];
    let package = format!("apache-flink-libraries=={VERSION}");
    execute(Command::new("python3").args(pip).arg(package).current_dir(place))?;
    execute(Command::new("jar").args(["xf", &wheel, jars]).current_dir(place))?;
    std::fs::remove_file(place.join(wheel)).map_err(|error| error.to_string())
}

impl Flink {
    fn start() -> Result<Self, String> {
        let (place, jars) = (place(&format!("flink-{VERSION}"))?, "pyflink/lib");
        if !place.join(jars).is_dir() {
            fetch(&place, jars)?;
        }
        let class_path = format!("{jars}/*:.");
        let mut javac = Command::new("javac");
        javac.args([
            "-Xlint:all,-path,-classfile,-processing",
            "-Werror",
            "-cp",
            &class_path,
            "-d",
            ".",
        ]);
        let sources = ["Peer", "PatternPeer", "WindowPeer"];
        javac.args(sources.map(|class| benches().join(format!("flink/{class}.java"))));
        execute(javac.current_dir(&place))?;
        let mut jvm = Command::new("java")
            .args(["-Xmx512m", "-cp", &class_path, "Peer"])
            .current_dir(&place)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot run java: {error}"))?;
        let answers = BufReader::new(jvm.stdout.take().expect("it is piped")).lines();
        Ok(Self { jvm, answers })
    }

    /// The CPU time and the checksum of the job `name` over `events` events.
    fn job(&mut self, name: &str, events: u64) -> (Duration, u64) {
        let input = self.jvm.stdin.as_mut().expect("it is piped");
        writeln!(input, "{name} {events}").expect("Flink is running");
        let answer = self.answers.next().and_then(Result::ok).expect("Flink answers each job");
        let numbers: Result<Vec<u64>, _> = answer.split(' ').map(str::parse).collect();
        let Ok(&[cpu, checksum]) = numbers.as_deref() else { panic!("Flink answered {answer:?}") };
        (Duration::from_nanos(cpu), checksum)
    }

    /// The CPU nanoseconds an event of `own` and of the job `name`, in each round. The jobs are
    /// short, so what one costs Flink whatever its length is measured and taken off.
    pub fn race(&mut self, name: &str, events: u64, own: impl Fn() -> u64) -> [Vec<f64>; 2] {
        // Lets the JVM compile what is hot.
        for _ in 0..2 {
            self.job(name, events);
        }
        let rounds = (0..LONG_ROUNDS).map(|_| {
            let ((overhead, _), (cpu, expected)) = (self.job(name, 1), self.job(name, events));
            let (cost, checksum) = cost(events, &own);
            assert_eq!(checksum, expected, "Rhea and Flink did not do the same work");
            (cost, nanos_each(cpu.saturating_sub(overhead), events))
        });
        <(Vec<_>, Vec<_>)>::into(rounds.unzip())
    }
}

/// Runs `benchmark` beside a JVM of its own, so that no other job has shaped what that compiled.
pub fn with(benchmark: impl FnOnce(&mut Flink)) {
    match Flink::start() {
        Ok(mut flink) => benchmark(&mut flink),
        Err(cause) => eprintln!("skipped: Flink needs pip and a JDK of version 17: {cause}"),
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        let _ = self.jvm.kill();
        let _ = self.jvm.wait();
    }
}

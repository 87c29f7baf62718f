//! Fetches Flink into the target directory, and runs the peer in `benches/flink` on it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

const VERSION: &str = "2.3.0";

/// One JVM, which stays warm between jobs.
pub struct Flink {
    jvm: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

fn run(command: &mut Command) -> Result<(), String> {
    match command.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}")),
        Err(error) => Err(format!("cannot run {command:?}: {error}")),
    }
}

/// Flink's makers publish its jars in a wheel, which is a zip.
fn fetch(place: &Path, jars: &str) -> Result<(), String> {
    let wheel = format!("apache_flink_libraries-{VERSION}-py2.py3-none-any.whl");
    eprintln!("fetching Flink {VERSION} (330 MB) into {}", place.display());
    let pip = ["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"];
    let package = format!("apache-flink-libraries=={VERSION}");
    run(Command::new("python3").args(pip).arg(package).current_dir(place))?;
    run(Command::new("jar").args(["xf", &wheel, jars]).current_dir(place))?;
    std::fs::remove_file(place.join(wheel)).map_err(|error| error.to_string())
}

impl Flink {
    pub fn start() -> Result<Self, String> {
        let benches = Path::new(env!("CARGO_MANIFEST_DIR"));
        let (place, jars) = (benches.join(format!("target/flink-{VERSION}")), "pyflink/lib");
        std::fs::create_dir_all(&place).map_err(|error| error.to_string())?;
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
        run(javac.arg(benches.join("flink/PatternPeer.java")).current_dir(&place))?;
        let mut jvm = Command::new("java")
            .args(["-Xmx512m", "-cp", &class_path, "PatternPeer"])
            .current_dir(&place)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("cannot run java: {error}"))?;
        let answers = BufReader::new(jvm.stdout.take().expect("it is piped")).lines();
        Ok(Self { jvm, answers })
    }

    /// Runs a job over `events` events. Returns its CPU time, and the count and checksum of its
    /// matches.
    pub fn job(&mut self, events: u64) -> (Duration, (u64, u64)) {
        let input = self.jvm.stdin.as_mut().expect("it is piped");
        writeln!(input, "{events}").expect("Flink is running");
        let answer = self.answers.next().and_then(Result::ok).expect("Flink answers each job");
        let numbers: Result<Vec<u64>, _> = answer.split(' ').map(str::parse).collect();
        let Ok(&[cpu, count, checksum]) = numbers.as_deref() else {
            panic!("Flink answered {answer:?}")
        };
        (Duration::from_nanos(cpu), (count, checksum))
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        let _ = self.jvm.kill();
        let _ = self.jvm.wait();
    }
}

//! Another process, which takes orders and answers with numbers, a line each.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

/// An answer that takes this long will never come.
const GIVE_UP: Duration = Duration::from_secs(60);

/// It is killed when dropped. Its program must exit at the end of its input, so that it outlives
/// no benchmark that was itself killed.
pub struct Worker {
    child: Child,
    answers: Receiver<String>,
}

impl Worker {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let (pass_on, answers) = sync_channel(1);
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|it| pass_on.send(it)));
        Ok(Self { child, answers })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn order(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().expect("it is piped");
        input.write_all(format!("{line}\n").as_bytes()).expect("the other process runs");
    }

    pub fn answer(&mut self) -> io::Result<Vec<u64>> {
        let line = self.answers.recv_timeout(GIVE_UP);
        let line = line.map_err(|_| io::Error::other("the other process ended or hangs"))?;
        numbers(&line).ok_or_else(|| io::Error::other(format!("the answer was {line:?}")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// In a worker: the orders, until the benchmark has gone.
pub fn orders() -> impl Iterator<Item = Vec<u64>> {
    io::stdin().lines().map_while(|line| numbers(&line.ok()?))
}

/// In a worker: gives an answer.
pub fn answer(numbers: impl IntoIterator<Item = u64>) {
    println!("{}", Vec::from_iter(numbers.into_iter().map(|it| it.to_string())).join(" "));
}

fn numbers(line: &str) -> Option<Vec<u64>> {
    line.split_whitespace().map(|word| word.parse().ok()).collect()
}

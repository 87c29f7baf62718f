//! Runs a program as a user would, and watches what it prints.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

/// How long anything may take on a heavily loaded machine.
const DEADLINE: Duration = Duration::from_secs(120);

/// A running program. It is killed when dropped.
pub struct Process {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Capture,
    stderr: Capture,
}

/// How a program ended.
#[derive(Debug)]
pub struct Exit {
    /// Its status, unless a signal killed it.
    pub code: Option<i32>,
    /// Its results.
    pub stdout: String,
    /// Its logs.
    pub stderr: String,
}

impl Process {
    /// Starts `command` with all three standard streams piped.
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_head(command, usize::MAX)
    }

    /// The same, but closes its stdout after `lines` lines, as `| head` does.
    pub fn start_with_head(command: &mut Command, lines: usize) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("the program starts");
        let stdout = Capture::of(child.stdout.take().expect("stdout is piped"), lines);
        let stderr = Capture::of(child.stderr.take().expect("stderr is piped"), usize::MAX);
        Self { stdin: child.stdin.take(), child, stdout, stderr }
    }

    /// Writes to its stdin, which stays open until [`wait`](Self::wait).
    pub fn send(&mut self, text: &str) {
        let stdin = self.stdin.as_mut().expect("stdin is open");
        stdin.write_all(text.as_bytes()).expect("the program reads its stdin");
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the child is not reaped yet");
    }

    /// Sends SIGINT to the process group that it leads, as Ctrl-C does.
    pub fn interrupt_group(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).expect("it leads a group");
    }

    /// The whole lines on its stdout so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// The whole lines on its stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits until `condition` holds. Panics, with what the program printed, if it never does.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        loop {
            let was_over = self.stdout.is_closed() && self.stderr.is_closed() && self.has_exited();
            if condition(self) {
                return;
            }
            let is_hopeless = was_over || start.elapsed() > DEADLINE;
            assert!(!is_hopeless, "waited in vain for {what}; stderr:\n{}", self.stderr());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Waits until its stdout has `text`.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_until(text, |it| it.stdout().contains(text));
    }

    /// Waits until its stderr has `text`.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_until(text, |it| it.stderr().contains(text));
    }

    /// Whether it has ended.
    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().expect("the child is ours").is_some()
    }

    /// Closes its stdin, and waits for it to end.
    #[track_caller]
    pub fn wait(mut self) -> Exit {
        self.stdin = None;
        self.wait_until("its exit", |it| {
            it.has_exited() && it.stdout.is_closed() && it.stderr.is_closed()
        });
        let code = self.child.wait().expect("the child is ours").code();
        Exit { code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Exit {
    /// Checks the status, and that stderr has each of `texts`.
    #[track_caller]
    pub fn assert(&self, code: i32, texts: &[&str]) -> &Self {
        assert_eq!(self.code, Some(code), "stderr:\n{}", self.stderr);
        for text in texts {
            assert!(self.stderr.contains(text), "no {text:?} in stderr:\n{}", self.stderr);
        }
        self
    }
}

/// The lines of a pipe, gathered on a thread so that the program never waits for the test.
struct Capture {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static, lines: usize) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let gathered = text.clone();
        let reader = thread::spawn(move || {
            for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok).take(lines) {
                let line = String::from_utf8_lossy(&line);
                gathered.lock().expect("no holder panics").extend([&*line, "\n"]);
            }
        });
        Self { text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().expect("no holder panics").clone()
    }

    fn is_closed(&self) -> bool {
        self.reader.is_finished()
    }
}

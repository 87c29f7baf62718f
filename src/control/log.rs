//! The last lines that this process logged, for `rhea logs`.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Mutex;

use rhea_core::sync::lock;
use serde::{Deserialize, Serialize};

/// How many lines are kept.
pub const MAX_LOG_LINES: usize = 1000;
/// A longer line is kept cut.
const MAX_LINE_BYTES: usize = 2048;

static KEPT: Mutex<Ring> = Mutex::new(Ring { lines: VecDeque::new(), next: 0 });

/// A stretch of the log.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLines {
    /// The lines, oldest first.
    pub lines: Vec<String>,
    /// The number of the line after the last.
    pub next: u64,
}

struct Ring {
    lines: VecDeque<String>,
    next: u64,
}

impl Ring {
    fn push(&mut self, event: &[u8]) {
        for line in event.strip_suffix(b"\n").unwrap_or(event).split(|byte| *byte == b'\n') {
            if self.lines.len() == MAX_LOG_LINES {
                self.lines.pop_front();
            }
            let kept = &line[..line.len().min(MAX_LINE_BYTES)];
            self.lines.push_back(String::from_utf8_lossy(kept).into());
            self.next += 1;
        }
    }

    fn since(&self, from: u64) -> LogLines {
        let wanted = self.next.saturating_sub(from).min(self.lines.len() as u64) as usize;
        let lines = self.lines.range(self.lines.len() - wanted..).cloned().collect();
        LogLines { lines, next: self.next }
    }
}

#[cfg_attr(not(unix), allow(dead_code))]
pub(super) fn since(from: u64) -> LogLines {
    lock(&KEPT).since(from)
}

/// Writes to stderr, and keeps a copy. Each write must be a whole event, as `tracing`'s are.
pub(crate) fn log_writer() -> impl Write {
    struct Tee;
    impl Write for Tee {
        fn write(&mut self, event: &[u8]) -> io::Result<usize> {
            lock(&KEPT).push(event);
            io::stderr().write_all(event).map(|()| event.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Tee
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_lines_are_kept_and_a_reader_goes_on_where_it_was() {
        let mut ring = Ring { lines: VecDeque::new(), next: 0 };
        (0..1500).for_each(|n| ring.push(format!("{n}\n").as_bytes()));
        let all = ring.since(0);
        assert_eq!((all.lines.len(), &*all.lines[0], all.next), (MAX_LOG_LINES, "500", 1500));

        ring.push(format!("cause\n{}\n", "x".repeat(5000)).as_bytes());
        assert_eq!(ring.since(all.next).lines, ["cause".into(), "x".repeat(MAX_LINE_BYTES)]);
        assert_eq!(ring.since(u64::MAX), LogLines { lines: Vec::new(), next: 1502 });
    }
}

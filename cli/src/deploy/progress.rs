//! A line for each machine on stderr, which says what is being done to it.

use std::io::{Read, Write};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Drawn in place on a terminal, and logged line by line elsewhere.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub fn new(all: &MultiProgress, machine: &str) -> Self {
        let bar = all.add(ProgressBar::no_length()).with_prefix(machine.to_owned());
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn step(&self, what: &str) {
        self.show("{spinner} {prefix}: {msg}", what);
    }

    /// Begins to copy this many bytes, which [`count`](Self::count) counts.
    pub fn copying(&self, what: &str, bytes: u64) {
        self.0.set_length(bytes);
        self.show("{spinner} {prefix}: {msg} {bar:24} {bytes_per_sec}, {eta} left", what);
    }

    pub fn count(&self, content: impl Read) -> impl Read {
        self.0.wrap_read(content)
    }

    fn show(&self, template: &str, what: &str) {
        if self.0.is_hidden() {
            let line = format!("{}: {what}\n", self.0.prefix());
            let _ = std::io::stderr().write_all(line.as_bytes());
            return;
        }
        self.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        self.0.set_message(what.to_owned());
        self.0.enable_steady_tick(Duration::from_millis(120));
    }
}

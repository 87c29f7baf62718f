//! What Linux tells of a process's memory and CPU time.

use std::process::{Child, Command};
use std::time::Duration;

/// A line of a process's status. One that has ended has no lines of memory.
fn status_mib(process: u32, name: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

/// This process's resident memory now.
pub fn resident_mib() -> f64 {
    status_mib(std::process::id(), "VmRSS:").expect("Linux reports it")
}

/// A program under measurement. Dropping it ends it.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    /// The most resident memory that it has had, unless it has ended.
    pub fn peak_mib(&self) -> Option<f64> {
        status_mib(self.0.id(), "VmHWM:")
    }

    /// The CPU time of all its threads so far.
    pub fn cpu_time(&self) -> Duration {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the local that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.0.id().cast_signed(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        assert!(is_read, "its clock lasts until it is waited for");
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }

    /// Waits for it to succeed, and returns its CPU time and its peak memory.
    ///
    /// The peak is sampled, since the one that `wait4` reports is never less than the parent's.
    pub fn finish(mut self) -> (Duration, f64) {
        let mut peak = 0.0;
        while let Some(so_far) = self.peak_mib() {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(2));
        }
        let cpu_time = self.cpu_time();
        let status = self.0.wait().expect("it is a child");
        assert!(status.success(), "a measured program ended with {status}");
        (cpu_time, peak)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

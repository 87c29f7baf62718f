//! Keeps a machine's resident memory near what it uses, under glibc.
//!
//! Left alone, each of glibc's arenas keeps what it took in its busiest moment. Every outage ends
//! in a burst, so over hours a process creeps up to the sum of their worst ones.

use std::convert::Infallible;
use std::time::{Duration, Instant};

/// A trim locks each arena in turn, so the pause after it is this many times as long.
const PAUSE_FACTOR: u32 = 1000;
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
/// A process that was frozen in a trim takes it for a very slow one.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Allows one arena a core, since a trim leaves the free end of each but the first. glibc fixes its
/// limit for good once there are more than eight, so call this before any thread starts.
pub(super) fn limit_arenas() {
    if !is_chosen("MALLOC_ARENA_MAX", "malloc.arena_max") {
        glibc::allow_arenas(std::thread::available_parallelism().map_or(1, usize::from));
    }
}

/// Gives freed pages back to the system, now and then. It blocks the thread that polls it.
pub(super) async fn keep_trimmed() -> Infallible {
    if is_chosen("MALLOC_TRIM_THRESHOLD_", "malloc.trim_threshold") {
        return std::future::pending().await;
    }
    let mut pause = SHORTEST_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        let began = Instant::now();
        glibc::trim();
        pause = (began.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

/// Whether the user has set one of glibc's limits, by either of its names.
fn is_chosen(variable: &str, tunable: &str) -> bool {
    std::env::var_os(variable).is_some()
        || std::env::var("GLIBC_TUNABLES").is_ok_and(|it| it.contains(tunable))
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no crate wraps these calls")]
mod glibc {
    pub fn allow_arenas(count: usize) {
        // SAFETY: it takes two numbers, and sets a limit that only a thread with no arena yet reads.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, count.try_into().unwrap_or(libc::c_int::MAX)) };
    }

    pub fn trim() {
        // SAFETY: it takes a number, and touches only free memory, under the allocator's own locks.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod glibc {
    pub fn allow_arenas(_count: usize) {}

    pub fn trim() {}
}

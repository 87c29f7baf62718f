//! Keeps the memory of a machine on Zenoh from creeping up under glibc.
//!
//! Zenoh replaces some of its threads whenever a link opens or closes. glibc hands a new thread any
//! of up to eight arenas a core, and each arena keeps what it took in its busiest moment, so over
//! hours a process comes to hold that many times its peak.

use super::Setup;

/// Allows one arena a core, unless the user has chosen. glibc fixes its limit for good once there
/// are more than eight, so call this before the transport opens.
pub(super) fn limit(setup: &Setup) {
    let is_chosen = std::env::var_os("MALLOC_ARENA_MAX").is_some()
        || std::env::var("GLIBC_TUNABLES").is_ok_and(|it| it.contains("malloc.arena_max"));
    if setup.machine.is_some() && setup.config.strategies.distribution == "zenoh" && !is_chosen {
        allow(std::thread::available_parallelism().map_or(1, usize::from));
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no crate wraps `mallopt`")]
fn allow(arenas: usize) {
    // SAFETY: it takes two numbers, and sets a limit that only a thread with no arena yet reads.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, arenas.try_into().unwrap_or(libc::c_int::MAX)) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn allow(_arenas: usize) {}

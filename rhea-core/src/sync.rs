//! Locking, for all of Rhea's crates.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if its last holder panicked. A user's closure may panic at any time, and that
/// must fail its stream alone.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

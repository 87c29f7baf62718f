//! How a machine runs its fragments.

use crate::Result;
use crate::share::Fragment;

/// Finds threads for fragments, and calls [`Fragment::run`] on each until it is done.
pub trait Evaluation: Send + Sync {
    /// Starts running `fragments` and returns at once. It is called inside the flow's tokio
    /// runtime, which a fragment's thread must enter so that a user's futures can use it.
    fn spawn(&self, fragments: Vec<Fragment>) -> Result<()>;
}

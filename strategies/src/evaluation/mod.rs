//! The built-in evaluations: `native`, `inline` and `timely`.

#[cfg(feature = "timely")]
mod pool;
mod worker;

#[cfg(feature = "timely")]
pub use pool::Timely;
use rhea_core::Result;
use rhea_core::share::Fragment;
use rhea_core::strategy::Evaluation;

/// `native`: a thread for each fragment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Native;

impl Evaluation for Native {
    fn spawn(&self, fragments: Vec<Fragment>) -> Result<()> {
        fragments.into_iter().try_for_each(|fragment| worker::spawn(vec![fragment]))
    }
}

/// `inline`: all the fragments of a machine take turns on one thread, for small boards.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inline;

impl Evaluation for Inline {
    fn spawn(&self, fragments: Vec<Fragment>) -> Result<()> {
        worker::spawn(fragments)
    }
}

//! What the user is told of a long outage.

use std::time::Duration;

use rhea_core::Error;

/// Lets each new cause through, up to a few, and then a reminder each minute.
#[derive(Debug, Default)]
pub struct Outage {
    causes: Vec<String>,
    told_at: Duration,
}

impl Outage {
    const CAUSES: usize = 4;
    const REMINDER: Duration = Duration::from_secs(60);

    /// Whether to log `cause`, when the outage has lasted for `age`.
    pub fn is_news(&mut self, cause: &str, age: Duration) -> bool {
        if self.causes.len() < Self::CAUSES && !self.causes.iter().any(|told| told == cause) {
            self.causes.push(cause.into());
        } else if age < self.told_at + Self::REMINDER {
            return false;
        }
        self.told_at = age;
        true
    }
}

/// The error of an adapter that has tried for as long as it may.
pub(crate) fn gave_up(limit: Duration, last: Error) -> Error {
    if limit.is_zero() { last } else { Error::new(format!("gave up after {limit:?}: {last}")) }
}

//! Which failures of a long outage are worth a line in the log.

use std::time::Duration;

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

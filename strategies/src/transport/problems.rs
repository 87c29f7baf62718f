//! Telling the user what is wrong without flooding the log.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rhea_core::strategy::{Inbox, TransportError};

use super::lock;

/// How long a problem is not repeated.
const QUIET: Duration = Duration::from_secs(60);
/// The most problems that are told in that time.
const MOST: usize = 64;

/// Passes each problem to the inbox, unless it was passed lately.
pub(crate) struct Problems {
    inbox: Arc<dyn Inbox>,
    told: Mutex<Vec<(String, Instant)>>,
}

impl Problems {
    pub fn new(inbox: Arc<dyn Inbox>) -> Self {
        Self { inbox, told: Mutex::default() }
    }

    pub fn tell(&self, problem: TransportError) {
        let mut told = lock(&self.told);
        told.retain(|(_, when)| when.elapsed() < QUIET);
        if told.len() < MOST && told.iter().all(|(cause, _)| *cause != problem.cause) {
            told.push((problem.cause.clone(), Instant::now()));
            drop(told);
            self.inbox.problem(&problem);
        }
    }
}

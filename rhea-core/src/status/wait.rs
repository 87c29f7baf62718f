//! What one node waits for.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A node that has been quiet for less than this is not said to wait.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// Why a node emits nothing. The worst come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// There is no plan yet, so no node runs.
    NoPlan,
    /// A link that feeds it is down.
    LinkDown,
    /// Its machine is not up.
    MachineDown,
    /// It takes no input, since a write, a future or a closure has not finished.
    Blocked,
    /// It holds items until time advances, and one input keeps time where it is.
    HeldBack,
    /// It is a source that is asked for items, and has none.
    SilentSource,
    /// It takes items in, and keeps or discards them all.
    NoOutput,
    /// It waits for an item.
    Input,
    /// It waits for a consumer to take what it has emitted.
    Room,
    /// It waits for a moment that it has chosen.
    Timer,
    /// It shares its thread with a node that is blocked.
    Thread,
    /// No consumer has asked for its items yet.
    NotStarted,
}

impl Reason {
    /// Whether this is the root of a stall, rather than its effect or an ordinary pause.
    pub fn is_fault(self) -> bool {
        self <= Self::SilentSource
    }
}

/// Why a node has been quiet for two seconds or more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// What it waits for.
    pub reason: Reason,
    /// The node that it waits on, if there is one.
    pub on: Option<String>,
    /// It has waited at least this long, or 0 if that is unknown. The number grows in ever larger
    /// steps, so that an idle machine has nothing new to report.
    pub seconds: u64,
}

impl Wait {
    pub(crate) fn new(reason: Reason, on: Option<&str>, waited: Duration) -> Self {
        const STEPS: [u64; 5] = [1800, 600, 120, 5, 2];
        let seconds = match waited.as_secs() {
            long @ 3600.. => long - long % 3600,
            short => STEPS.into_iter().find(|&step| step <= short).unwrap_or(0),
        };
        Self { reason, on: on.map(str::to_owned), seconds }
    }

    /// Such as ` for over 5 min`, or nothing.
    pub(super) fn span(&self) -> String {
        match self.seconds {
            0 => String::new(),
            seconds @ ..60 => format!(" for over {seconds} s"),
            seconds @ ..3600 => format!(" for over {} min", seconds / 60),
            seconds => format!(" for over {} h", seconds / 3600),
        }
    }
}

/// The rest of a sentence that begins with the node, such as ``has waited for `parse` for over 5 s``.
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = self.span();
        let on = self.on.as_ref().map_or("its inputs".into(), |on| format!("`{on}`"));
        match self.reason {
            Reason::NoPlan => write!(f, "waits for a plan"),
            Reason::LinkDown => write!(f, "waits for the link from {on}, which is down"),
            Reason::MachineDown => write!(f, "is on a machine that is not up"),
            Reason::Blocked => write!(f, "has been blocked{span}"),
            Reason::HeldBack => write!(f, "has been held back by {on}{span}"),
            Reason::SilentSource => write!(f, "has been silent{span}"),
            Reason::NoOutput => write!(f, "takes items, and has emitted none{span}"),
            Reason::Input => write!(f, "has waited for {on}{span}"),
            Reason::Room => write!(f, "has waited{span} for {on} to take its items"),
            Reason::Timer => write!(f, "has waited for its timer{span}"),
            Reason::Thread => write!(f, "has waited{span} for {on}, which blocks their thread"),
            Reason::NotStarted => write!(f, "has not been asked for items yet"),
        }
    }
}

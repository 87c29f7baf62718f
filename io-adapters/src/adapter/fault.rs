//! What a failure of an adapter means.

use std::fmt::{self, Display};

use rhea_core::Error;

/// Why a read or a write failed, and what Rhea should do about it. An I/O error converts to
/// [`retry`](Self::retry), so `?` works.
#[derive(Clone, Debug)]
pub struct Fault {
    pub(super) kind: Kind,
    pub(super) error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Retry,
    Reject,
    Fatal,
}

impl Fault {
    /// It may work later, as when a server is down. Rhea logs it, waits, connects and tries again.
    pub fn retry(cause: impl Display) -> Self {
        Self { kind: Kind::Retry, error: Error::new(cause) }
    }

    /// An item is at fault, and always will be. Rhea counts it as rejected and goes on.
    pub fn reject(cause: impl Display) -> Self {
        Self { kind: Kind::Reject, error: Error::new(cause) }
    }

    /// Nothing will work until somebody changes the setup. The stream fails.
    pub fn fatal(cause: impl Display) -> Self {
        Self { kind: Kind::Fatal, error: Error::new(cause) }
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn help(self, help: impl Display) -> Self {
        Self { error: self.error.help(help), ..self }
    }

    /// For a step that has no item to blame, such as connecting.
    pub(super) fn of_no_item(self) -> Self {
        if self.kind == Kind::Reject { Self { kind: Kind::Fatal, ..self } } else { self }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::retry(error)
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

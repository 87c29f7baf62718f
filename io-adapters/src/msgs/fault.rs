//! Why one message could not be read or written.

use std::fmt;

/// A cause, and the field where it arose.
#[derive(Debug)]
pub(crate) struct Fault {
    /// Innermost first.
    path: Vec<String>,
    cause: String,
}

impl Fault {
    #[cold]
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self { path: Vec::new(), cause: cause.to_string() }
    }

    #[cold]
    pub(super) fn within(mut self, field: &str) -> Self {
        self.path.push(field.to_owned());
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            let path: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
            write!(f, "field `{}`: ", path.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Fault {}

impl serde::de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

impl serde::ser::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

//! The one error type of a stream.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A result whose error is a stream's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Stands in a help text for the node's name, which only the executor knows.
const THIS_NODE: &str = "{node}";

/// Why a stream failed: the cause, the node where it arose, and often the fix.
///
/// It can be cloned and serialised, so that it reaches every branch on every machine.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    cause: String,
    help: Option<String>,
    /// The node's name, and the line of the user's program that made it.
    origin: Option<(String, String)>,
    output_closed: bool,
}

impl Error {
    /// An error with this cause.
    pub fn new(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Details { cause, help: None, origin: None, output_closed: false }))
    }

    /// Keeps `error` whole if it is one of ours, and else takes its message as the cause.
    pub(crate) fn from_display<E: fmt::Display + 'static>(error: E) -> Self {
        let any: &dyn std::any::Any = &error;
        any.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::new(error))
    }

    /// The reader of the program's output has gone, as after `| head`. The run ends quietly.
    pub fn output_closed() -> Self {
        let mut error = Self::new("the output was closed");
        error.0.output_closed = true;
        error
    }

    /// Something grew past the `[limits]` setting `setting`, whose value is `cap`.
    #[cold]
    pub(crate) fn cap(what: &str, setting: &str, cap: usize) -> Self {
        Self::new(format!("{what} reached the cap of {cap}")).help(format!(
            "raise `{setting}` under [limits] in rhea.toml, or change the flow to hold less"
        ))
    }

    /// Adds what to do about it. `{node}` in it becomes the name of the node where it arose, as one
    /// word of a command line.
    #[must_use]
    pub fn help(mut self, help: impl fmt::Display) -> Self {
        self.0.help = Some(help.to_string());
        self
    }

    /// Names the node where it arose, unless it already names one.
    #[must_use]
    pub(crate) fn at(mut self, node: &str, site: impl fmt::Display) -> Self {
        self.0.origin.get_or_insert_with(|| (node.to_owned(), site.to_string()));
        self
    }

    /// What went wrong.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The name of the node where it arose.
    pub fn node(&self) -> Option<&str> {
        self.0.origin.as_ref().map(|(node, _)| node.as_str())
    }

    /// Whether it came from [`Error::output_closed`].
    pub fn is_output_closed(&self) -> bool {
        self.0.output_closed
    }

    /// The error for a panic that was caught.
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self::new(format!("panicked: {}", text.unwrap_or("with no message")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((node, site)) = &self.0.origin {
            write!(f, "node `{node}` ({site}): ")?;
        }
        f.write_str(&self.0.cause)?;
        let Some(help) = &self.0.help else { return Ok(()) };
        let node = self.node().map_or("NODE".into(), shell_word);
        write!(f, "\nhelp: {}", help.replace(THIS_NODE, &node))
    }
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// The same as `Display`, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self::new(cause)
    }
}

impl From<&str> for Error {
    fn from(cause: &str) -> Self {
        Self::new(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_names_the_node_as_a_shell_would_read_it() {
        let help =
            |node| Error::new("lost").help("use `--x {node}`").at(node, "a.rs:1").to_string();
        assert_eq!(help("out"), "node `out` (a.rs:1): lost\nhelp: use `--x out`");
        assert!(help("Bo's log").ends_with(r"`--x 'Bo'\''s log'`"));
    }
}

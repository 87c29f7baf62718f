//! What can go wrong while a file is read.

use std::fmt::Display;

/// Why a row gave no item.
#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    /// This row is unreadable; the next may be fine.
    Row(String),
    /// Reading cannot go on without guessing, or at all.
    Fatal { cause: String, help: String },
}

impl Fault {
    pub(super) fn fatal(cause: impl Display, help: impl Display) -> Self {
        Self::Fatal { cause: cause.to_string(), help: help.to_string() }
    }

    /// Says which column the fault is in.
    pub(super) fn in_column(self, name: &str) -> Self {
        let place = |cause| format!("column {}: {cause}", quoted(name));
        match self {
            Self::Row(cause) => Self::Row(place(cause)),
            Self::Fatal { cause, help } => Self::Fatal { cause: place(cause), help },
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof => Self::fatal(
                format!("the file is damaged or cut short ({error})"),
                "copy or export it again",
            ),
            _ => Self::fatal(error, "check the file and the disk that holds it"),
        }
    }
}

/// A file's text as a message may show it: short, in backticks, with no control character.
pub(super) fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    let mut shown = String::from("`");
    for c in text.chars().take(SHOWN) {
        if c.is_control() {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown + if text.chars().nth(SHOWN).is_some() { "…`" } else { "`" }
}

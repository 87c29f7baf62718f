//! What can go wrong with a store, in its user's terms.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use rhea_core::{Error, Result};

use super::table::FORMAT;

pub(super) enum Fault {
    InUse,
    Damaged(String),
    Newer(u32),
    Io(io::Error),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        match error.into() {
            redb::Error::DatabaseAlreadyOpen | redb::Error::LockProtocolMismatch => Self::InUse,
            redb::Error::Io(error)
                if !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                Self::Io(error)
            }
            redb::Error::PreviousIo => Self::Io(io::Error::other("an earlier write failed")),
            error @ redb::Error::ValueTooLarge(_) => Self::Io(io::Error::other(error.to_string())),
            error => Self::Damaged(error.to_string()),
        }
    }
}

impl Fault {
    fn explain(self, path: &Path) -> Error {
        let path = path.display();
        match self {
            Self::InUse => Error::new(format!("the store `{path}` is in use by another process"))
                .help("stop that process, or give each flow and machine a `state_dir` of its own"),
            Self::Damaged(how) => Error::new(format!("the store `{path}` is damaged: {how}")).help(
                "it is left as it is: restore it from a copy, or start afresh with \
                 `--discard-state all`",
            ),
            Self::Newer(format) => Error::new(format!(
                "the store `{path}` is in format {format}, and this program reads format {FORMAT}"
            ))
            .help(
                "run the newer program that wrote it, or start afresh with `--discard-state all`",
            ),
            Self::Io(error) => {
                use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
                let help = match error.kind() {
                    StorageFull | QuotaExceeded | FileTooLarge => {
                        "free some space and start again, which goes on from the last commit; \
                         `max_backlog` bounds what a link keeps"
                    }
                    _ => "check the disk, and that this user may write to `state_dir`",
                };
                Error::new(format!("cannot use the store `{path}`: {error}")).help(help)
            }
        }
    }
}

/// Runs `work` on the store at `path`. redb may panic on a page that is damaged.
pub(super) fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T, Fault>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Fault::Damaged("one of its pages makes no sense".into())))
        .map_err(|fault| fault.explain(path))
}

/// Runs what an operator attached to a commit.
pub(super) fn of_user(task: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(task))
        .unwrap_or_else(|_| Err(Error::new("a task before or after a commit panicked")))
}

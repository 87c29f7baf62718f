//! Why a subcommand failed, and the exit code that says so.

use std::process::ExitCode;

use rhea_core::strategy::TransportError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// A wrong flag or configuration.
    #[error("{0}")]
    Usage(String),
    /// The work itself failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn usage(cause: impl AsRef<str>, help: impl AsRef<str>) -> Self {
        Self::Usage(format!("{}\nhelp: {}", cause.as_ref(), help.as_ref()))
    }

    pub fn failed(cause: impl AsRef<str>, help: impl AsRef<str>) -> Self {
        Self::Failed(format!("{}\nhelp: {}", cause.as_ref(), help.as_ref()))
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) => 2,
            Self::Failed(_) => 1,
        })
    }
}

impl From<TransportError> for Error {
    fn from(error: TransportError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<rhea::Error> for Error {
    fn from(error: rhea::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

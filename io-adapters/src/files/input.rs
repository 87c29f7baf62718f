//! Opens a file or standard input, compressed or not.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read};
use std::path::PathBuf;

use flate2::bufread::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rhea_core::Error;

use super::decode::{Decoded, Encoding};
use super::fault::Fault;
use super::names::nearest;

/// Where text comes from. The path `-` is standard input.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub(super) path: PathBuf,
    pub(super) encoding: Option<Encoding>,
}

impl Input {
    pub(super) fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), encoding: None }
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    /// Whether a read may wait for a writer, and what was read cannot be read again.
    pub(super) fn is_pipe(&self) -> bool {
        self.is_stdin() || self.path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    pub(super) fn open(&self, show_progress: bool) -> Result<Decoded, Fault> {
        let bytes: Box<dyn Read + Send> = if self.is_stdin() {
            Box::new(io::stdin())
        } else {
            let file = File::open(&self.path).map_err(|error| self.explain(error))?;
            let about = file.metadata()?;
            if about.is_dir() {
                return Err(Fault::fatal("it is a directory", "name one of the files in it"));
            }
            if show_progress && io::stderr().is_terminal() && about.is_file() {
                Box::new(progress_bar(about.len()).wrap_read(file))
            } else {
                Box::new(file)
            }
        };
        let mut bytes = BufReader::new(bytes);
        // No text starts with the first byte of a gzip header.
        Ok(match bytes.fill_buf()?.first() {
            Some(0x1f) => Decoded::new(Box::new(MultiGzDecoder::new(bytes)), self.encoding),
            _ => Decoded::new(Box::new(bytes), self.encoding),
        })
    }

    /// The stream's error for a `fault` at `line`.
    pub(super) fn error(&self, line: Option<u64>, fault: Fault) -> Error {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        let error = |cause| Error::new(format!("cannot read {self}{line}: {cause}"));
        match fault {
            Fault::Row(cause) => error(cause),
            Fault::Fatal { cause, help } => error(cause).help(help),
        }
    }

    fn explain(&self, error: io::Error) -> Fault {
        if error.kind() != ErrorKind::NotFound {
            return Fault::fatal(error, "check the path, and that this user may read the file");
        }
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        let entries = path.parent().and_then(|dir| dir.read_dir().ok()).into_iter().flatten();
        let siblings: Vec<String> =
            entries.take(1000).filter_map(|it| it.ok()?.file_name().into_string().ok()).collect();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let guess = nearest(&name, &siblings).map(|near| format!("; did you mean `{near}`?"));
        let help = format!("check the path ({}){}", path.display(), guess.unwrap_or_default());
        Fault::fatal("there is no such file", help)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_stdin() {
            f.write_str("standard input")
        } else {
            write!(f, "`{}`", self.path.display())
        }
    }
}

fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")
        .expect("the template is valid");
    ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}

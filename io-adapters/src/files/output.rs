//! Writes bytes to a file or standard output, compressed or not.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

const ERASE_LINE: &[u8] = b"\r\x1b[2K";

enum Target {
    Stdout {
        /// A progress bar may be on the line where results go.
        shares_terminal: bool,
    },
    Plain(File),
    Gzip(GzEncoder<File>),
}

/// An output that keeps what the file held until there is something to put in its place.
pub(super) struct Output {
    path: PathBuf,
    /// `None` until the first write.
    target: Option<Target>,
}

impl Output {
    /// Finds out now whether `path` can be written, not after hours of input.
    pub(super) fn check(path: &Path) -> io::Result<Self> {
        match path.metadata() {
            _ if path.as_os_str() == "-" => {}
            // Opening a named pipe would wait for its reader.
            Ok(about) if !about.is_file() && !about.is_dir() => {}
            Ok(_) => drop(File::options().write(true).open(path)?),
            Err(_) => match File::create_new(path) {
                Ok(_) => fs::remove_file(path)?,
                // A link to a file that is not there yet.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            },
        }
        Ok(Self { path: path.into(), target: None })
    }

    fn target(&mut self) -> io::Result<&mut Target> {
        let target = match self.target.take() {
            Some(target) => target,
            None if self.path.as_os_str() == "-" => Target::Stdout {
                shares_terminal: io::stdout().is_terminal()
                    && io::stderr().is_terminal()
                    && std::env::var("TERM").is_ok_and(|term| term != "dumb"),
            },
            None if self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz")) => {
                Target::Gzip(GzEncoder::new(File::create(&self.path)?, Compression::default()))
            }
            None => Target::Plain(File::create(&self.path)?),
        };
        Ok(self.target.insert(target))
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self.target()? {
            Target::Stdout { shares_terminal: true } => {
                io::stdout().write_all(&[ERASE_LINE, bytes].concat())
            }
            Target::Stdout { .. } => io::stdout().write_all(bytes),
            Target::Plain(file) => file.write_all(bytes),
            Target::Gzip(gzip) => gzip.write_all(bytes),
        }
    }

    /// Makes what was written readable to others.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        match &mut self.target {
            Some(Target::Stdout { .. }) => io::stdout().flush(),
            Some(Target::Gzip(gzip)) => gzip.flush(),
            Some(Target::Plain(_)) | None => Ok(()),
        }
    }

    /// Ends the output. One that got nothing is emptied only if that `is_complete` result.
    pub(super) fn finish(&mut self, is_complete: bool) -> io::Result<()> {
        if is_complete {
            self.target()?;
        }
        match &mut self.target {
            Some(Target::Gzip(gzip)) => gzip.try_finish(),
            _ => self.flush(),
        }
    }
}

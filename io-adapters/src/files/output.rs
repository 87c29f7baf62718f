//! Writes bytes to a file or standard output, compressed or not.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use rhea_core::durable::manifest::checksum;
use rhea_core::state::State;
use rhea_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::sink::explain;
use crate::disk::sync_name;

const ERASE_LINE: &[u8] = b"\r\x1b[2K";
/// How many of its last bytes a file is recognised by.
const TAIL: u64 = 1024;

enum Target {
    Stdout {
        /// A progress bar may be on the line where results go.
        shares_terminal: bool,
    },
    Plain(File),
    /// With the member that is being written. A commit ends it, so that the file can be cut there.
    Gzip(File, Option<GzEncoder<File>>),
}

/// How much of a file a commit covers.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Extent {
    bytes: u64,
    tail: [u8; 8],
}

/// An output that keeps what the file held until there is something to put in its place.
pub(super) struct Output {
    path: PathBuf,
    /// Whether it is no pipe or device, so that it can be cut back.
    is_file: bool,
    /// `None` until the first write.
    target: Option<Target>,
    /// As of the latest commit, if anything was written by then.
    committed: Option<Extent>,
    has_changed: bool,
}

impl Output {
    /// Finds out now whether `path` can be written, not after hours of input.
    pub(super) fn check(path: &Path) -> io::Result<Self> {
        let mut is_file = true;
        match path.metadata() {
            _ if path.as_os_str() == "-" => is_file = false,
            // Opening a named pipe would wait for its reader.
            Ok(about) if !about.is_file() && !about.is_dir() => is_file = false,
            Ok(_) => drop(File::options().write(true).open(path)?),
            Err(_) => match File::create_new(path) {
                Ok(_) => fs::remove_file(path)?,
                // A link to a file that is not there yet.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            },
        }
        // `/dev/stdout` may lead to a file that the shell has emptied.
        is_file &= !["/dev", "/proc"].iter().any(|it| path.starts_with(it))
            || path.starts_with("/dev/shm");
        Ok(Self { path: path.into(), is_file, target: None, committed: None, has_changed: false })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_file(&self) -> bool {
        self.is_file
    }

    fn target_for(&self, file: File) -> Target {
        let is_gzip = self.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        if is_gzip { Target::Gzip(file, None) } else { Target::Plain(file) }
    }

    fn target(&mut self) -> io::Result<&mut Target> {
        let target = match self.target.take() {
            Some(target) => target,
            None if self.path.as_os_str() == "-" => Target::Stdout {
                shares_terminal: io::stdout().is_terminal()
                    && io::stderr().is_terminal()
                    && std::env::var("TERM").is_ok_and(|term| term != "dumb"),
            },
            None => self.target_for(File::create(&self.path)?),
        };
        Ok(self.target.insert(target))
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.has_changed = true;
        match self.target()? {
            Target::Stdout { shares_terminal: true } => {
                io::stdout().write_all(&[ERASE_LINE, bytes].concat())
            }
            Target::Stdout { .. } => io::stdout().write_all(bytes),
            Target::Plain(file) => file.write_all(bytes),
            Target::Gzip(_, Some(member)) => member.write_all(bytes),
            Target::Gzip(file, none) => none
                .insert(GzEncoder::new(file.try_clone()?, Compression::default()))
                .write_all(bytes),
        }
    }

    /// Makes what was written readable to others.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        match &mut self.target {
            Some(Target::Stdout { .. }) => io::stdout().flush(),
            Some(Target::Gzip(_, Some(member))) => member.flush(),
            _ => Ok(()),
        }
    }

    /// The file, with all that was written in it.
    fn settled(&mut self) -> io::Result<Option<&File>> {
        self.flush()?;
        match &mut self.target {
            Some(Target::Gzip(file, member)) => {
                member.take().map(GzEncoder::finish).transpose()?;
                Ok(Some(file))
            }
            Some(Target::Plain(file)) => Ok(Some(file)),
            Some(Target::Stdout { .. }) | None => Ok(None),
        }
    }

    /// Ends the output. One that got nothing is emptied only if that `is_complete` result.
    pub(super) fn finish(&mut self, is_complete: bool, is_durable: bool) -> io::Result<()> {
        if is_complete && self.target.is_none() {
            self.write(&[])?;
        }
        let syncs = is_durable && self.is_file;
        if let Some(file) = self.settled()?.filter(|_| syncs) {
            file.sync_data()?;
            sync_name(&self.path);
        }
        Ok(())
    }

    /// What the commit that `state` is for covers, which is synced before it is stored.
    pub(super) fn commit(&mut self, state: &mut State<'_>) -> Result<Option<Extent>> {
        if self.is_file && std::mem::take(&mut self.has_changed) {
            let (path, is_new) = (self.path.clone(), self.committed.is_none());
            let explained = |error| explain(&path, error);
            let Some(mut file) = self.settled().map_err(explained)? else { return Ok(None) };
            let bytes = file.stream_position().map_err(explained)?;
            let file = file.try_clone().map_err(explained)?;
            // By name, so that a file that was removed or moved meanwhile is noticed.
            let extent = File::open(&path).and_then(|mut named| extent_of(&mut named, bytes));
            self.committed = Some(extent.map_err(|_| changed(&path))?);
            state.before_commit(move || {
                file.sync_data().map_err(|error| explain(&path, error))?;
                is_new.then(|| sync_name(&path));
                Ok(())
            });
        }
        Ok(self.committed)
    }

    /// Cuts the file back to what was `committed`, to go on from there. Returns false, and changes
    /// nothing, if the file does not begin with that.
    pub(super) fn rewind(&mut self, committed: Extent) -> Result<bool> {
        let opened = self.is_file.then(|| File::options().read(true).write(true).open(&self.path));
        let mut file = match opened {
            None => return Ok(false),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Some(opened) => opened.map_err(|error| explain(&self.path, error))?,
        };
        if extent_of(&mut file, committed.bytes).ok() != Some(committed) {
            return Ok(false);
        }
        file.set_len(committed.bytes).map_err(|error| explain(&self.path, error))?;
        (self.target, self.committed) = (Some(self.target_for(file)), Some(committed));
        Ok(true)
    }
}

/// Leaves `file` at `bytes`.
fn extent_of(file: &mut File, bytes: u64) -> io::Result<Extent> {
    let mut tail = vec![0; bytes.min(TAIL) as usize];
    file.seek(SeekFrom::Start(bytes.saturating_sub(TAIL)))?;
    file.read_exact(&mut tail)?;
    Ok(Extent { bytes, tail: checksum(&[], &tail) })
}

pub(super) fn changed(path: &Path) -> Error {
    Error::new(format!("`{}` no longer holds what this sink had written to it", path.display())).help(
        "put the file back, or begin it anew with `--discard-state {node}`; to move files away while \
         a flow runs, write them with `files::rotating`",
    )
}

//! Writes a stream's items to a file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::task::{self, Poll};

use rhea_core::executor::End;
use rhea_core::operator::Context;
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::state::State;
use rhea_core::{Data, Error, Result};

use super::encode::Encoder;
use super::output::{Extent, Output, changed};
use crate::endpoint::format_extension;

/// A sink that writes a line for each item, and flushes after each batch.
///
/// A file that exists is replaced at the first item, or when the stream completes without one.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileSink {
    path: PathBuf,
    is_table: bool,
}

/// Writes JSON Lines. The path `-` is standard output, and a name in `.gz` is compressed.
pub fn jsonl(path: impl Into<PathBuf>) -> FileSink {
    FileSink { path: path.into(), is_table: false }
}

/// Writes a table under a header of the first item's fields, with tabs if the name is in `.tsv`.
/// Paths are as for [`jsonl`].
pub fn csv(path: impl Into<PathBuf>) -> FileSink {
    FileSink { path: path.into(), is_table: true }
}

impl<T: Data> Sink<T> for FileSink {
    type Writer = FileWriter;

    fn op(&self) -> &'static str {
        "write"
    }

    fn open(&self) -> Result<FileWriter> {
        let encoder = match format_extension(&self.path).as_deref() {
            _ if !self.is_table => Encoder::JsonLines,
            Some("tsv") => Encoder::table(b'\t'),
            _ => Encoder::table(b','),
        };
        let output = Output::check(&self.path).map_err(|error| explain(&self.path, error))?;
        Ok(FileWriter {
            path: self.path.clone(),
            encoder,
            output,
            buffer: Vec::new(),
            is_durable: false,
        })
    }
}

/// An open [`FileSink`].
pub struct FileWriter {
    path: PathBuf,
    encoder: Encoder,
    output: Output,
    buffer: Vec<u8>,
    is_durable: bool,
}

impl FileWriter {
    fn write<T: Data>(&mut self, items: &mut Vec<T>) -> Result<()> {
        self.buffer.clear();
        let encoded =
            items.drain(..).try_for_each(|item| self.encoder.encode(&item, &mut self.buffer));
        if !self.buffer.is_empty() {
            let written = self.output.write(&self.buffer).and_then(|()| self.output.flush());
            written.map_err(|error| explain(&self.path, error))?;
        }
        encoded.map_err(|cause| {
            Error::new(format!("cannot write {}: {cause}", shown(&self.path)))
                .help("map the items to a struct that JSON can hold, with the same fields in each")
        })
    }
}

impl<T: Data> SinkWriter<T> for FileWriter {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        self.is_durable = cx.is_durable();
        Ok(())
    }

    fn rewinds(&self) -> bool {
        self.output.is_file()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        let name = self.path.to_string_lossy().into_owned();
        let mut written: Option<(String, Extent, Encoder)> =
            self.output.commit(state)?.map(|extent| (name.clone(), extent, self.encoder.clone()));
        state.value("written", &mut written)?;
        match written.filter(|_| state.is_restoring()) {
            None => {}
            Some((_, extent, encoder)) if self.output.rewind(extent)? => self.encoder = encoder,
            Some((former, ..)) if former == name => return Err(changed(&self.path)),
            Some((former, ..)) => {
                tracing::warn!("{} is begun anew, in place of `{former}`", shown(&self.path));
            }
        }
        Ok(())
    }

    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(self.write(items))
    }

    fn poll_close(&mut self, end: &End, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let finished = self.output.finish(matches!(end, End::Complete), self.is_durable);
        Poll::Ready(finished.map_err(|error| explain(&self.path, error)))
    }
}

fn shown(path: &Path) -> String {
    if path.as_os_str() == "-" { "standard output".into() } else { format!("`{}`", path.display()) }
}

pub(super) fn explain(path: &Path, error: io::Error) -> Error {
    let help = match error.kind() {
        ErrorKind::BrokenPipe if path.as_os_str() == "-" => return Error::output_closed(),
        ErrorKind::NotFound => "make its directory first",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "free some space, or write to another disk"
        }
        _ => "name a file that this user may write",
    };
    Error::new(format!("cannot write {}: {error}", shown(path))).help(help)
}

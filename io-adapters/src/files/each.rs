//! Writes each item to a file of its own choosing, inside one directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::task::{self, Poll};

use bytes::Bytes;
use rhea_core::executor::End;
use rhea_core::operator::{Context, Tally};
use rhea_core::ops::{Sink, SinkWriter};
use rhea_core::state::State;
use rhea_core::{Data, Error, Result};

use super::sink::explain;
use super::touched::Touched;
use crate::payload::brief;
use crate::template::Template;

/// What a value must not bring into a path, on any system.
const SYNTAX: &str = "/\\:*?\"<>|";

/// Appends each item as a line of JSON to a file under `directory`: `template`, with its `{}` gaps
/// filled by `values`. Directories are made as needed.
///
/// No item can lead outside. In a value, separators, `%`, a leading dot and control characters are
/// percent-encoded, and an empty value is `%`. An item whose path is too long, or passes through a
/// symbolic link, is rejected.
pub fn each<T: Data, const N: usize>(
    directory: impl Into<PathBuf>,
    template: impl Into<String>,
    values: impl Fn(&T) -> [String; N] + Send + Sync + 'static,
) -> EachSink<T> {
    let name = Template::new(template.into(), SYNTAX, values);
    EachSink { directory: directory.into(), name, contents: None }
}

type Contents<T> = Arc<dyn Fn(&T) -> Bytes + Send + Sync>;

/// A sink with a path for each item. See [`each`].
#[derive(Clone)]
#[must_use]
pub struct EachSink<T> {
    directory: PathBuf,
    name: Template<T>,
    contents: Option<Contents<T>>,
}

rhea_core::brief_debug!([T] EachSink<T> { directory });

impl<T: Data> EachSink<T> {
    /// Makes these bytes the whole file, such as a picture. A reader never sees half of one.
    pub fn contents<B: Into<Bytes>>(
        self,
        contents: impl Fn(&T) -> B + Send + Sync + 'static,
    ) -> Self {
        Self { contents: Some(Arc::new(move |item| contents(item).into())), ..self }
    }
}

/// An open [`EachSink`].
pub struct EachWriter<T> {
    sink: EachSink<T>,
    tally: Option<Tally>,
    touched: Touched,
    is_durable: bool,
}

impl<T: Data> EachWriter<T> {
    fn store(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut path = self.sink.directory.clone();
        for part in Path::new(name) {
            path.push(part);
            if path.is_symlink() {
                return Err(io::Error::new(
                    ErrorKind::InvalidFilename,
                    "it is behind a symbolic link",
                ));
            }
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.sink.directory))?;
        if self.sink.contents.is_none() {
            return File::options().create(true).append(true).open(path)?.write_all(bytes);
        }
        let draft = path.with_file_name(format!(".draft-{:016x}", fastrand::u64(..)));
        let stored =
            File::create_new(&draft)?.write_all(bytes).and_then(|()| fs::rename(&draft, path));
        stored.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Stores what `count` items gave.
    fn store_or_reject(&mut self, name: &str, bytes: &[u8], count: usize) -> Result<()> {
        use ErrorKind::{AlreadyExists, InvalidFilename, IsADirectory, NotADirectory};
        match self.store(name, bytes) {
            Err(error)
                if matches!(
                    error.kind(),
                    InvalidFilename | IsADirectory | NotADirectory | AlreadyExists
                ) =>
            {
                (0..count).for_each(|_| self.reject(name, &error));
                Ok(())
            }
            Err(error) => Err(explain(&self.sink.directory.join(name), error)),
            Ok(()) => {
                self.is_durable.then(|| self.touched.wrote(name));
                Ok(())
            }
        }
    }

    fn reject(&self, name: &str, why: &dyn std::fmt::Display) {
        let tally = self.tally.as_ref().expect("a writer is started first");
        tally.count_rejected(format_args!("an item for `{}`: {why}", brief(name)));
    }

    fn write(&mut self, items: &mut Vec<T>) -> Result<()> {
        let mut lines = BTreeMap::<String, (Vec<u8>, usize)>::new();
        for item in items.drain(..) {
            let name = self.sink.name.fill(&item);
            if let Some(contents) = self.sink.contents.clone() {
                self.store_or_reject(&name, &contents(&item), 1)?;
                continue;
            }
            match serde_json::to_vec(&item) {
                Ok(line) => {
                    let (text, count) = lines.entry(name).or_default();
                    text.extend(line.into_iter().chain([b'\n']));
                    *count += 1;
                }
                Err(error) => self.reject(&name, &error),
            }
        }
        lines.iter().try_for_each(|(name, (text, count))| self.store_or_reject(name, text, *count))
    }
}

impl<T: Data> Sink<T> for EachSink<T> {
    type Writer = EachWriter<T>;

    fn op(&self) -> &'static str {
        "write"
    }

    fn open(&self) -> Result<EachWriter<T>> {
        let example = self.name.example()?;
        let is_inside =
            Path::new(&example).components().all(|it| matches!(it, Component::Normal(_)));
        if !is_inside || example.is_empty() || example.ends_with('/') {
            return Err(Error::new(format!(
                "`{example}` is no file inside `{}`",
                self.directory.display()
            ))
            .help("give a relative path with no `..`, such as `{}/readings.jsonl`"));
        }
        fs::create_dir_all(&self.directory).map_err(|error| explain(&self.directory, error))?;
        let touched = Touched::new(self.directory.clone());
        Ok(EachWriter { sink: self.clone(), tally: None, touched, is_durable: false })
    }
}

impl<T: Data> SinkWriter<T> for EachWriter<T> {
    fn start(&mut self, cx: &Context<'_>) -> Result<()> {
        (self.tally, self.is_durable) = (Some(cx.tally()), cx.is_durable());
        self.touched.rewind()
    }

    /// Whole files need no cutting back, since writing one again changes nothing.
    fn rewinds(&self) -> bool {
        self.sink.contents.is_none()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        self.touched.state(state)
    }

    fn poll_write(&mut self, items: &mut Vec<T>, cx: &mut task::Context<'_>) -> Poll<Result<()>> {
        if self.is_durable && self.sink.contents.is_none() {
            let names = items.iter().map(|item| self.sink.name.fill(item)).collect();
            task::ready!(self.touched.poll_known(&names, cx.waker()));
        }
        Poll::Ready(self.write(items))
    }

    fn poll_close(&mut self, _: &End, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(self.touched.take_sync()())
    }
}

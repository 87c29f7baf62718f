mod sinks;
mod tables;
mod times;
mod typed;

use std::io::Write;

use rhea_core::{Error, Timestamp};

use super::fault::Fault;
use super::parser::{Batch, Parser, Rejected};
use super::{Columns, Reader, Reading};

/// All that reading a file gave.
struct Outcome<T> {
    items: Vec<T>,
    rejects: Vec<Rejected>,
    error: Option<Error>,
}

impl<T: Clone> Outcome<T> {
    #[track_caller]
    fn items(&self) -> Vec<T> {
        assert_eq!(self.error, None);
        self.items.clone()
    }

    /// The lines that were rejected.
    fn lines(&self) -> Vec<u64> {
        self.rejects.iter().map(|rejected| rejected.line).collect()
    }

    #[track_caller]
    fn assert_fails(&self, expected: &str) {
        let message = self.error.as_ref().map(Error::to_string).unwrap_or_default();
        assert!(message.contains(expected), "expected {expected:?} in {message:?}");
    }
}

fn run<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    open: impl FnOnce(Reader) -> Result<Box<dyn Parser<T>>, Fault>,
) -> Outcome<T> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let reader = Reader::new(&path.to_str().unwrap().parse().unwrap());
    let (input, mut batch) = (reader.input.clone(), Batch::default());
    let result = open(reader).map_err(|fault| input.error(None, fault)).and_then(|mut parser| {
        while parser.read(100, &mut batch)? {}
        Ok(())
    });
    Outcome { items: batch.items, rejects: batch.rejects, error: result.err() }
}

/// Reads the columns `time`, `key` and `value`.
fn read_with(
    name: &str,
    bytes: impl AsRef<[u8]>,
    set: impl FnOnce(Reader) -> Reader,
) -> Outcome<Reading> {
    run(name, bytes, |reader| Columns::new("time", "value").key("key").open(&set(reader), |it| it))
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Outcome<Reading> {
    read_with(name, bytes, |reader| reader)
}

fn reading(seconds: i64, key: &str, value: f64) -> Reading {
    Reading::new(Timestamp::from_secs(seconds), key, value)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

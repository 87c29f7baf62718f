//! The plainest sinks: `for_each` and `print`.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::task::{self, Poll};

use super::{Sink, SinkWriter};
use crate::{Data, Error, Result, Stream, Terminal};

impl<T: Data> Stream<T> {
    /// Calls `f` once for each item, in order. With no constraint it runs on the coordinator.
    ///
    /// - **Completion:** ends with its input.
    /// - **Errors:** an error of the stream, or a panic in `f`, ends the run.
    /// - **Backpressure:** a slow `f` slows its producer, and the nodes that share its thread.
    /// ```
    /// # use rhea_core::{Stream, testing::run};
    /// let (seen, log) = std::sync::mpsc::channel();
    /// run(&Stream::range(0..3).for_each(move |n| seen.send(n).unwrap()))?;
    /// assert_eq!(Vec::from_iter(log), [0, 1, 2]);
    /// # Ok::<(), rhea_core::Error>(())
    /// ```
    #[doc(alias = "subscribe")]
    #[track_caller]
    pub fn for_each(&self, f: impl Fn(T) + Send + Sync + 'static) -> Terminal {
        let write = Arc::new(move |items: &mut Vec<T>| {
            items.drain(..).for_each(&f);
            Ok(())
        });
        self.sink(Calling { op: "for_each", write })
    }

    /// Writes each item to standard output, one a line. With no constraint it runs on the
    /// coordinator.
    ///
    /// - **Completion:** ends with its input. If the reader goes, as `head` does, the run ends quietly.
    /// - **Errors:** an error of the stream, or any other failure to write, ends the run.
    /// - **Backpressure:** a slow reader slows its producer.
    /// ```
    /// # use rhea_core::{Stream, testing::run};
    /// assert_eq!(run(&Stream::range(0..3).print()), Ok(()));
    /// ```
    #[track_caller]
    pub fn print(&self) -> Terminal
    where
        T: Display,
    {
        let write = Arc::new(|items: &mut Vec<T>| write_lines(items, &mut io::stdout()));
        self.sink(Calling { op: "print", write })
    }
}

/// One write for the whole batch, so that the lines of two sinks do not mix.
fn write_lines(items: &mut Vec<impl Display>, output: &mut dyn Write) -> Result<()> {
    let mut text = Vec::new();
    items.drain(..).try_for_each(|item| writeln!(text, "{item}"))?;
    output.write_all(&text).and_then(|()| output.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::output_closed(),
        _ => Error::new(format!("cannot write to standard output: {error}")),
    })
}

type WriteAll<T> = Arc<dyn Fn(&mut Vec<T>) -> Result<()> + Send + Sync>;

#[derive(Clone)]
struct Calling<T> {
    op: &'static str,
    write: WriteAll<T>,
}

impl<T: Data> Sink<T> for Calling<T> {
    type Writer = Self;

    fn op(&self) -> &'static str {
        self.op
    }

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SinkWriter<T> for Calling<T> {
    fn poll_write(&mut self, items: &mut Vec<T>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        Poll::Ready((self.write)(items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn print_writes_lines_and_tells_a_closed_reader_from_a_full_disk() {
        let mut text = Vec::new();
        write_lines(&mut vec![1, 2], &mut text).unwrap();
        assert_eq!(text, b"1\n2\n");
        let (reader, mut closed) = io::pipe().unwrap();
        drop(reader);
        assert!(write_lines(&mut vec![1], &mut closed).unwrap_err().is_output_closed());
        assert!(!write_lines(&mut vec![1], &mut &mut [0u8; 1][..]).unwrap_err().is_output_closed());
    }
}

//! Streams that are built when they start: `defer` and `using`.

use std::sync::Arc;

use super::flatten::{Built, Flatten, Mode, Outer};
use crate::graph::{Node, Port};
use crate::{Data, Result, Stream, Timestamp};

impl<T: Data> Stream<T> {
    /// Runs the stream that `build` returns, calling it at the start and on each `retry`, on the
    /// machine that runs this node. The stream runs whole inside the node, and its state cannot be
    /// saved.
    ///
    /// - **Completion, errors, backpressure:** those of that stream. A panic in `build` is an error.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// assert_eq!(items(&Stream::defer(|| Stream::range(0..2))), [0, 1]);
    /// ```
    #[track_caller]
    pub fn defer(build: impl Fn() -> Self + Send + Sync + 'static) -> Self {
        let build = Arc::new(move || Ok((build().port().clone(), None)));
        Self::from_node(deferred("defer", build), Vec::new())
    }

    /// [`defer`](Self::defer) for a stream that needs a resource, which is dropped when the stream
    /// completes, fails, is cancelled or is stopped.
    ///
    /// - **Completion, backpressure:** those of the stream that `build` returns.
    /// - **Errors:** that of `acquire`, or else of that stream.
    /// ```
    /// # use rhea_core::{Stream, testing::items};
    /// let letters = Stream::using(
    ///     || Ok(String::from("rhea")),
    ///     |text| Stream::range(0..2).map(move |place| text.as_bytes()[place]),
    /// );
    /// assert_eq!(items(&letters), b"rh");
    /// ```
    #[track_caller]
    pub fn using<R: Send + Sync + 'static>(
        acquire: impl Fn() -> Result<R> + Send + Sync + 'static,
        build: impl Fn(Arc<R>) -> Self + Send + Sync + 'static,
    ) -> Self {
        let build = Arc::new(move || {
            let resource = Arc::new(acquire()?);
            Ok((build(resource.clone()).port().clone(), Some(Box::new(resource) as Box<dyn Send>)))
        });
        Self::from_node(deferred("using", build), Vec::new())
    }
}

type Build = Arc<dyn Fn() -> Result<(Port, Option<Box<dyn Send>>)> + Send + Sync>;

#[track_caller]
fn deferred(op: &'static str, build: Build) -> Node {
    Node::new(op, move || Flatten::new(Mode::Concat, Once(Some(build.clone()))))
        .with(|traits| (traits.nests, traits.effect) = (true, true))
}

struct Once(Option<Build>);

impl Outer for Once {
    fn build_next(&mut self) -> Result<Option<Built>> {
        let built = self.0.take().map(|build| build()).transpose()?;
        Ok(built.map(|(port, resource)| Built { port, time: Timestamp::MIN, resource }))
    }

    fn len(&self) -> usize {
        usize::from(self.0.is_some())
    }

    fn clear(&mut self) {
        self.0 = None;
    }
}

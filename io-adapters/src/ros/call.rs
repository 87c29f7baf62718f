//! Calls a service for each item of a stream.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use rhea_core::batch::Batch;
use rhea_core::graph::Node;
use rhea_core::operator::{Context, RawOperator};
use rhea_core::state::{Backlog, State};
use rhea_core::{Error, Result, Stream};

use super::resolve;
use crate::msgs::{Dialect, Layout, Service, decode, encode};

/// Sends a request's bytes, and returns those of the response.
pub(crate) type Caller = Box<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes>> + Send>;

/// Makes a caller from the name of a service, that of its type, and its layouts.
type Connect = fn(&Context<'_>, &str, &str, &[Arc<Layout>; 2]) -> Result<Caller>;

/// The layouts of a service's request and response.
fn service_types<S: Service>(dialect: Dialect) -> Result<[Arc<Layout>; 2]> {
    let (request, response) = S::DEFINITION
        .strip_prefix("---")
        .map(|response| ("", response))
        .or_else(|| S::DEFINITION.split_once("\n---"))
        .ok_or_else(|| {
            Error::new(format!("the definition of `{}` has no line `---`", S::NAME))
                .help("put one between the request and the response")
        })?;
    let layout = |suffix: &str, text: &str| {
        let name = format!("{}_{suffix}", S::NAME);
        S::uses().text(&name, text).layout(&name, dialect)
    };
    Ok([layout("Request", request)?, layout("Response", response.trim_start_matches('-'))?])
}

#[track_caller]
pub(crate) fn calls<S: Service>(
    requests: &Stream<S::Request>,
    service: String,
    limit: Duration,
    dialect: Dialect,
    connect: Connect,
) -> Stream<Result<S::Response>> {
    let calling = move || Calling::<S> {
        service: service.clone(),
        limit,
        dialect,
        connect,
        started: None,
        waiting: Backlog::new(),
        current: None,
        end: None,
        kind: PhantomData,
    };
    let mut node = Node::new("call", calling).with(|traits| traits.effect = true);
    node.hints.skill = Some(if dialect == Dialect::Ros1 { "ros1" } else { "ros2" });
    Stream::from_node(node, vec![requests.port().clone()])
}

struct Calling<S: Service> {
    service: String,
    limit: Duration,
    dialect: Dialect,
    connect: Connect,
    started: Option<(Caller, [Arc<Layout>; 2])>,
    /// The rest of one batch.
    /// The first is that of the `current` call, which a restart makes again.
    waiting: Backlog<S::Request>,
    current: Option<BoxFuture<'static, Result<S::Response>>>,
    end: Option<Result<()>>,
    kind: PhantomData<fn() -> S>,
}

impl<S: Service> Calling<S> {
    fn call_next(&mut self) {
        let (Some((caller, [asked, answered])), None) = (&self.started, &self.current) else {
            return;
        };
        let Some((request, _)) = self.waiting.get(0) else { return };
        let call = encode(asked, request).map(|bytes| caller(bytes.into())).map_err(Error::new);
        let (service, limit, answered) = (self.service.clone(), self.limit, answered.clone());
        self.current = Some(Box::pin(async move {
            let response = tokio::time::timeout(limit, call?).await.map_err(|_| {
                Error::new(format!("the service `{service}` did not answer within {limit:?}"))
                    .help("check that it runs, and has this type")
            })??;
            decode(&answered, &response).map_err(|fault| {
                Error::new(format!("cannot read the answer of `{service}`: {fault}"))
            })
        }));
    }
}

impl<S: Service> RawOperator for Calling<S> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let types = service_types::<S>(self.dialect)?;
        self.started =
            Some(((self.connect)(cx, &resolve(&self.service)?, S::NAME, &types)?, types));
        if !self.waiting.is_empty() {
            cx.poll_soon();
        }
        Ok(())
    }

    fn wants(&self, _: usize) -> bool {
        self.held() == 0
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        batch.parts().0.drain(..).for_each(|request| self.waiting.push(request, cx.time()));
        batch.clear();
        self.poll(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        self.end = Some(end);
        cx.keep_open();
        self.poll(cx)
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.on_end(0, Ok(()), cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.call_next();
        while let Some(call) = &mut self.current {
            let Poll::Ready(outcome) = call.poll_unpin(&mut task::Context::from_waker(cx.waker()))
            else {
                cx.wait();
                return Ok(());
            };
            if let Err(error) = &outcome {
                cx.count_rejected(format_args!("a request: {error}"));
            }
            cx.typed().push(outcome);
            self.current = None;
            self.waiting.pop();
            self.call_next();
        }
        self.end.take().map_or(Ok(()), |end| end.map(|()| cx.complete()))
    }

    fn held(&self) -> usize {
        self.waiting.len()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.optional("end", &mut self.end)?;
        state.backlog("requests", &mut self.waiting)
    }

    fn is_busy(&self) -> bool {
        self.held() > 0
    }
}

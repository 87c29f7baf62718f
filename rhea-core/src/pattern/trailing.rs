//! Aggregates over the recent events of a key.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::agg::Aggregate;
use crate::codec::from_msgpack;
use crate::time::readable;
use crate::window::Fifo;
use crate::{Error, Result, Timestamp};

type Open<E> = Arc<dyn Fn(Option<&[u8]>) -> Result<Box<dyn Recent<E>>> + Send + Sync>;

/// One `trailing` of a pattern.
#[derive(Clone)]
pub(super) struct Trailing<E> {
    pub span: Duration,
    pub description: String,
    /// Makes a key's window, empty or from its saved form.
    open: Open<E>,
}

impl<E: 'static> Trailing<E> {
    pub fn new<X: 'static, A: Aggregate<X>>(
        select: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
        aggregate: A,
        span: Duration,
    ) -> Self {
        let description = format!("{} of the last {}", aggregate.describe(), readable(span));
        let rule = Arc::new(Rule { select: Box::new(select), aggregate, span });
        let open: Open<E> = Arc::new(move |saved| {
            let partials = saved.map(from_msgpack).transpose().map_err(|cause| {
                Error::new(format!("a saved trailing aggregate does not fit this program: {cause}"))
            })?;
            let partials = partials.unwrap_or_default();
            Ok(Box::new(Window { rule: rule.clone(), partials, value: None }))
        });
        Self { span, description, open }
    }
}

type Select<E, X> = Box<dyn Fn(&E) -> Option<X> + Send + Sync>;

struct Rule<E, X, A> {
    select: Select<E, X>,
    aggregate: A,
    span: Duration,
}

struct Window<E, X, A: Aggregate<X>> {
    rule: Arc<Rule<E, X, A>>,
    partials: Fifo<Timestamp, A::Partial>,
    value: Option<A::Output>,
}

/// A [`Window`] of any types.
pub(super) trait Recent<E>: Send {
    fn advance(&mut self, event: Option<&E>, now: Timestamp, max_held: usize) -> Result<()>;
    fn value(&self) -> Option<&dyn Any>;
    fn encode(&self) -> Result<Vec<u8>, rmp_serde::encode::Error>;
}

impl<E, X, A: Aggregate<X>> Recent<E> for Window<E, X, A> {
    fn advance(&mut self, event: Option<&E>, now: Timestamp, max_held: usize) -> Result<()> {
        let Rule { select, aggregate, span } = &*self.rule;
        let merge = |partial: &mut _, later: &_| aggregate.merge(partial, later);
        while self.partials.oldest().is_some_and(|oldest| oldest + *span <= now) {
            self.partials.pop(merge);
        }
        if let Some(item) = event.and_then(select) {
            if self.partials.len() >= max_held {
                return Err(Error::cap("the events in a trailing window", "max_held", max_held));
            }
            self.partials.push(now, aggregate.start(&item, now), merge);
        }
        self.value = self.partials.total(merge).map(|total| aggregate.finish(total)).transpose()?;
        Ok(())
    }

    fn value(&self) -> Option<&dyn Any> {
        self.value.as_ref().map(|value| value as _)
    }

    fn encode(&self) -> Result<Vec<u8>, rmp_serde::encode::Error> {
        rmp_serde::to_vec_named(&self.partials)
    }
}

/// One key's window. Its types are known only to its [`Trailing`], so it is restored as bytes, and
/// decoded when it next advances.
pub(super) enum Trail<E> {
    Closed(Option<Bytes>),
    Open(Box<dyn Recent<E>>),
}

impl<E> Trail<E> {
    /// Moves the window's end to `now`, and adds the event of that time, if there is one.
    pub fn advance(
        &mut self,
        trailing: &Trailing<E>,
        event: Option<&E>,
        now: Timestamp,
        max_held: usize,
    ) -> Result<()> {
        match self {
            Self::Open(window) => window.advance(event, now, max_held),
            Self::Closed(saved) => {
                *self = Self::Open((trailing.open)(saved.as_deref())?);
                self.advance(trailing, event, now, max_held)
            }
        }
    }

    /// The aggregate as of the last advance.
    pub fn value<T: Clone + 'static>(&self) -> Option<T> {
        let Self::Open(window) = self else { return None };
        window.value()?.downcast_ref().cloned()
    }
}

impl<E> Serialize for Trail<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Closed(saved) => saved.serialize(serializer),
            Self::Open(window) => {
                let saved = window.encode().map_err(serde::ser::Error::custom)?;
                Some(Bytes::from(saved)).serialize(serializer)
            }
        }
    }
}

impl<'de, E> Deserialize<'de> for Trail<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Option::deserialize(deserializer).map(Self::Closed)
    }
}

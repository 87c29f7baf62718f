//! Aggregates over the recent events of each key.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::agg::Aggregate;
use crate::state::{KeyedState, State};
use crate::time::readable;
use crate::window::Fifo;
use crate::{Error, Result, Timestamp};

/// The saved fields of each trailing aggregate that a tuple of bindings has room for.
macro_rules! fields {
    ($($place:literal)*) => {
        [$((concat!("trailing ", $place), concat!("trailing ", $place, " entries"))),*]
    };
}

const FIELDS: [(&str, &str); 11] = fields!(0 1 2 3 4 5 6 7 8 9 10);

/// One `trailing` of a pattern.
#[derive(Clone)]
pub(super) struct Trailing<E> {
    pub span: Duration,
    pub description: String,
    pub open: Arc<dyn Fn() -> Trail<E> + Send + Sync>,
}

impl<E: 'static> Trailing<E> {
    pub fn new<X: 'static, A: Aggregate<X>>(
        select: impl Fn(&E) -> Option<X> + Send + Sync + 'static,
        aggregate: A,
        span: Duration,
    ) -> Self {
        let description = format!("{} of the last {}", aggregate.describe(), readable(span));
        let rule = Arc::new(Rule { select: Box::new(select), aggregate, span });
        let open = move || -> Trail<E> {
            Box::new(Windows { rule: rule.clone(), partials: KeyedState::new(), value: None })
        };
        Self { span, description, open: Arc::new(open) }
    }
}

type Select<E, X> = Box<dyn Fn(&E) -> Option<X> + Send + Sync>;

struct Rule<E, X, A> {
    select: Select<E, X>,
    aggregate: A,
    span: Duration,
}

/// A pattern is built before the type of its keys is known, so windows go by a number that the
/// key's track holds.
struct Windows<E, X, A: Aggregate<X>> {
    rule: Arc<Rule<E, X, A>>,
    partials: KeyedState<u64, Fifo<Timestamp, A::Partial>>,
    value: Option<A::Output>,
}

pub(super) type Trail<E> = Box<dyn Recent<E>>;

/// [`Windows`] of any types.
pub(super) trait Recent<E>: Send {
    /// Moves the end of window `id` to `now`, and adds the event of that time, if there is one.
    fn advance(&mut self, id: u64, event: Option<&E>, now: Timestamp, cap: usize) -> Result<()>;
    /// The aggregate of the window that last advanced.
    fn value(&self) -> Option<&dyn Any>;
    fn forget(&mut self, id: u64);
    fn state(&mut self, place: usize, state: &mut State<'_>) -> Result<()>;
}

impl<E, X, A: Aggregate<X>> Recent<E> for Windows<E, X, A> {
    fn advance(&mut self, id: u64, event: Option<&E>, now: Timestamp, cap: usize) -> Result<()> {
        let Rule { select, aggregate, span } = &*self.rule;
        let merge = |partial: &mut _, later: &_| aggregate.merge(partial, later);
        // The number of tracks is capped already.
        let partials = self.partials.entry(&id, usize::MAX, Fifo::default)?;
        while partials.oldest().is_some_and(|oldest| oldest + *span <= now) {
            partials.pop(merge);
        }
        if let Some(item) = event.and_then(select) {
            if partials.len() >= cap {
                return Err(Error::cap("the events in a trailing window", "max_held", cap));
            }
            partials.push(now, aggregate.start(&item, now), merge);
        }
        self.value = partials.total(merge).map(|total| aggregate.finish(total)).transpose()?;
        Ok(())
    }

    fn value(&self) -> Option<&dyn Any> {
        self.value.as_ref().map(|value| value as _)
    }

    fn forget(&mut self, id: u64) {
        self.partials.remove(&id);
    }

    fn state(&mut self, place: usize, state: &mut State<'_>) -> Result<()> {
        let (windows, entries) = FIELDS[place];
        state.keyed(windows, &mut self.partials)?;
        state.queues(entries, &mut self.partials, |partials| Some(&mut partials.entries))
    }
}

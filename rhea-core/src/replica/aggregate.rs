//! Replicated aggregates of all the items that machines contribute, by key and by window.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::holding::Held;
use super::kind::Kind;
use super::variable::Declaration;
use super::{View, update};
use crate::agg::Aggregate;
use crate::batch::Batch;
use crate::crdt::{Crdt, Partials, Span};
use crate::graph::Node;
use crate::operator::Context;
use crate::{Data, Error, Key, Keyed, Result, Terminal, Timestamp, Window, Windowed};

/// The one window of an aggregate that has none.
const ALL_TIME: Span = (Timestamp::MIN, Timestamp::MAX);

/// An aggregate that takes items of type `T` with keys `K` on any machine, and that every machine
/// can read. It dereferences to the [`View`] of its value `V`.
#[derive(Clone)]
#[must_use = "a variable exists only in flows that read or write it"]
pub struct FleetAggregate<K, T, V> {
    view: View<V>,
    /// The sink that takes pairs of a key and an item.
    sink: Node,
    input: std::marker::PhantomData<fn(K, T)>,
}

crate::brief_debug!([K, T, V] FleetAggregate<K, T, V>);

impl<K, T, V> Deref for FleetAggregate<K, T, V> {
    type Target = View<V>;
    fn deref(&self) -> &View<V> {
        &self.view
    }
}

/// Declares `aggregate`, by key, of all the items that were ever [contributed](Keyed::contribute).
/// ```
/// # use rhea_core::{Stream, agg, replica::declare_aggregate, testing::run};
/// let faults = declare_aggregate("faults", agg::count());
/// run(&Stream::from_iter([404, 500, 404]).key_by(|code| *code).contribute(&faults))?;
/// # Ok::<(), rhea_core::Error>(())
/// ```
#[track_caller]
pub fn declare_aggregate<K: Key, T: Data, A: Aggregate<T>>(
    id: impl Into<String>,
    aggregate: A,
) -> FleetAggregate<K, T, BTreeMap<K, A::Output>> {
    declare(id.into(), None, aggregate, |all| {
        all.into_iter().map(|it| (it.key, it.value)).collect()
    })
}

/// Declares `aggregate`, by key, of the newest `keep` tumbling or sliding windows, oldest first.
///
/// No window closes: items that a partition held back still reach theirs while it is kept. An item
/// of an older window is counted as late.
#[track_caller]
pub fn declare_windows<K: Key, T: Data, A: Aggregate<T>>(
    id: impl Into<String>,
    window: Window,
    keep: usize,
    aggregate: A,
) -> FleetAggregate<K, T, Vec<Windowed<K, A::Output>>> {
    declare(id.into(), Some((window, keep)), aggregate, |all| all)
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Adds the items to `aggregate`, on the machine that they come from unless this is pinned.
    ///
    /// - **Completion:** ends with its input. The aggregate lives on.
    /// - **Errors:** an error of its input fails the flow.
    /// - **Backpressure:** never waits for another machine, and holds partials, not items.
    #[track_caller]
    pub fn contribute<V>(&self, aggregate: &FleetAggregate<K, T, V>) -> Terminal {
        let mut sink = aggregate.sink.clone();
        sink.site = std::panic::Location::caller();
        Terminal::from_node(sink, vec![self.pairs().port().clone()])
    }
}

#[track_caller]
fn declare<K: Key, T: Data, A: Aggregate<T>, V: Data>(
    id: String,
    windows: Option<(Window, usize)>,
    aggregate: A,
    shape: fn(Vec<Windowed<K, A::Output>>) -> V,
) -> FleetAggregate<K, T, V> {
    let fault = check(&id, windows, &aggregate).err();
    let kept = windows.map(|(window, keep)| format!(" in {keep} windows, {window}"));
    let kind = Kind::of_partials::<K, A::Partial>(&aggregate.describe(), &kept.unwrap_or_default());
    let (window, keep) = windows.unzip();
    let make = move || Held::new(Partials::<K, A::Partial>::new(keep.unwrap_or(1)), true);
    let declaration = Arc::new(Declaration { fault, ..Declaration::new(id, kind, make) });

    let aggregate = Arc::new(aggregate);
    let own = aggregate.clone();
    let apply = move |held: &mut Held<_>, writer, batch: &mut Batch, cx: &Context<'_>| {
        let partials = summarize(&*own, window, &held.state, batch, cx);
        let changes = partials.into_iter().map(|((span, key), new)| {
            let extend = |mut all| {
                own.merge(&mut all, &new);
                all
            };
            let change =
                |old: Option<&A::Partial>| old.cloned().map_or_else(|| new.clone(), extend);
            held.apply(held.state.update(span, key, writer, change))
        });
        changes.max()
    };
    let sink = update::node::<Partials<K, A::Partial>>("contribute", &declaration, apply)
        .with(|traits| traits.reads_time = Some(Duration::ZERO));
    let view =
        View::declaring(&declaration, &[], move |held: &Held<Partials<K, A::Partial>>, _| {
            finish(&*aggregate, held.state.value()).map(shape)
        });
    FleetAggregate { view, sink, input: Default::default() }
}

fn check<T>(id: &str, windows: Option<(Window, usize)>, of: &impl Aggregate<T>) -> Result<()> {
    let refuse = |cause, help| Err(Error::new(format!("variable `{id}` {cause}")).help(help));
    match windows {
        _ if !of.is_commutative() => refuse(
            "has an aggregate that depends on the order of items, and a fleet's have none",
            "use another, or have `is_commutative` return true if that is so",
        ),
        Some((_, 0)) => refuse("keeps no window", "keep one at least"),
        Some((window, _)) if !window.is_fixed() => refuse(
            "has windows on whose bounds machines cannot agree",
            "use `Window::tumbling` or `Window::sliding`",
        ),
        Some((window, _)) => window.check().and_then(|()| of.check()),
        None => of.check(),
    }
}

/// One partial for each window and key of `batch`.
fn summarize<K: Key, T: Data, A: Aggregate<T>>(
    aggregate: &A,
    window: Option<Window>,
    state: &Partials<K, A::Partial>,
    batch: &mut Batch,
    cx: &Context<'_>,
) -> BTreeMap<(Span, K), A::Partial> {
    let mut partials = BTreeMap::new();
    for ((key, item), time) in batch.drain_timed::<(K, T)>() {
        let spans = window.iter().flat_map(|window| window.around(time));
        let (mut is_kept, mut is_too_old) = (false, false);
        for span in spans.chain(window.is_none().then_some(ALL_TIME)) {
            if state.admits(&span) {
                is_kept = true;
                (partials.entry((span, key.clone())))
                    .and_modify(|partial| aggregate.add(partial, &item, time))
                    .or_insert_with(|| aggregate.start(&item, time));
            } else {
                is_too_old = true;
            }
        }
        if is_too_old && !is_kept {
            cx.count_late(format_args!("an item of {time} is older than every window kept"));
        }
    }
    partials
}

fn finish<K: Key, T, A: Aggregate<T>>(
    aggregate: &A,
    partials: Vec<(Span, K, A::Partial)>,
) -> Result<Vec<Windowed<K, A::Output>>> {
    let alike = partials.chunk_by(|a, b| (&a.0, &a.1) == (&b.0, &b.1));
    let results = alike.map(|replicas| {
        let ((start, end), key, mut all) = replicas[0].clone();
        replicas[1..].iter().for_each(|(.., partial)| aggregate.merge(&mut all, partial));
        Ok(Windowed { key, start, end, value: aggregate.finish(all)? })
    });
    results.collect()
}

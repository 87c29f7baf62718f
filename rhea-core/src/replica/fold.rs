//! `fold_dynamic`: an aggregate over the values that each machine holds now.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::View;
use super::kind::Kind;
use super::slots::Slots;
use super::variable::Declaration;
use crate::agg::Aggregate;
use crate::{Data, Error, Key, Moment, Result, Timestamp, millis};

const SHORTEST_LIFE: Duration = millis(100);

/// An aggregate over the fleet, and whom it covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Folded<A> {
    /// What the aggregate made of the members' elements.
    pub value: A,
    /// The machines that contribute, in order.
    pub members: Vec<String>,
    /// The longest that a member had gone unheard when this was read.
    pub oldest: Duration,
}

impl<V: Data + IntoIterator> View<V> {
    /// Declares the replicated variable `id`: `aggregate` over the elements that this dynamic
    /// variable has on every machine. It is `None` while no machine has any.
    ///
    /// Each machine sends only its partial. One that has not been heard for `time_to_live` is left
    /// out until it returns; with `None` it stays for good.
    /// ```
    /// # use rhea_core::{agg, crdt::BoundedLwwSet, replica::declare_dynamic, secs};
    /// let samples = declare_dynamic("samples", BoundedLwwSet::<f64>::new(100));
    /// let mean = samples.fold_dynamic("mean", agg::mean(|sample: &f64| *sample), secs(30));
    /// # assert_eq!(rhea_core::testing::items(&mean.changes().take(1)), [None]);
    /// ```
    #[track_caller]
    pub fn fold_dynamic<A: Aggregate<V::Item>>(
        &self,
        id: impl Into<String>,
        aggregate: A,
        time_to_live: impl Into<Option<Duration>>,
    ) -> View<Option<Folded<A::Output>>> {
        self.folded(id.into(), |_| (), aggregate, time_to_live.into(), |mut all| all.remove(&()))
    }

    /// The same for each `key` of the elements. A key's members are the machines that have it.
    #[track_caller]
    pub fn fold_dynamic_by<K: Key, A: Aggregate<V::Item>>(
        &self,
        id: impl Into<String>,
        key: impl Fn(&V::Item) -> K + Send + Sync + 'static,
        aggregate: A,
        time_to_live: impl Into<Option<Duration>>,
    ) -> View<BTreeMap<K, Folded<A::Output>>> {
        self.folded(id.into(), key, aggregate, time_to_live.into(), |all| all)
    }

    #[track_caller]
    fn folded<K: Key, A: Aggregate<V::Item>, R: Data>(
        &self,
        id: String,
        key: impl Fn(&V::Item) -> K + Send + Sync + 'static,
        aggregate: A,
        time_to_live: Option<Duration>,
        shape: fn(BTreeMap<K, Folded<A::Output>>) -> R,
    ) -> View<R> {
        let fault = aggregate.check().and_then(|()| self.check_foldable(&id, time_to_live)).err();
        let name = format!("fold_dynamic({})", aggregate.describe());
        let kind = Kind::of_partials::<K, A::Partial>(&name, "");
        let aggregate = Arc::new(aggregate);
        let own = aggregate.clone();
        let local = self.derive(move |elements| {
            let mut partials = BTreeMap::new();
            // Elements have no times, so their order stands in for those.
            for (element, place) in elements.into_iter().zip(0..) {
                let time = Timestamp::from_nanos(place);
                (partials.entry(key(&element)))
                    .and_modify(|partial| own.add(partial, &element, time))
                    .or_insert_with(|| own.start(&element, time));
            }
            Vec::from_iter(partials)
        });
        let declaration =
            Declaration::new(id, kind, move || Slots::new(local.clone(), time_to_live));
        let declaration = Arc::new(Declaration { time_to_live, fault, ..declaration });
        View::declaring(&declaration, &self.uses, move |slots, replicas| {
            combine(slots, &*aggregate, replicas.now()).map(shape)
        })
    }

    fn check_foldable(&self, id: &str, time_to_live: Option<Duration>) -> Result<()> {
        if let Some(shared) = self.uses.iter().find(|it| it.is_replicated) {
            return Err(Error::new(format!(
                "variable `{id}` would count `{}` once for each machine, since that is replicated",
                shared.id
            ))
            .help(format!("use `declare_dynamic` at {}, or `fold`", shared.site)));
        }
        if time_to_live.is_some_and(|span| span < SHORTEST_LIFE) {
            return Err(Error::new(format!("the time to live of variable `{id}` is too short"))
                .help("give it 100ms at least, and well over the time that gossip takes"));
        }
        Ok(())
    }
}

/// Merges in order of machine, so that every machine rounds alike.
fn combine<T, K: Key, A: Aggregate<T>>(
    slots: &Slots<K, A::Partial>,
    aggregate: &A,
    now: Moment,
) -> Result<BTreeMap<K, Folded<A::Output>>> {
    let mut all = BTreeMap::<K, Folded<A::Partial>>::new();
    for (machine, oldest, partials) in slots.live(now) {
        for (key, partial) in partials {
            let folded = (all.entry(key.clone()))
                .and_modify(|folded| aggregate.merge(&mut folded.value, partial))
                .or_insert_with(|| Folded { value: partial.clone(), members: Vec::new(), oldest });
            folded.members.push(machine.to_owned());
            folded.oldest = folded.oldest.max(oldest);
        }
    }
    let finish = |(key, Folded { value, members, oldest })| {
        Ok((key, Folded { value: aggregate.finish(value)?, members, oldest }))
    };
    all.into_iter().map(finish).collect()
}

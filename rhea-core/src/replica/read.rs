//! Streams that read a variable.

use super::placement::{Whose, using};
use super::{Replicas, View};
use crate::batch::Batch;
use crate::crdt::hash_of;
use crate::graph::Node;
use crate::operator::{Context, RawOperator};
use crate::{Data, Result, Stream};

impl<V: Data> View<V> {
    /// Emits the value on this machine: at once, and again when it changes. Unless it is pinned, it
    /// runs where its consumer does.
    /// ```text
    /// value: d---a--a--b----
    /// out:   d---a-----b----      d is the saved value, or else the default
    /// ```
    /// - **Completion:** never completes.
    /// - **Errors:** fails if an aggregate does, or if a closure of a derived variable panics.
    /// - **Backpressure:** never slows a writer. A busy consumer gets only the newest value.
    /// ```
    /// # use rhea_core::{crdt::LwwRegister, replica::declare, testing::items};
    /// assert_eq!(items(&declare("limit", LwwRegister::new(30)).changes().take(1)), [30]);
    /// ```
    #[track_caller]
    pub fn changes(&self) -> Stream<V> {
        let view = self.clone();
        let make = move || Changes { cached: Cached::new(view.clone()), emitted: None };
        let node = Node::new("changes", make).with(|traits| traits.live = true);
        let node = using(node, &self.uses).with_facet(Whose::Consumer);
        Stream::from_node(node.with_facet(crate::fleet::Ambient), Vec::new())
    }

    /// A threshold read: emits the first value seen here for which `holds` is true, and completes.
    /// Values may be skipped, so it suits a condition that stays true, such as a counter's level.
    /// ```text
    /// value: 0--2--5--7--       holds: at least 4
    /// out:   ------(5|)
    /// ```
    /// - **Completion:** completes after its one item.
    /// - **Errors:** as [`changes`](Self::changes).
    /// - **Backpressure:** never slows a writer.
    /// ```
    /// # use rhea_core::{crdt::GCounter, replica::declare, testing::items};
    /// assert_eq!(items(&declare("faults", GCounter::new()).when(|count| *count < 3)), [0]);
    /// ```
    #[track_caller]
    pub fn when(&self, holds: impl Fn(&V) -> bool + Send + Sync + 'static) -> Stream<V> {
        self.changes().filter(holds).take(1)
    }
}

impl<T: Data> Stream<T> {
    /// Pairs each item with the value of `view` on the machine that runs this node.
    /// ```text
    /// in:    --a-------b------|
    /// value: x------y----------
    /// out:   --(a,x)---(b,y)--|
    /// ```
    /// - **Completion:** completes with its input.
    /// - **Errors:** as [`View::changes`].
    /// - **Backpressure:** holds the value, and never waits for another machine.
    /// ```
    /// # use rhea_core::{crdt::Flag, replica::declare, testing::collect};
    /// let halted = declare("halted", Flag::new());
    /// assert_eq!(collect([7], |s| s.with_value(&halted)), [(7, false)]);
    /// ```
    #[track_caller]
    pub fn with_value<V: Data>(&self, view: &View<V>) -> Stream<(T, V)> {
        let own = view.clone();
        let make = move || WithValue::<T, V>(Cached::new(own.clone()), Default::default());
        let node = using(Node::new("with_value", make), &view.uses);
        // Replicas may differ, but a dynamic variable has no other value that could be meant.
        match view.uses.iter().all(|declaration| declaration.is_replicated) {
            true => self.then(node),
            false => self.then(node.with_facet(Whose::Producer)),
        }
    }
}

/// A view's value, computed again only when one of its variables has changed.
struct Cached<V> {
    view: View<V>,
    known: Option<(u64, V)>,
}

impl<V: Data> Cached<V> {
    fn new(view: View<V>) -> Self {
        Self { view, known: None }
    }

    /// The value, and whether it was computed again.
    fn get(&mut self, replicas: &Replicas) -> Result<(&V, bool)> {
        replicas.refresh_all(&self.view.uses)?;
        let generation = replicas.generation(&self.view.uses)?;
        let (value, is_new) = match self.known.take() {
            Some((of, value)) if of == generation => (value, false),
            _ => (replicas.read(&self.view)?, true),
        };
        Ok((&self.known.insert((generation, value)).1, is_new))
    }
}

struct Changes<V> {
    cached: Cached<V>,
    /// The hash of the last item. A value need not be comparable.
    emitted: Option<u64>,
}

impl<V: Data> RawOperator for Changes<V> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn on_items(&mut self, _: usize, _: &mut Batch, _: &mut Context<'_>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let replicas = Replicas::of(cx.environment());
        for declaration in &self.cached.view.uses {
            replicas.declare(declaration)?.watch(cx.waker());
        }
        if let (value, true) = self.cached.get(&replicas)? {
            let hash = hash_of(value);
            if self.emitted.replace(hash) != Some(hash) {
                cx.typed().push(value.clone());
            }
        }
        cx.wait();
        Ok(())
    }
}

struct WithValue<T, V>(Cached<V>, std::marker::PhantomData<fn(T)>);

impl<T: Data, V: Data> RawOperator for WithValue<T, V> {
    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let (value, _) = self.0.get(&Replicas::of(cx.environment()))?;
        let mut out = cx.typed::<(T, V)>();
        batch.drain_timed().for_each(|(item, time)| out.push_at((item, value.clone()), time));
        batch.clear();
        Ok(())
    }
}

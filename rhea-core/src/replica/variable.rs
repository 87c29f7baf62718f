//! The handles that a program declares its variables with.

use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value as Json;

use super::Replicas;
use super::cell::typed;
use super::holding::{Held, Holding};
use super::kind::Kind;
use crate::crdt::{Crdt, hash_of};
use crate::stream::copies_of;
use crate::{Data, Error, Result};

const MAX_ID: usize = 200;

pub(super) type Read<V> = Arc<dyn Fn(&Replicas) -> Result<V> + Send + Sync>;

/// What a program says of one variable.
pub(super) struct Declaration {
    pub id: String,
    /// Its type, on which all machines must agree.
    pub kind: Kind,
    pub is_replicated: bool,
    /// How long a slot outlives its owner, in a `fold_dynamic`.
    pub time_to_live: Option<Duration>,
    pub make: Box<dyn Fn() -> Box<dyn Holding> + Send + Sync>,
    /// Reads what the declaring handle reads.
    pub json: OnceLock<Read<Json>>,
    /// Why it cannot be used.
    pub fault: Option<Error>,
    pub site: &'static Location<'static>,
}

impl Declaration {
    #[track_caller]
    pub fn new<H: Holding>(
        id: String,
        kind: Kind,
        make: impl Fn() -> H + Send + Sync + 'static,
    ) -> Self {
        Self {
            id,
            kind,
            is_replicated: true,
            time_to_live: None,
            make: Box::new(move || Box::new(make())),
            json: OnceLock::new(),
            fault: None,
            site: Location::caller(),
        }
    }

    /// Stands for the kind on the wire.
    pub fn kind_tag(&self) -> [u8; 4] {
        (hash_of(&self.kind.full) as u32).to_le_bytes()
    }

    pub fn check(&self) -> Result<()> {
        if self.id.is_empty() || self.id.len() > MAX_ID || self.id.contains(char::is_control) {
            return Err(Error::new(format!("the variable at {} has no valid id", self.site))
                .help(format!("use 1 to {MAX_ID} bytes of printable text")));
        }
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Fails unless `other`, which has the same id, declares the same thing.
    pub fn check_against(&self, other: &Self) -> Result<()> {
        if (&self.kind.full, self.is_replicated) == (&other.kind.full, other.is_replicated) {
            return Ok(());
        }
        let [first, second] = [self, other].map(|it| {
            let scope = if it.is_replicated { "" } else { "dynamic " };
            format!("a {scope}`{}` at {}", it.kind.full, it.site)
        });
        Err(Error::new(format!("variable `{}` is declared as {first} and as {second}", self.id))
            .help("give each variable an id of its own"))
    }
}

/// A value that follows some variables: one's own, or one derived from others.
///
/// It is computed from the replicas of the machine that reads it, so it converges when they do.
#[must_use = "a variable exists only in flows that read or write it"]
pub struct View<V> {
    /// Each after those that it is made from.
    pub(super) uses: Vec<Arc<Declaration>>,
    pub(super) read: Read<V>,
}

crate::brief_debug!([V] View<V>);

impl<V> Clone for View<V> {
    fn clone(&self) -> Self {
        Self { uses: self.uses.clone(), read: self.read.clone() }
    }
}

impl<V: Data> View<V> {
    /// The view of a new variable, which is made from `sources`.
    pub(super) fn declaring<H: Holding>(
        declaration: &Arc<Declaration>,
        sources: &[Arc<Declaration>],
        value: impl Fn(&H, &Replicas) -> Result<V> + Send + Sync + 'static,
    ) -> Self {
        // By id, since the declaration holds this closure.
        let id = declaration.id.clone();
        let read: Read<V> = Arc::new(move |replicas| {
            let cell = replicas.cell(&id).expect("a view's variables are declared before a read");
            cell.with(|holding| value(typed(holding)?, replicas))
        });
        let own = read.clone();
        let json = move |all: &Replicas| serde_json::to_value(own(all)?).map_err(Error::new);
        declaration.json.get_or_init(|| Arc::new(json));
        Self { uses: sources.iter().chain([declaration]).cloned().collect(), read }
    }
}

/// A CRDT with an id. It dereferences to the [`View`] of its value.
#[derive(Clone)]
#[must_use = "a variable exists only in flows that read or write it"]
pub struct Variable<C: Crdt> {
    pub(super) declaration: Arc<Declaration>,
    view: View<C::Value>,
    crdt: PhantomData<fn(C)>,
}

crate::brief_debug!([C: Crdt] Variable<C>);

impl<C: Crdt> Deref for Variable<C> {
    type Target = View<C::Value>;
    fn deref(&self) -> &Self::Target {
        &self.view
    }
}

/// A variable that is replicated on every machine that declares `id`, in this flow or another of
/// its namespace. It starts as `empty`, which must hold no write.
#[track_caller]
pub fn declare<C: Crdt>(id: impl Into<String>, empty: C) -> Variable<C> {
    variable(id.into(), empty, true)
}

/// A variable that has its own value on each machine, and is never sent.
/// [`fold_dynamic`](View::fold_dynamic) sums those values up.
#[track_caller]
pub fn declare_dynamic<C: Crdt>(id: impl Into<String>, empty: C) -> Variable<C> {
    variable(id.into(), empty, false)
}

#[track_caller]
fn variable<C: Crdt>(id: String, empty: C, is_replicated: bool) -> Variable<C> {
    let (kind, empty) = (Kind::of_crdt(&empty), copies_of(empty));
    let declaration = Declaration::new(id, kind, move || Held::new(empty(), is_replicated));
    let declaration = Arc::new(Declaration { is_replicated, ..declaration });
    let view = View::declaring(&declaration, &[], |held: &Held<C>, _| Ok(held.state.value()));
    Variable { declaration, view, crdt: PhantomData }
}

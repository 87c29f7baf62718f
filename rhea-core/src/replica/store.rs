//! All the variables of one machine.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::cell::{Cell, typed};
use super::holding::{Change, Held};
use super::peers::Peers;
use super::saved::SavedVariable;
use super::variable::Declaration;
use super::{Variable, View, lock};
use crate::config::Config;
use crate::crdt::{Crdt, Writer, hash_of};
use crate::executor::Environment;
use crate::{Clock, Data, Moment, Result};

/// One machine's replicas, to read and write from outside the flow. Its clones share them.
#[derive(Clone)]
pub struct Replicas(pub(super) Arc<Store>);

crate::brief_debug!(Replicas);

pub(super) struct Store {
    pub machine: String,
    /// Names this run of the machine.
    pub run: u64,
    /// The id that it writes under: `run`, or that of a former run which saved all that it wrote.
    pub replica: AtomicU64,
    pub clock: Arc<dyn Clock>,
    pub cells: Mutex<BTreeMap<String, Arc<Cell>>>,
    /// What was saved of variables that are not declared. It is kept for when they are.
    pub dormant: Mutex<BTreeMap<String, SavedVariable>>,
    pub peers: Mutex<Peers>,
    /// Whether gossip takes the deltas.
    pub has_peers: AtomicBool,
    /// Whether the last save has been made.
    pub is_closed: AtomicBool,
}

impl Replicas {
    pub(crate) fn new(machine: &str, incarnation: u64, clock: Arc<dyn Clock>) -> Self {
        let run = hash_of(&(machine, incarnation));
        Self(Arc::new(Store {
            machine: machine.to_owned(),
            run,
            replica: AtomicU64::new(run),
            clock,
            cells: Mutex::default(),
            dormant: Mutex::default(),
            peers: Mutex::new(Peers::new(run)),
            has_peers: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
        }))
    }

    /// Those of a node's machine. The test kit has no machine, and gets some of its own.
    pub(super) fn of(environment: &Environment) -> Self {
        let make = || Self::new(Config::ONLY_MACHINE, 0, environment.clock.clone());
        Self::clone(&environment.resources.get_or_make(make))
    }

    /// The ids of the variables, in order.
    pub fn ids(&self) -> Vec<String> {
        lock(&self.0.cells).keys().cloned().collect()
    }

    /// The value of `view` on this machine.
    pub fn read<V: Data>(&self, view: &View<V>) -> Result<V> {
        self.refresh_all(&view.uses)?;
        (view.read)(self)
    }

    /// Merges into `variable` the delta that `change` returns.
    pub fn update<C: Crdt>(
        &self,
        variable: &Variable<C>,
        change: impl FnOnce(&C, Writer) -> C,
    ) -> Result<()> {
        self.write(&variable.declaration, |held: &mut Held<C>, writer| {
            held.apply(change(&held.state, writer))
        })
    }

    pub(super) fn write<C: Crdt>(
        &self,
        declaration: &Arc<Declaration>,
        act: impl FnOnce(&mut Held<C>, Writer) -> Change,
    ) -> Result<()> {
        self.declare(declaration)?.write(|holding| {
            let held = typed(holding)?;
            let change = act(held, self.writer()?);
            if !self.0.has_peers.load(SeqCst) {
                held.forget_fresh();
            }
            Ok(change)
        })
    }

    /// Call it under the variable's lock, so that no write can follow the last save.
    pub(super) fn writer(&self) -> Result<Writer> {
        if self.0.is_closed.load(SeqCst) {
            return Err("the flow has ended".into());
        }
        Ok(Writer::new(self.0.replica.load(SeqCst), self.0.clock.wall()))
    }

    pub(super) fn now(&self) -> Moment {
        self.0.clock.now()
    }

    /// The replica of the variable, which is made if this is its first use.
    pub(super) fn declare(&self, declaration: &Arc<Declaration>) -> Result<Arc<Cell>> {
        let mut cells = lock(&self.0.cells);
        if let Some(cell) = cells.get(&declaration.id) {
            return cell.declaration.check_against(declaration).map(|()| cell.clone());
        }
        declaration.check()?;
        let cell = Arc::new(Cell::new(declaration.clone()));
        let mut dormant = lock(&self.0.dormant);
        if let Some(saved) = dormant.get(&declaration.id) {
            saved.restore(self.now(), &cell)?;
            dormant.remove(&declaration.id);
        }
        cells.insert(declaration.id.clone(), cell.clone());
        Ok(cell)
    }

    pub(super) fn cell(&self, id: &str) -> Option<Arc<Cell>> {
        lock(&self.0.cells).get(id).cloned()
    }

    pub(super) fn cells(&self) -> Vec<Arc<Cell>> {
        lock(&self.0.cells).values().cloned().collect()
    }

    pub(super) fn refresh(&self, cell: &Cell) -> Result<()> {
        cell.change(|holding, change| holding.refresh(self).map(|made| *change = made)).map(drop)
    }

    pub(super) fn refresh_all(&self, uses: &[Arc<Declaration>]) -> Result<()> {
        uses.iter().try_for_each(|declaration| self.refresh(&*self.declare(declaration)?))
    }

    /// A number that grows whenever one of these variables changes.
    pub(super) fn generation(&self, uses: &[Arc<Declaration>]) -> Result<u64> {
        uses.iter().map(|declaration| Ok(self.declare(declaration)?.generation())).sum()
    }
}

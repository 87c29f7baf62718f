//! Which of a store's contents a changed program can go on from.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use super::journal::Journal;
use super::keys::{Kind, Space};
use super::manifest::{EdgeEntry, Manifest, NodeEntry};
use super::{Entry, Store, Write};
use crate::state::{Address, Form};
use crate::{Error, Result};

const SAVED_PLAN: &str = "saved-plan";

/// The saved state that the user has chosen to give up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discard(BTreeSet<String>);

impl Discard {
    /// `names` are those of nodes, or `misfits`, `saved-plan` or `all`.
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self(names.into_iter().filter(|name| !name.is_empty()).collect())
    }

    /// Whether nothing is given up.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the whole store is to go, which needs no look at it.
    pub fn is_all(&self) -> bool {
        self.0.contains("all")
    }

    /// Whether the flow is to be planned anew.
    pub fn covers_plan(&self) -> bool {
        self.0.contains(SAVED_PLAN)
    }
}

/// Why something that is stored cannot be used, and the node that it belongs to.
struct Misfit {
    node: String,
    cause: String,
    removal: Vec<Write>,
}

/// The writes that make `store` that of the program `new`. Fails, naming each node, if that would
/// lose state or items that `discard` does not give up.
pub fn reconcile(store: &dyn Store, new: &Manifest, discard: &Discard) -> Result<Vec<Write>> {
    let Some(old) = Manifest::load(store)? else { return Ok(vec![new.save()]) };
    if old == *new && discard.is_empty() {
        return Ok(Vec::new());
    }
    if (&old.flow, &old.machine) != (&new.flow, &new.machine) {
        return Err(Error::new(format!(
            "the state in `state_dir` is that of the flow `{}` on `{}`, not of `{}` on `{}`",
            old.flow, old.machine, new.flow, new.machine
        ))
        .help(
            "give each flow and machine a `state_dir` of its own, or use `--discard-state all`",
        ));
    }
    let is_stored =
        |name: &str| old.nodes.contains_key(name) || old.edges.values().any(|it| it.from == name);
    // Not an error, since the node may be another machine's.
    let nodes = discard.0.iter().filter(|name| !["misfits", SAVED_PLAN].contains(&name.as_str()));
    for name in nodes.filter(|name| !is_stored(name)) {
        tracing::warn!("--discard-state names `{name}`, of which `{}` stores nothing", new.machine);
    }
    let mut review =
        Review { store, old: &old, new, discard, writes: Vec::new(), misfits: Vec::new() };
    old.nodes.iter().try_for_each(|(name, node)| review.node(name, node))?;
    old.edges.iter().try_for_each(|(name, edge)| review.edge(name, edge))?;
    let Review { mut writes, misfits, .. } = review;
    if !misfits.is_empty() && !discard.0.contains("misfits") {
        return Err(refusal(&new.machine, &misfits));
    }
    for Misfit { node, cause, removal } in misfits {
        tracing::warn!("--discard-state covers node `{node}` on `{}`: {cause}", new.machine);
        writes.extend(removal);
    }
    writes.push(new.save());
    Ok(writes)
}

fn refusal(machine: &str, misfits: &[Misfit]) -> Error {
    let mut cause = format!("the saved state on `{machine}` does not fit this program");
    for Misfit { node, cause: why, .. } in misfits {
        let _ = write!(cause, "\n  node `{node}`: {why}");
    }
    Error::new(cause).help(
        "run the former program, until its backlog has drained if that is the trouble, or give up \
         just this with `--discard-state misfits`",
    )
}

struct Review<'a> {
    store: &'a dyn Store,
    old: &'a Manifest,
    new: &'a Manifest,
    discard: &'a Discard,
    writes: Vec<Write>,
    misfits: Vec<Misfit>,
}

impl Review<'_> {
    fn first(&self, from: &[u8], to: &[u8]) -> Result<Option<Entry>> {
        Ok(self.store.read(from, to, 0)?.pop())
    }

    /// Whether a name may now stand for another node, since unnamed ones are numbered in order.
    fn is_another(&self, name: &str) -> bool {
        let both = self.old.nodes.get(name).zip(self.new.nodes.get(name));
        both.is_some_and(|(old, new)| {
            old.op != new.op || (is_renumbered(old, new) && old.inputs != new.inputs)
        })
    }

    fn node(&mut self, name: &str, old: &NodeEntry) -> Result<()> {
        let state = Space::new(Kind::State, name);
        let removal = vec![state.clear(), Space::new(Kind::Run, name).clear()];
        if self.discard.0.contains(name) {
            self.writes.extend(removal);
        } else if self.first(&state.head(), &state.end())?.is_some() {
            let cause = self.why_not(name, old, &state)?;
            self.misfits.extend(cause.map(|cause| Misfit { node: name.into(), cause, removal }));
        } else if self.is_another(name) || !self.new.nodes.contains_key(name) {
            self.writes.extend(removal);
        }
        Ok(())
    }

    fn why_not(&self, name: &str, old: &NodeEntry, state: &Space) -> Result<Option<String>> {
        let Some(new) = self.new.nodes.get(name) else {
            return Ok(Some("it has state, and is no durable node of this machine now".into()));
        };
        if (&old.op, &old.params) != (&new.op, &new.params) {
            let [old, new] = [old, new].map(|node| match &*node.params {
                "" => node.op.clone(),
                params => format!("{}({params})", node.op),
            });
            return Ok(Some(format!("its state is that of `{old}`, and it is now `{new}`")));
        }
        if is_renumbered(old, new) {
            return Ok(Some(format!(
                "it has no `.name`, and the number of unnamed `{}` nodes has changed, so its state \
                 may be another's",
                old.op
            )));
        }
        if old.inputs.len() != new.inputs.len() {
            return Ok(Some("its state is for another number of inputs".into()));
        }
        for (field, form) in &old.layout {
            let fit =
                new.layout.get(field).map_or(Err("it is no more".into()), |new| new.reads(form));
            if let Err(why) = fit
                && self.holds(state, field, form)?
            {
                return Ok(Some(format!("its state `{field}` has changed: {why}")));
            }
        }
        Ok(None)
    }

    /// Whether anything is stored for `field`, other than a `None` or an empty list.
    fn holds(&self, state: &Space, field: &str, form: &Form) -> Result<bool> {
        const EMPTY: [&[u8]; 2] = [&[0xc0], &[0x90]];
        let first = state.addressed(&Address { field: field.to_owned(), key: Vec::new() });
        let entry = self.first(&first, &state.end())?.filter(|(key, _)| key.starts_with(&first));
        Ok(entry.is_some_and(|(key, value)| {
            !(matches!(form, Form::Value(_)) && key == first && EMPTY.contains(&&value[..]))
        }))
    }

    fn edge(&mut self, name: &str, old: &EdgeEntry) -> Result<()> {
        let is_same = !self.is_another(&old.from) && !self.is_another(&old.to);
        let new = self.new.edges.get(name).filter(|_| is_same);
        let queue = (Kind::Queue, "queue", new.filter(|edge| edge.has_queue));
        let journal = (Kind::Journal, "backlog", new.filter(|edge| edge.has_journal));
        for (kind, noun, new) in [queue, journal] {
            let space = Space::new(kind, name);
            let why = match new {
                None => Some("this machine has no such durable edge now".into()),
                Some(_) if self.old.serializer != self.new.serializer => Some(format!(
                    "they are in `{}`, and the serializer is now `{}`",
                    self.old.serializer, self.new.serializer
                )),
                Some(new) => new.items.reads(&old.items, self.new.by_name).err(),
            };
            let has_items = self.first(&space.numbered(0), &space.end())?.is_some();
            let removal = || match kind {
                Kind::Journal => Journal::discard(self.store, name),
                _ => Ok(vec![space.clear()]),
            };
            match why {
                _ if self.discard.0.contains(&old.from) => self.writes.extend(removal()?),
                Some(why) if has_items => self.misfits.push(Misfit {
                    node: old.from.clone(),
                    cause: format!("items wait in the {noun} of `{name}`, but {why}"),
                    removal: removal()?,
                }),
                // A drained journal keeps its place, which its receiver knows it by.
                Some(_) if new.is_none() && kind == Kind::Queue => self.writes.push(space.clear()),
                _ => {}
            }
        }
        Ok(())
    }
}

fn is_renumbered(old: &NodeEntry, new: &NodeEntry) -> bool {
    old.numbered_among.zip(new.numbered_among).is_some_and(|(old, new)| old != new)
}

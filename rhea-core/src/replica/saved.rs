//! The saved form of a machine's variables.
//!
//! ```text
//! file    "rhea variables\n"  version:1  checksum:4  the rest in MessagePack with named fields
//! ```

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::{Replicas, lock};
use crate::schema::Schema;
use crate::{Error, Moment, Result};

const MAGIC: &[u8] = b"rhea variables\n";
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    machine: String,
    /// The id that the machine wrote under, if every write of it is in this file.
    resume: Option<u64>,
    /// Machines that it had heard lately, which rhea.toml may not list.
    peers: Vec<String>,
    variables: BTreeMap<String, SavedVariable>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedVariable {
    kind: String,
    schema: Schema,
    is_replicated: bool,
    parts: Vec<Bytes>,
}

impl SavedVariable {
    pub fn restore(&self, now: Moment, cell: &Cell) -> Result<()> {
        let declared = &cell.declaration;
        if (&self.kind, self.is_replicated) != (&declared.kind.name, declared.is_replicated) {
            let scope = |is_replicated| if is_replicated { "" } else { "dynamic " };
            let (id, was, is) = (&declared.id, &self.kind, &declared.kind.name);
            return Err(Error::new(format!(
                "variable `{id}` was saved as a {}`{was}`, and is declared as a {}`{is}` at {}",
                scope(self.is_replicated),
                scope(declared.is_replicated),
                declared.site
            )));
        }
        declared.kind.schema.reads_with_same_keys(&self.schema).map_err(|misfit| {
            Error::new(format!(
                "variable `{}` was saved with a type that the `{}` at {} cannot read: {misfit}",
                declared.id, declared.kind.full, declared.site
            ))
        })?;
        cell.absorb(now, &self.parts, false).map(drop)
    }
}

/// What a distribution needs to keep variables on disk.
#[doc(hidden)]
impl Replicas {
    /// A number that grows whenever there is something new to save.
    pub fn changes_to_save(&self) -> u64 {
        let peers = lock(&self.0.peers).all().len() as u64;
        peers + self.savable().iter().map(|cell| cell.generation()).sum::<u64>()
    }

    /// All the variables. After the last save nothing can be written, so the next run may go on
    /// under the same replica id.
    pub fn save(&self, is_last: bool) -> Result<Vec<u8>> {
        self.0.is_closed.fetch_or(is_last, SeqCst);
        let mut variables = lock(&self.0.dormant).clone();
        for cell in self.savable() {
            let parts = cell.with(|holding| holding.encode(self.now(), &|_| true))?;
            let (kind, is_replicated) = (&cell.declaration.kind, cell.declaration.is_replicated);
            let (kind, schema) = (kind.name.clone(), kind.schema.clone());
            variables
                .insert(cell.id().into(), SavedVariable { kind, schema, is_replicated, parts });
        }
        let file = File {
            machine: self.0.machine.clone(),
            resume: is_last.then(|| self.0.replica.load(SeqCst)),
            peers: lock(&self.0.peers).recent().map(String::from).collect(),
            variables,
        };
        let body = rmp_serde::to_vec_named(&file).map_err(Error::new)?;
        Ok([MAGIC, &[VERSION], &crc32fast::hash(&body).to_le_bytes(), &body].concat())
    }

    /// Merges what was saved. Before anything is written, the caller must replace that with a save
    /// which is not the last: a run that is killed may have sent writes that it had not saved.
    /// Unless the caller knows that it `is_newest` of all saves, the machine takes a new id.
    pub fn restore(&self, saved: &[u8], is_newest: bool) -> Result<()> {
        let file = parse(saved)?;
        // Folds learn their machine's name here, and tell its former slot from the others by it.
        self.cells().iter().try_for_each(|cell| self.refresh(cell))?;
        for (id, variable) in file.variables {
            match self.cell(&id) {
                // Slots from before the fold had a time to live, whose ages are unknown.
                Some(cell)
                    if cell.declaration.time_to_live.is_some()
                        && cell.declaration.kind.name == variable.kind => {}
                Some(cell) => variable.restore(self.now(), &cell)?,
                None => _ = lock(&self.0.dormant).insert(id, variable),
            }
        }
        // A disk that was copied to another machine must not give the two one id.
        if let Some(replica) = file.resume.filter(|_| is_newest && file.machine == self.0.machine) {
            self.0.replica.store(replica, SeqCst);
        }
        file.peers.iter().for_each(|name| self.meet(name));
        Ok(())
    }

    /// Slots that expire are left out: nothing tells how long the machine was off.
    fn savable(&self) -> Vec<std::sync::Arc<Cell>> {
        self.cells().into_iter().filter(|cell| cell.declaration.time_to_live.is_none()).collect()
    }
}

fn parse(saved: &[u8]) -> Result<File> {
    match saved.strip_prefix(MAGIC).ok_or("it is not a file of Rhea's variables")? {
        [VERSION, a, b, c, d, body @ ..]
            if crc32fast::hash(body).to_le_bytes() == [*a, *b, *c, *d] =>
        {
            rmp_serde::from_slice(body).map_err(|cause| format!("it is damaged: {cause}").into())
        }
        [newer, ..] if *newer > VERSION => Err(Error::new(format!(
            "a newer Rhea wrote it in format {newer}, and this one reads format {VERSION}"
        ))),
        _ => Err("it is damaged: its checksum is wrong".into()),
    }
}

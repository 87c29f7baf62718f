//! Variables as JSON by id, and which machines have their present state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::cell::Cell;
use super::{Replicas, lock};
use crate::{Error, Moment, Result, secs};

/// How long after a report the other machines are still asked. Later on, their answers are stale.
const SURVEY: Duration = secs(2);

/// A variable as one machine sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VariableReport {
    /// Its id.
    pub id: String,
    /// Its type.
    pub kind: String,
    /// Its value on this machine.
    pub value: Json,
    /// The machines that are known to hold this very state, in order. This one is among them.
    pub have: Vec<String>,
    /// The machines that hold another, or have not answered.
    pub lack: Vec<String>,
}

/// What the other machines have said of a variable, while somebody is asking.
#[derive(Default)]
pub(super) struct Survey {
    until: Option<Moment>,
    /// Each one's digest, or `None` if it does not declare the variable.
    answers: BTreeMap<Arc<str>, Option<[u8; 8]>>,
}

impl Survey {
    pub fn note(&mut self, from: &Arc<str>, digest: Option<[u8; 8]>) {
        if self.until.is_some() {
            self.answers.insert(from.clone(), digest);
        }
    }

    fn expire(&mut self, now: Moment) {
        if self.until.is_some_and(|until| until <= now) {
            *self = Self::default();
        }
    }
}

impl Replicas {
    /// The variable `id`. This has the other machines asked what they hold, so a call a little
    /// later knows more of them.
    ///
    /// # Errors
    /// If the flow has no variable `id`.
    pub fn get_json(&self, id: &str) -> Result<VariableReport> {
        let cell = self.named(id)?;
        self.refresh(&cell)?;
        let value = cell.declaration.json.get().map_or(Ok(Json::Null), |read| read(self))?;
        let (mut have, mut lack) = (vec![self.0.machine.clone()], Vec::new());
        if cell.declaration.is_replicated {
            let (digest, now) = (cell.index().digest, self.now());
            let peers = lock(&self.0.peers).all().clone();
            let mut survey = lock(&cell.survey);
            survey.expire(now);
            survey.until = Some(now + SURVEY);
            for peer in peers {
                match survey.answers.get(&peer) {
                    Some(None) => {}
                    Some(Some(theirs)) if *theirs == digest => have.push(peer.to_string()),
                    _ => lack.push(peer.to_string()),
                }
            }
        }
        have.sort();
        Ok(VariableReport {
            id: id.into(),
            kind: cell.declaration.kind.full.clone(),
            value,
            have,
            lack,
        })
    }

    /// Sets the register or flag `id`, and reports as [`get_json`](Self::get_json) does.
    ///
    /// # Errors
    /// If there is no register or flag `id`, or `value` is not of its type.
    pub fn set_json(&self, id: &str, value: &Json) -> Result<VariableReport> {
        self.named(id)?.write(|holding| holding.assign(value, self.writer()?))?;
        self.get_json(id)
    }

    /// The machines that a survey has yet to hear the present digest from.
    pub(super) fn to_survey(&self, cell: &Cell) -> Vec<Arc<str>> {
        let mut survey = lock(&cell.survey);
        survey.expire(self.now());
        if survey.until.is_none() {
            return Vec::new();
        }
        let digest = cell.index().digest;
        let is_settled = |answer: &Option<[u8; 8]>| answer.is_none_or(|it| it == digest);
        let peers = lock(&self.0.peers);
        let open = peers.all().iter().filter(|it| !survey.answers.get(*it).is_some_and(is_settled));
        open.cloned().collect()
    }

    fn named(&self, id: &str) -> Result<Arc<Cell>> {
        self.cell(id).ok_or_else(|| {
            Error::new(format!("there is no variable `{id}`")).help(match &self.ids()[..] {
                [] => "this flow has none: make one with `replica::declare`, and use it".to_owned(),
                ids => format!("this flow has `{}`", ids.join("`, `")),
            })
        })
    }
}

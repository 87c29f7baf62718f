//! Fetches what a node shows, from whichever machine runs it. Nothing is sent unless someone asks.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use futures::channel::oneshot::Sender;
use serde::{Deserialize, Serialize};

use super::chore::{Chore, Offload};
use crate::share::ShareHandle;
use crate::status::Subject;

/// The most subjects that are asked for, or worked on, at one time.
const MOST_OPEN: usize = 64;
/// A question with no answer for this long is taken for lost, as after a restart.
const ASK_AGAIN: Duration = Duration::from_secs(10);
/// A larger view is not sent, since it would hold up the notices behind it.
const LARGEST_ANSWER: usize = 1 << 20;

/// What machines say to each other about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Look {
    Question(Subject),
    Answer(Subject, Option<Bytes>),
}

/// Machines are given by name, and this one as `None`.
type Who = Option<String>;
type Waiting = Vec<Sender<Bytes>>;

#[derive(Default)]
pub(super) struct Looking {
    /// When each was asked, and who waits for it.
    asked: BTreeMap<(Who, Subject), (Duration, Waiting)>,
    /// The questions to this machine, with the work on each once that has begun.
    questions: BTreeMap<(Who, Subject), Option<Chore<Option<Bytes>>>>,
    outbox: Vec<(String, Look)>,
}

impl Looking {
    /// Asks `machine` for `subject`. If there is nothing to see, `reply` is dropped.
    pub fn ask(&mut self, now: Duration, machine: Who, subject: Subject, reply: Sender<Bytes>) {
        self.asked.retain(|_, (at, _)| now < *at + ASK_AGAIN);
        let key = (machine.clone(), subject.clone());
        if let Some((_, waiting)) = self.asked.get_mut(&key) {
            waiting.retain(|reply| !reply.is_canceled());
            return waiting.push(reply);
        }
        if self.asked.len() < MOST_OPEN {
            self.asked.insert(key, (now, vec![reply]));
            self.send(machine, Look::Question(subject));
        }
    }

    pub fn handle(&mut self, from: Who, look: Look) {
        match look {
            Look::Question(subject) if self.questions.len() < MOST_OPEN => {
                self.questions.entry((from, subject)).or_default();
            }
            Look::Question(subject) => self.send(from, Look::Answer(subject, None)),
            Look::Answer(subject, answer) => {
                let asked = self.asked.remove(&(from, subject));
                let waiting = asked.into_iter().flat_map(|(_, all)| all);
                for (reply, answer) in waiting.zip(answer.iter().cycle()) {
                    let _ = reply.send(answer.clone());
                }
            }
        }
    }

    /// Works on the questions, and returns what is to be sent to which machine.
    pub fn advance(
        &mut self,
        share_of: impl Fn(&str) -> Option<ShareHandle>,
        offload: Option<&Offload>,
        waker: &Waker,
    ) -> Vec<(String, Look)> {
        for ((who, subject), mut chore) in std::mem::take(&mut self.questions) {
            let share = share_of(&subject.node);
            let answer = match (&share, offload) {
                _ if chore.is_some() => Chore::finish(&mut chore),
                (Some(share), Some(offload)) => {
                    let (share, subject) = (share.clone(), subject.clone());
                    chore = Some(Chore::start(offload, 0, waker, move || share.look(&subject)));
                    None
                }
                _ => Some(share.and_then(|share| share.look(&subject))),
            };
            match answer {
                Some(answer) => {
                    let answer = answer.filter(|answer| answer.len() <= LARGEST_ANSWER);
                    self.send(who, Look::Answer(subject, answer));
                }
                None => drop(self.questions.insert((who, subject), chore)),
            }
        }
        std::mem::take(&mut self.outbox)
    }

    fn send(&mut self, to: Who, look: Look) {
        match to {
            Some(machine) => self.outbox.push((machine, look)),
            None => self.handle(None, look),
        }
    }
}

//! The operator of a join pattern: it finds the rule that fires next.

use std::collections::VecDeque;
use std::sync::Arc;

use super::channels::{Channel, Mailbox};
use crate::batch::Batch;
use crate::operator::{Context, Output, RawOperator};
use crate::state::State;
use crate::{Data, Error, Result, Timestamp};

/// How often rules fire in one call, so that a set that never rests can still be stopped.
const FIRINGS_A_CALL: usize = 4096;

pub(super) type Guard = Arc<dyn Fn(&[Box<dyn Mailbox>], &[u64]) -> bool + Send + Sync>;
type Fire<O> = Arc<dyn Fn(&[u64], &mut Outbox<'_, O>) + Send + Sync>;

/// A rule. Its closures take the id of a message for each of its channels.
#[derive(Clone)]
pub(super) struct Reaction<O> {
    pub channels: Vec<usize>,
    pub guards: Vec<Guard>,
    pub fire: Fire<O>,
}

/// Is called after each message that is posted, and says whether to go on.
type Posted<'a> = dyn FnMut(&mut [Box<dyn Mailbox>], Option<Timestamp>) -> Result<bool> + 'a;
type Post =
    dyn Fn(&mut Batch, &mut [Box<dyn Mailbox>], &mut Posted<'_>) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(super) struct Input {
    pub channel: usize,
    pub on_completion: Vec<Channel<()>>,
    post: Arc<Post>,
}

impl Input {
    pub fn of<T: Data>(channel: Channel<T>) -> Self {
        let post: Arc<Post> = Arc::new(move |batch, mailboxes, posted| {
            let (items, times) = batch.parts::<T>();
            let (mut rest, mut taken) = (VecDeque::from(std::mem::take(items)), 0);
            while let Some(item) = rest.pop_front() {
                channel.messages(mailboxes).push(item);
                taken += 1;
                if !posted(mailboxes, times.get(taken - 1).copied())? {
                    break;
                }
            }
            *items = rest.into();
            times.drain(..taken.min(times.len()));
            Ok(())
        });
        Self { channel: channel.place, on_completion: Vec::new(), post }
    }
}

/// Where a rule that fires puts its messages and its output, of type `O`.
pub struct Outbox<'a, O> {
    owner: u64,
    mailboxes: &'a mut [Box<dyn Mailbox>],
    emit: &'a mut dyn FnMut(O),
    is_misused: bool,
}

crate::brief_debug!([O] Outbox<'_, O>);

impl<O> Outbox<'_, O> {
    /// Sends `message` to `channel`. If that is another join pattern's, the stream fails.
    pub fn send<T: Data>(&mut self, channel: Channel<T>, message: T) {
        if channel.owner == self.owner {
            channel.messages(self.mailboxes).push(message);
        } else {
            self.is_misused = true;
        }
    }

    /// Emits `item` on the join pattern's stream.
    pub fn emit(&mut self, item: O) {
        (self.emit)(item);
    }

    pub(super) fn mailboxes(&mut self) -> &mut [Box<dyn Mailbox>] {
        self.mailboxes
    }
}

/// A rule, with what is known not to fire it.
struct Search<O> {
    reaction: Reaction<O>,
    /// For each of its channels, the first id that is new. The older messages have failed together.
    new_from: Vec<u64>,
    ids: Vec<u64>,
}

impl<O> Search<O> {
    /// Leaves in `ids` the oldest messages that fire the rule, if there are any.
    fn find(&mut self, mailboxes: &[Box<dyn Mailbox>]) -> bool {
        self.ids.clear();
        let is_stocked = self.reaction.channels.iter().all(|&at| !mailboxes[at].ids().is_empty());
        if is_stocked && self.extend(mailboxes, false) {
            return true;
        }
        for (new_from, &channel) in self.new_from.iter_mut().zip(&self.reaction.channels) {
            *new_from = mailboxes[channel].next_id();
        }
        false
    }

    /// Tries the ways to complete `ids` that take at least one new message.
    fn extend(&mut self, mailboxes: &[Box<dyn Mailbox>], has_new: bool) -> bool {
        let (place, channels) = (self.ids.len(), &self.reaction.channels);
        let Some(&channel) = channels.get(place) else {
            return self.reaction.guards.iter().all(|guard| guard(mailboxes, &self.ids));
        };
        let mut later = channels.iter().zip(&self.new_from).skip(place + 1);
        let may_be_old =
            has_new || later.any(|(&at, new_from)| mailboxes[at].ids().last() >= Some(new_from));
        let new_from = self.new_from[place];
        for &id in mailboxes[channel].ids().range(if may_be_old { 0 } else { new_from }..) {
            let mut chosen = self.reaction.channels.iter().zip(&self.ids);
            if chosen.any(|(at, other)| (*at, *other) == (channel, id)) {
                continue;
            }
            self.ids.push(id);
            if self.extend(mailboxes, has_new || id >= new_from) {
                return true;
            }
            self.ids.pop();
        }
        false
    }
}

struct Reactor<O> {
    owner: u64,
    searches: Vec<Search<O>>,
    /// The time of the message that set the rules off.
    time: Option<Timestamp>,
}

impl<O: Data> Reactor<O> {
    /// Fires rules until none can. Returns false if it had to pause first.
    fn react(
        &mut self,
        mailboxes: &mut [Box<dyn Mailbox>],
        out: &mut Output<'_, O>,
    ) -> Result<bool> {
        let (time, cap) = (self.time.unwrap_or(out.time()), out.limits().max_held);
        for _ in 0..FIRINGS_A_CALL {
            if mailboxes.iter().map(|mailbox| mailbox.ids().len()).sum::<usize>() > cap {
                return Err(Error::cap("the messages in its channels", "max_held", cap));
            }
            let mut searches = self.searches.iter_mut();
            let Some(found) = searches.find_map(|it| it.find(mailboxes).then_some(it)) else {
                return Ok(true);
            };
            if out.is_full() {
                break;
            }
            let emit = &mut |item| out.push_at(item, time);
            let mut outbox = Outbox { owner: self.owner, mailboxes, emit, is_misused: false };
            (found.reaction.fire)(&found.ids, &mut outbox);
            if outbox.is_misused {
                return Err(Error::new("a rule sent to a channel of another join pattern")
                    .help("emit the message, and make that stream an input of the other"));
            }
        }
        out.pause();
        Ok(false)
    }
}

pub(super) struct Joiner<O> {
    mailboxes: Vec<Box<dyn Mailbox>>,
    inputs: Vec<Input>,
    /// Which inputs have completed. After a restore, an input may say so again.
    completed: Vec<bool>,
    reactor: Reactor<O>,
}

impl<O: Data> Joiner<O> {
    pub fn new(
        owner: u64,
        mailboxes: Vec<Box<dyn Mailbox>>,
        inputs: Vec<Input>,
        reactions: Vec<Reaction<O>>,
    ) -> Self {
        let search = |reaction: Reaction<O>| Search {
            new_from: vec![0; reaction.channels.len()],
            ids: Vec::new(),
            reaction,
        };
        let reactor =
            Reactor { owner, searches: reactions.into_iter().map(search).collect(), time: None };
        Self { mailboxes, completed: vec![false; inputs.len()], inputs, reactor }
    }
}

impl<O: Data> RawOperator for Joiner<O> {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.poll(cx)
    }

    fn on_items(&mut self, input: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        let (reactor, mut out) = (&mut self.reactor, cx.typed());
        (self.inputs[input].post)(batch, &mut self.mailboxes, &mut |mailboxes, time| {
            reactor.time = time;
            reactor.react(mailboxes, &mut out)
        })
    }

    fn on_end(&mut self, input: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        end?;
        if !std::mem::replace(&mut self.completed[input], true) {
            for channel in &self.inputs[input].on_completion {
                channel.messages(&mut self.mailboxes).push(());
            }
        }
        self.reactor.time = None;
        self.poll(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let is_at_rest = self.reactor.react(&mut self.mailboxes, &mut cx.typed())?;
        if is_at_rest && self.completed.iter().all(|completed| *completed) {
            cx.count_dropped(self.held());
            cx.complete();
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.inputs.iter().map(|input| self.mailboxes[input.channel].ids().len()).sum()
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.value("time", &mut self.reactor.time)?;
        state.value("completed", &mut self.completed)?;
        self.completed.resize(self.inputs.len(), false);
        let mut mailboxes = self.mailboxes.iter_mut().enumerate();
        mailboxes.try_for_each(|(place, mailbox)| mailbox.state(&format!("channel {place}"), state))
    }
}

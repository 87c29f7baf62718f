//! Join patterns: rules that fire when each of their channels has a message.

mod channels;
mod operator;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use channels::{Channel, Channels};
use channels::{Mailbox, Messages};
pub use operator::Outbox;
use operator::{Input, Joiner, Reaction};

use crate::graph::{Node, Port};
use crate::stream::copies_of;
use crate::{Data, Stream};

/// Tells the channels of one join pattern from another's. It reaches no result.
static NEXT_OWNER: AtomicU64 = AtomicU64::new(0);

type MakeMailbox = Arc<dyn Fn() -> Box<dyn Mailbox> + Send + Sync>;

/// Typed channels that hold messages, and rules that emit items of type `O`.
///
/// A rule fires when each of its channels has a message and its guard holds. It consumes those
/// messages, and may send new ones. After each message from an input, rules fire until none can:
/// the first rule that can goes first, with the oldest messages that it can take, by its first
/// channel first. An output has the time of the message from an input that set it off.
/// ```text
/// jobs:    --a--b-------|
/// workers: --------1--2-|
/// out:     --------a1-b2|
/// ```
/// - **Completion:** completes when all its inputs have. The messages then left in the channels of
///   its inputs are counted as dropped, as they are at a stop.
/// - **Errors:** passes on those of its inputs. Fails past `max_held` messages.
/// - **Backpressure:** takes no input while a rule can fire, and fires as fast as its consumers take.
/// ```
/// # use rhea_core::{JoinPattern, Stream, testing::items};
/// let mut join = JoinPattern::new();
/// let arrived = join.input(Stream::from_iter([2, 0, 1]));
/// let wanted = join.channel_with([0]);
/// join.rule((arrived, wanted)).when(|(n, wanted)| n == wanted).then(move |(n, _), out| {
///     out.emit(n);
///     out.send(wanted, n + 1);
/// });
/// assert_eq!(items(&join.into_stream()), [0, 1, 2]);
/// ```
#[must_use = "a join pattern gives results only through `into_stream`"]
pub struct JoinPattern<O: Data> {
    owner: u64,
    mailboxes: Vec<MakeMailbox>,
    ports: Vec<Port>,
    inputs: Vec<Input>,
    reactions: Vec<Reaction<O>>,
    /// Whether it was given a channel that it cannot use.
    is_misused: bool,
}

crate::brief_debug!([O: Data] JoinPattern<O>);

/// A rule over the channels `C`, waiting for [`then`](Self::then).
#[must_use = "a rule is added by `then`"]
pub struct Rule<'a, C: Channels, O: Data> {
    join: &'a mut JoinPattern<O>,
    channels: C,
    guards: Vec<operator::Guard>,
}

crate::brief_debug!([C: Channels, O: Data] Rule<'_, C, O>);

impl<O: Data> Default for JoinPattern<O> {
    fn default() -> Self {
        let (mailboxes, ports, inputs, reactions) = Default::default();
        let owner = NEXT_OWNER.fetch_add(1, Relaxed);
        Self { owner, mailboxes, ports, inputs, reactions, is_misused: false }
    }
}

impl<O: Data> JoinPattern<O> {
    /// A join pattern with no channels or rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// A channel that starts empty.
    pub fn channel<T: Data>(&mut self) -> Channel<T> {
        self.channel_with([])
    }

    /// A channel that starts with `messages`.
    pub fn channel_with<T: Data>(&mut self, messages: impl IntoIterator<Item = T>) -> Channel<T> {
        let initial = copies_of(Vec::from_iter(messages));
        self.mailboxes.push(Arc::new(move || Box::new(Messages::new(initial()))));
        Channel { owner: self.owner, place: self.mailboxes.len() - 1, message: PhantomData }
    }

    /// A channel that gets the items of `stream`.
    pub fn input<T: Data>(&mut self, stream: impl Into<Stream<T>>) -> Channel<T> {
        let channel = self.channel();
        self.ports.push(stream.into().port().clone());
        self.inputs.push(Input::of(channel));
        channel
    }

    /// A channel that gets one message when the stream of `input` completes, so that a rule can
    /// flush what is left.
    pub fn completion_of<T>(&mut self, input: Channel<T>) -> Channel<()> {
        let (channel, is_own) = (self.channel(), input.owner == self.owner);
        match self.inputs.iter_mut().find(|own| is_own && own.channel == input.place) {
            Some(input) => input.on_completion.push(channel),
            None => self.is_misused = true,
        }
        channel
    }

    /// Starts a rule over one channel, or a tuple of up to six. A channel named twice must have
    /// two messages.
    pub fn rule<C: Channels>(&mut self, channels: C) -> Rule<'_, C, O> {
        Rule { join: self, channels, guards: Vec::new() }
    }

    /// The items that its rules emit.
    #[track_caller]
    pub fn into_stream(self) -> Stream<O> {
        let Self { owner, mailboxes, ports, inputs, reactions, is_misused } = self;
        let rules = reactions.iter().map(|reaction| format!("{:?}", reaction.channels));
        let params =
            format!("{} channels, rules on {}", mailboxes.len(), rules.collect::<String>());
        let (has_no_rule, has_no_input) = (reactions.is_empty(), inputs.is_empty());
        let make = move || {
            let mailboxes = mailboxes.iter().map(|make| make()).collect();
            Joiner::new(owner, mailboxes, inputs.clone(), reactions.clone())
        };
        let node = Node::new("join_pattern", make)
            .params(params)
            .refuse_if(has_no_rule, "it has no rule", "add one with `.rule(..).then(..)`")
            .refuse_if(has_no_input, "it has no input", "feed it a stream with `.input(..)`")
            .refuse_if(
                is_misused,
                "it is given a channel of another join pattern, or the completion of no input",
                "use the channels that its own `input` and `channel` return",
            );
        Stream::from_node(node, ports)
    }
}

impl<C: Channels, O: Data> Rule<'_, C, O> {
    /// Lets the rule take only messages of which `guard` holds. It must be pure.
    pub fn when(mut self, guard: impl Fn(C::Refs<'_>) -> bool + Send + Sync + 'static) -> Self {
        let channels = self.channels;
        self.guards.push(Arc::new(move |mailboxes, ids| guard(channels.peek(mailboxes, ids))));
        self
    }

    /// Adds the rule. `react` gets the messages that it consumes, and must be pure but for what it
    /// puts in the outbox.
    pub fn then(self, react: impl Fn(C::Messages, &mut Outbox<'_, O>) + Send + Sync + 'static) {
        let Self { join, channels, guards } = self;
        let (owners, places): (Vec<_>, _) = channels.addresses().into_iter().unzip();
        join.is_misused |= owners.iter().any(|owner| *owner != join.owner);
        join.reactions.push(Reaction {
            channels: places,
            guards,
            fire: Arc::new(move |ids, out| react(channels.take(out.mailboxes(), ids), out)),
        });
    }
}

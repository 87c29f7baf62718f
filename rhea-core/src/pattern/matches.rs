//! A pattern on a stream: the choices among its matches, and the node that emits them.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::bindings::{Bindings, Emits, Match, View};
use super::builder::Pattern;
use super::detector::{Detector, LATE, Plain, Shape, TIMED_OUT, Timing, WithKeys};
use super::matcher::{Read, Rules, Selection};
use crate::batch::ItemType;
use crate::event_time::{is_in_order_of_arrival, known_lateness};
use crate::graph::{Node, Port};
use crate::keyed::Entry;
use crate::time::{readable, tick_of};
use crate::{Data, Error, Key, Keyed, Result, Stream, millis};

/// In arrival time, the longest that a result waits for time to advance.
const PROMPT: Duration = millis(10);

/// Which of the matches that one event or deadline completes are emitted. Matches are compared by
/// their events' order in time, the first step's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cut {
    /// Each of them, the earliest first.
    #[default]
    All,
    /// The earliest.
    First,
    /// The latest.
    MostRecent,
}

/// The matches of a pattern in `S`, a [`Stream`] or a [`Keyed`] of `E`, waiting for `emit`.
#[must_use = "a pattern gives results only through `emit`"]
pub struct Matches<S, E: 'static, B: Bindings, L> {
    input: S,
    pattern: Pattern<E, B, L>,
    selection: Selection<E>,
    consumes: bool,
}

crate::brief_debug!([S, E, B: Bindings, L] Matches<S, E, B, L> { consumes });

/// What a pattern over events of type `E` emits. It dereferences to that stream, `S`. `T` is the
/// stream of the matches that time out.
#[derive(Clone)]
#[must_use = "a stream runs only if it leads to a sink of a flow"]
pub struct MatchStream<S, T, E> {
    matched: S,
    timed_out: T,
    late: Stream<E>,
    /// Whether `timed_out` has been asked for. If not, nothing is spent on it.
    reports: Arc<AtomicBool>,
}

crate::brief_debug!([S: std::fmt::Debug, T, E] MatchStream<S, T, E> { matched });

type Unfinished<B> = Match<<B as Bindings>::Unfinished>;

impl<E: Data> Stream<E> {
    /// Looks for `pattern` among the items, in order of time, and of arrival where times are equal.
    /// ```text
    /// in:  --A1--A2--B1-----------B2-----------|     A then B
    /// out: ----------(A1B1,A2B1)--(A1B2,A2B2)--|
    /// ```
    /// - **Completion:** completion expires every deadline, so a pending absence is a match. A stop
    ///   expires none, and counts the partial matches and waiting events as dropped.
    /// - **Errors:** an error follows the matches that were due, and discards the others. It fails
    ///   past `max_partial_matches`, `max_keys` or `max_held`.
    /// - **Backpressure:** holds the events of its partial matches, and those that wait for time to
    ///   pass them. The matches of one event go out together.
    /// ```
    /// # use rhea_core::{Pattern, pattern::Cut, secs, testing::collect};
    /// let letter = |c: &char| c.is_alphabetic().then_some(*c);
    /// let pair = Pattern::first(letter).then(|c| c.to_digit(10)).within(secs(1));
    /// let pairs = collect("ab12".chars(), |s| {
    ///     s.pattern(pair).cut(Cut::First).consume().emit(|(a, b)| (*a, *b)).into()
    /// });
    /// assert_eq!(pairs, [('a', 1), ('b', 2)]);
    /// ```
    #[doc(alias("cep", "correlate", "match_recognize"))]
    pub fn pattern<B: Bindings, L>(&self, pattern: Pattern<E, B, L>) -> Matches<Self, E, B, L> {
        Matches { input: self.clone(), pattern, selection: Selection::All, consumes: false }
    }
}

impl<K: Key, E: Data> Keyed<K, E> {
    /// [`Stream::pattern`] among the items of each key. Deadlines that expire together go by key.
    ///
    /// With a [`time_to_live`](Self::time_to_live), the partial matches of a key that is quiet for
    /// so long are forgotten: they neither match nor time out.
    pub fn pattern<B: Bindings, L>(&self, pattern: Pattern<E, B, L>) -> Matches<Self, E, B, L> {
        Matches { input: self.clone(), pattern, selection: Selection::All, consumes: false }
    }
}

impl<S, E: Data, B: Bindings, L> Matches<S, E, B, L> {
    /// Chooses among the matches that complete together. The default is [`Cut::All`].
    pub fn cut(self, cut: Cut) -> Self {
        let selection = match cut {
            Cut::All => Selection::All,
            Cut::First => Selection::First,
            Cut::MostRecent => Selection::MostRecent,
        };
        Self { selection, ..self }
    }

    /// A cut of your own. `choose` sees the matches that complete together, the earliest first,
    /// and returns the places of those to emit, in order: an `Option<usize>` or a `Vec`, say.
    pub fn cut_by<I: IntoIterator<Item = usize>>(
        self,
        choose: impl Fn(&[Match<B>]) -> I + Send + Sync + 'static,
    ) -> Self {
        let readers = self.pattern.readers.clone();
        let selection = Selection::By(Arc::new(move |views| {
            let matches = views.iter().map(|view| read(&readers, view));
            Ok(choose(&matches.collect::<Result<Vec<_>>>()?).into_iter().collect())
        }));
        Self { selection, ..self }
    }

    /// Has an emitted match end all others that share an event with it, complete or partial, so
    /// that no event is in two results. By default events are reused.
    pub fn consume(self) -> Self {
        Self { consumes: true, ..self }
    }

    fn describe(&self) -> String {
        let cut = match self.selection {
            Selection::All => "",
            Selection::First => ", cut first",
            Selection::MostRecent => ", cut most recent",
            Selection::By(_) => ", custom cut",
        };
        format!("{}{cut}{}", self.pattern.program, if self.consumes { ", consume" } else { "" })
    }

    /// The node that reads `input`, with no outputs yet, and its switch for timed-out matches.
    #[track_caller]
    fn node<K: Key, O: Data, W: Shape<K>>(
        self,
        input: &Keyed<K, E>,
        output: impl Fn(Match<B>) -> O + Send + Sync + 'static,
    ) -> (Node, Arc<AtomicBool>) {
        let (timing, mut params) = (timing_of(input), self.describe());
        if let Some(time_to_live) = timing.time_to_live {
            params += &format!(", time_to_live = {}", readable(time_to_live));
        }
        let Self { pattern: Pattern { program, readers, .. }, selection, consumes, .. } = self;
        let spans = program.trailing.iter().map(|trailing| trailing.span);
        let shortest = spans.chain(program.within).chain(timing.time_to_live).min();
        let is_waited_for = timing.lateness.is_none() || program.absences().next().is_some();
        let step = match program.absences().chain(shortest).min().map(tick_of) {
            tick if is_waited_for => tick.map_or(PROMPT, |tick| tick.min(PROMPT)),
            tick => tick.map_or(Duration::ZERO, |tick| tick.min(10 * PROMPT)),
        };
        let (fault, unfinished) = (program.check().err(), readers.clone());
        let time_out: Read<E, Unfinished<B>> =
            Arc::new(move |view| Ok(view.spanning(B::read_unfinished(&unfinished, view))));
        let emit: Read<E, O> = Arc::new(move |view| read(&readers, view).map(&output));
        let rules = Rules { program, selection, consumes, emit, time_out: None };
        let reports = Arc::new(AtomicBool::new(false));
        let is_read = reports.clone();
        let make = move || {
            let time_out = is_read.load(Relaxed).then(|| time_out.clone());
            Detector::<K, E, O, _, W>::new(Rules { time_out, ..rules.clone() }, timing)
        };
        let mut node = Node::new("pattern", make).per_key().params(params).refuse_if(
            timing.time_to_live.is_some_and(|span| span.is_zero()),
            "its time to live is zero",
            "give a longer one",
        );
        node.traits.reads_time = Some(step);
        node.fault = fault.or(node.fault);
        (node, reports)
    }
}

impl<E: Data, B: Bindings, L> Matches<Stream<E>, E, B, L> {
    /// Emits what `output` makes of each match's bindings, with the time of the match.
    #[doc(alias("yield", "select"))]
    #[track_caller]
    pub fn emit<O: Data>(
        self,
        output: impl Fn(B) -> O + Send + Sync + 'static,
    ) -> MatchStream<Stream<O>, Stream<Unfinished<B>>, E>
    where
        L: Emits<O>,
    {
        self.emit_match(move |found| output(found.bindings))
    }

    /// The same for an `output` that needs the match's interval.
    #[track_caller]
    pub fn emit_match<O: Data>(
        self,
        output: impl Fn(Match<B>) -> O + Send + Sync + 'static,
    ) -> MatchStream<Stream<O>, Stream<Unfinished<B>>, E>
    where
        L: Emits<O>,
    {
        let input = self.input.key_by(|_| ());
        let (node, reports) = self.node::<(), O, Plain>(&input, output);
        let matched: Stream<O> =
            input.entries.then(node.output::<O>().output::<Unfinished<B>>().output::<E>());
        let timed_out = Stream::from_port(matched.port().sibling(TIMED_OUT));
        let late = Stream::from_port(matched.port().sibling(LATE));
        MatchStream { matched, timed_out, late, reports }
    }
}

impl<K: Key, E: Data, B: Bindings, L> Matches<Keyed<K, E>, E, B, L> {
    /// Emits what `output` makes of each match's bindings, with the key and time of the match.
    #[track_caller]
    pub fn emit<O: Data>(
        self,
        output: impl Fn(B) -> O + Send + Sync + 'static,
    ) -> MatchStream<Keyed<K, O>, Keyed<K, Unfinished<B>>, E>
    where
        L: Emits<O>,
    {
        self.emit_match(move |found| output(found.bindings))
    }

    /// The same for an `output` that needs the match's interval.
    #[track_caller]
    pub fn emit_match<O: Data>(
        self,
        output: impl Fn(Match<B>) -> O + Send + Sync + 'static,
    ) -> MatchStream<Keyed<K, O>, Keyed<K, Unfinished<B>>, E>
    where
        L: Emits<O>,
    {
        let input = self.input.clone();
        let (mut node, reports) = self.node::<K, O, WithKeys>(&input, output);
        node.outputs = vec![entries::<K, O, E>(&input), entries::<K, Unfinished<B>, E>(&input)];
        let port = Port::new(node.output::<E>(), vec![input.port().clone()]);
        // Results come in order of time, however late their events were.
        let key_lateness = input.key_lateness.map(|_| Duration::ZERO);
        let (time_to_live, timed_out) = (input.time_to_live, port.sibling(TIMED_OUT));
        MatchStream {
            late: Stream::from_port(port.sibling(LATE)),
            timed_out: Keyed { entries: Stream::from_port(timed_out), key_lateness, time_to_live },
            matched: Keyed { entries: Stream::from_port(port), key_lateness, time_to_live },
            reports,
        }
    }
}

fn entries<K: Key, T: Data, E>(input: &Keyed<K, E>) -> ItemType {
    match input.key_lateness {
        Some(_) => Entry::<K, T>::with_ticks(),
        None => ItemType::of::<Entry<K, T>>(),
    }
}

fn read<E: 'static, B: Bindings>(readers: &B::Readers<E>, view: &View<'_, E>) -> Result<Match<B>> {
    B::read(readers, view).map(|bindings| view.spanning(bindings)).ok_or_else(|| {
        Error::new("a step no longer accepts an event that it took")
            .help("a step must be pure: give the same answer for the same event")
    })
}

fn timing_of<K: Key, E: Data>(input: &Keyed<K, E>) -> Timing {
    let port = input.port();
    let upstream = Port::walk([port]);
    let is_head = |port: &&Port| port.inputs().is_empty() && port.node().op == "feedback";
    let mut clocks = upstream.iter().filter(|port| port.node().traits.sets_time);
    let lateness = known_lateness(port).or(is_in_order_of_arrival(port).then_some(Duration::ZERO));
    // Behind a pool, one worker's events say nothing of another's. Whether this node is on the pool
    // or behind it is known only when the flow is planned.
    let is_pooled = upstream.iter().any(|port| port.node().op == "partitioned");
    Timing {
        lateness: lateness.filter(|_| !is_pooled),
        key_lateness: input.key_lateness,
        time_to_live: input.time_to_live,
        // An `event_time` inside the cycle moves only with items, so the cycle cannot wait for it.
        follows_cycle: !clocks.any(|port| Port::walk([*port]).iter().any(is_head)),
    }
}

impl<S, T: Clone, E> MatchStream<S, T, E> {
    /// The partial matches that `within` ended, each stamped with its deadline. A step that had no
    /// event is `None`. Those that an `unless`, strictness or consumption ended are not among them.
    ///
    /// A match that waits for every later event times out even if some came. To see only requests
    /// with no answer, give the answer's step [`next`](Pattern::next).
    pub fn timed_out(&self) -> T {
        self.reports.store(true, Relaxed);
        self.timed_out.clone()
    }

    /// The events that came for a time already passed, as those of an idle input may. They are
    /// counted whether or not this is used, and are in no match.
    pub fn late(&self) -> Stream<E> {
        self.late.clone()
    }
}

impl<S, T, E> Deref for MatchStream<S, T, E> {
    type Target = S;
    fn deref(&self) -> &S {
        &self.matched
    }
}

impl<O, T, E> From<MatchStream<Self, T, E>> for Stream<O> {
    fn from(found: MatchStream<Self, T, E>) -> Self {
        found.matched
    }
}

impl<O, T, E> From<&MatchStream<Self, T, E>> for Stream<O> {
    fn from(found: &MatchStream<Self, T, E>) -> Self {
        found.matched.clone()
    }
}

impl<K, O, T, E> From<MatchStream<Self, T, E>> for Keyed<K, O> {
    fn from(found: MatchStream<Self, T, E>) -> Self {
        found.matched
    }
}

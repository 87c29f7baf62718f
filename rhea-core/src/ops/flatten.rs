//! The operator behind `merge_map`, `concat_map`, `switch_map`, `defer` and `using`.

use super::inner_set::{InnerSet, Stamp};
use crate::batch::Batch;
use crate::executor::{End, Nested, Turn};
use crate::graph::Port;
use crate::operator::{Context, RawOperator};
use crate::state::State;
use crate::{Error, Moment, Progress, Result, Timestamp};

/// How many turns of inner streams one call takes, so that the rest of the fragment runs too.
const TURNS_PER_CALL: usize = 256;
/// A new inner stream runs alone until it waits, or has had this many turns and items in all. So
/// one that takes no time is over before the next begins, and an endless one blocks nothing.
const HEAD_START: usize = 8192;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// At most this many at once.
    Merge(usize),
    Concat,
    Switch,
}

/// The outer items that wait for their inner stream. It hides their type.
pub(super) trait Outer: Send {
    /// Builds the inner stream of the next item.
    fn build_next(&mut self) -> Result<Option<Built>>;

    fn len(&self) -> usize;

    /// Discards the waiting items.
    fn clear(&mut self);

    fn wants_more(&self) -> bool {
        false
    }

    fn read(&mut self, _batch: &mut Batch, _cx: &Context<'_>) {}

    fn earliest(&self) -> Option<Timestamp> {
        None
    }
}

pub(super) struct Built {
    pub port: Port,
    /// The time of the outer item.
    pub time: Timestamp,
    /// Kept for as long as the stream runs.
    pub resource: Option<Box<dyn Send>>,
}

pub(super) struct Flatten {
    mode: Mode,
    outer: Box<dyn Outer>,
    outer_end: Option<Result<()>>,
    inners: InnerSet,
    /// The stream that has its head start, and how much of that is left.
    newest: Option<(u64, usize)>,
    /// Whether inner items keep their own times. They do unless the outer ones have event time.
    own_times: bool,
    /// A stop has cut an inner stream short, so no later one may run.
    halted: bool,
    stopped: bool,
}

impl Flatten {
    pub fn new(mode: Mode, outer: impl Outer + 'static) -> Self {
        Self {
            mode,
            outer: Box::new(outer),
            outer_end: None,
            inners: InnerSet::default(),
            newest: None,
            own_times: false,
            halted: false,
            stopped: false,
        }
    }

    fn advance(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.inners.collect_ready(cx);
        for _ in 0..TURNS_PER_CALL {
            if cx.output(0).len() >= cx.batch_size() {
                break;
            }
            if !self.work(cx)? {
                return self.rest(cx);
            }
        }
        cx.poll_soon();
        Ok(())
    }

    /// Does one thing, and returns whether there was one to do.
    fn work(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        if let Some((id, left)) = self.newest.take() {
            return self.run_newest(id, left, cx).map(|()| true);
        }
        if self.mode != Mode::Concat
            && self.outer.len() == 0
            && let Some(Err(error)) = &self.outer_end
        {
            return Err(error.clone());
        }
        if (self.stopped || cx.control.stopping) && !self.halted && !self.inners.is_empty() {
            self.halted = true;
            self.inners.stop();
        }
        if self.halted {
            cx.count_dropped(self.outer.len());
            self.outer.clear();
        }
        let ready = self.inners.next_ready();
        if let Some(id) = ready {
            match self.inners.turn(id, cx) {
                Turn::Again => self.inners.make_ready(id),
                Turn::Ended(End::Error(error)) => return Err(error),
                Turn::Wait(_) | Turn::Ended(_) => {}
            }
        }
        Ok(self.start_next(cx)? || ready.is_some())
    }

    fn run_newest(&mut self, id: u64, left: usize, cx: &mut Context<'_>) -> Result<()> {
        let before = cx.output(0).len();
        let turn = self.inners.turn(id, cx);
        match (turn, left.checked_sub(1 + cx.output(0).len() - before)) {
            (Turn::Again, Some(left)) => self.newest = Some((id, left)),
            (Turn::Ended(End::Error(error)), _) => return Err(error),
            (Turn::Ended(_), _) => {}
            (Turn::Again | Turn::Wait(_), _) => {
                if !self.own_times && self.mode != Mode::Concat {
                    self.inners.release_time(id);
                }
                self.inners.make_ready(id);
            }
        }
        Ok(())
    }

    fn start_next(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let may_start = match self.mode {
            Mode::Merge(limit) => self.inners.len() < limit,
            Mode::Concat => self.inners.is_empty(),
            Mode::Switch => true,
        };
        if !may_start || self.outer.len() == 0 {
            return Ok(false);
        }
        if self.mode == Mode::Switch {
            self.inners.clear();
        }
        let cap = cx.limits().max_inner_streams;
        if self.inners.len() >= cap {
            return Err(Error::cap("the number of inner streams", "max_inner_streams", cap));
        }
        let Some(Built { port, time, resource }) = self.outer.build_next()? else {
            return Ok(false);
        };
        let time_step = cx.node.time_step.filter(|_| self.own_times);
        let nested = Nested::new(&port, cx.environment(), time_step)?;
        let stamp = if self.own_times { Stamp::Own } else { Stamp::Outer(time) };
        self.newest = Some((self.inners.add(nested, resource, stamp), HEAD_START));
        Ok(true)
    }

    /// There is nothing to do now: waits, or ends.
    fn rest(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match &self.outer_end {
            _ if !self.inners.is_empty() => cx.wait(),
            Some(Err(error)) => return Err(error.clone()),
            // After a halt, completing would pass for the end of the stream.
            Some(Ok(())) if !self.halted => cx.complete(),
            _ if self.stopped => cx.complete(),
            _ => {}
        }
        Ok(())
    }
}

impl RawOperator for Flatten {
    fn start(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.own_times = cx.node.arrival_times;
        if cx.input_count() == 0 {
            self.outer_end = Some(Ok(()));
            cx.poll_soon();
        }
        Ok(())
    }

    fn wants(&self, _: usize) -> bool {
        self.outer.wants_more()
    }

    fn on_items(&mut self, _: usize, batch: &mut Batch, cx: &mut Context<'_>) -> Result<()> {
        self.outer.read(batch, cx);
        self.advance(cx)
    }

    fn on_end(&mut self, _: usize, end: Result<()>, cx: &mut Context<'_>) -> Result<()> {
        self.outer_end = Some(end);
        cx.keep_open();
        self.advance(cx)
    }

    fn progress(&self, input: Progress) -> Progress {
        if !self.own_times {
            let inner = self.inners.progress().map(|progress| progress.time);
            return input.held_at(inner).held_at(self.outer.earliest());
        }
        match self.inners.progress() {
            Some(inner) if self.outer_end.is_some() => inner,
            Some(inner) => inner.meet(input),
            None if self.outer.len() > 0 => Progress::START,
            None => input,
        }
    }

    fn deadline(&self) -> Option<Moment> {
        self.inners.deadline()
    }

    fn on_deadline(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.advance(cx)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.advance(cx)
    }

    fn held(&self) -> usize {
        self.outer.len() + self.inners.held()
    }

    fn is_busy(&self) -> bool {
        !self.inners.is_empty()
    }

    fn on_stop(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.stopped = true;
        cx.keep_open();
        self.advance(cx)
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        state.unsavable("streams that are built at run time")
    }
}

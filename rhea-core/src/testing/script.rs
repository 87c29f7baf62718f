//! A source that plays a timetable.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::operator::Output;
use crate::ops::{Read, Source, SourceInfo, SourceReader};
use crate::state::State;
use crate::{Clock, Data, Error, Moment, Result, Stream};

/// Items at given times, then completion, an error, or nothing more.
///
/// ```
/// # use rhea_core::{secs, testing::{Harness, Script}};
/// let input = Script::new([(secs(1), 'a'), (secs(5), 'b')]).complete(secs(9)).live();
/// let recording = Harness::new(&input).run_to(secs(2)).recording();
/// assert_eq!((recording.items, recording.end), (vec![(secs(1), 'a')], None));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Script<T> {
    pub(super) items: Vec<(Duration, T)>,
    pub(super) end: Option<(Duration, Result<()>)>,
}

impl<T: Data> Script<T> {
    /// These items, each at its time, and no end. Those of equal time keep their order.
    pub fn new(items: impl IntoIterator<Item = (Duration, T)>) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by_key(|(at, _)| *at);
        Self { items, end: None }
    }

    /// Completes at `at`, or with the last item if that is later.
    pub fn complete(self, at: Duration) -> Self {
        Self { end: Some((at, Ok(()))), ..self }
    }

    /// Fails at `at`, or with the last item if that is later.
    pub fn fail(self, at: Duration, error: impl Into<Error>) -> Self {
        Self { end: Some((at, Err(error.into()))), ..self }
    }

    /// A live source named `script`, like a sensor: its times count from the start of the flow.
    /// Opened again, as by `retry`, it goes on from the present.
    #[track_caller]
    pub fn live(self) -> Stream<T> {
        self.play(true)
    }

    /// A source named `script`, like a file: it plays from the top whenever it is started, and
    /// its times count from then.
    #[track_caller]
    pub fn cold(self) -> Stream<T> {
        self.play(false)
    }

    #[track_caller]
    fn play(self, live: bool) -> Stream<T> {
        let tape = Arc::new(Mutex::new(Tape { script: self, played: None }));
        Stream::from_source(Player { tape, live, place: None }).into()
    }
}

struct Tape<T> {
    script: Script<T>,
    /// How many items a live script has sent, in the run that this clock times.
    played: Option<(Weak<dyn Clock>, usize)>,
}

#[derive(Clone)]
struct Player<T> {
    tape: Arc<Mutex<Tape<T>>>,
    live: bool,
    /// The moment that times count from, and the next item.
    place: Option<(Moment, usize)>,
}

impl<T: Data> Source for Player<T> {
    type Item = T;
    type Reader = Self;

    fn info(&self) -> SourceInfo {
        if self.live { SourceInfo::live("script") } else { SourceInfo::replayable("script") }
    }

    fn open(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Data> SourceReader<T> for Player<T> {
    fn read(&mut self, out: &mut Output<'_, T>) -> Result<Read> {
        let mut tape = crate::sync::lock(&self.tape);
        let Tape { script, played } = &mut *tape;
        let (now, clock) = (out.now(), Arc::downgrade(&out.environment().clock));
        let (start, next) = self.place.get_or_insert_with(|| match played {
            _ if !self.live => (now, 0),
            Some((former, sent)) if former.ptr_eq(&clock) => {
                let missed = script.items.partition_point(|(at, _)| Moment::START + *at < now);
                (Moment::START, missed.max(*sent))
            }
            _ => (Moment::START, 0),
        });
        let due = script.items[*next..].iter().take_while(|(at, _)| *start + *at <= now);
        for (_, item) in due.take(out.room()) {
            out.push(item.clone());
            *next += 1;
        }
        *played = Some((clock, *next));
        match (script.items.get(*next), &script.end) {
            (Some((at, _)), _) if *start + *at <= now => Ok(Read::More),
            (Some((at, _)), _) => Ok(Read::At(*start + *at)),
            (None, Some((at, end))) if *start + *at <= now => end.clone().map(|()| Read::End),
            (None, Some((at, _))) => Ok(Read::At(*start + *at)),
            (None, None) => Ok(Read::Pending),
        }
    }

    fn state(&mut self, state: &mut State<'_>) -> Result<()> {
        if self.live { Ok(()) } else { state.value("place", &mut self.place) }
    }
}

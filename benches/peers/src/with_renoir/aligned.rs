//! Renoir's event-time windows, made to start on multiples of their slide as Rhea's and Flink's do.
//!
//! Left alone, a key's first window starts at that key's first item.

use renoir::Stream;
use renoir::operator::window::{
    EventTimeWindow, WindowAccumulator, WindowDescription, WindowManager,
};
use renoir::operator::{Data, Operator, StreamElement};

/// Stamps each item with the start of its slide. A watermark visits every key, so there is only one
/// for each slide.
pub fn by_slide<const SLIDE: i64, Op: Operator<Out: Data> + 'static>(
    items: Stream<Op>,
    time_of: impl Fn(&Op::Out) -> i64 + Clone + Send + 'static,
) -> Stream<impl Operator<Out = Op::Out>> {
    let mut reached = i64::MIN;
    items.add_timestamps(
        move |item| time_of(item) / SLIDE * SLIDE,
        move |_, &start| (std::mem::replace(&mut reached, start) < start).then_some(start),
    )
}

/// For sums. Before a key's first item it adds a zero, in the earliest window that holds that item.
#[derive(Clone)]
pub struct Sliding {
    pub slide: i64,
    pub slides: u32,
}

#[derive(Clone)]
pub struct Primed<M> {
    windows: M,
    /// How far back the zero goes, until it has been added.
    lead: Option<i64>,
}

impl<T: Data + Default> WindowDescription<T> for Sliding {
    type Manager<A: WindowAccumulator<In = T>> =
        Primed<<EventTimeWindow as WindowDescription<T>>::Manager<A>>;

    fn build<A: WindowAccumulator<In = T>>(&self, accumulator: A) -> Self::Manager<A> {
        let size = self.slide * i64::from(self.slides);
        let windows = EventTimeWindow::sliding(size, self.slide).build(accumulator);
        Primed { windows, lead: Some(size - self.slide) }
    }
}

impl<M: WindowManager<In: Default>> WindowManager for Primed<M> {
    type In = M::In;
    type Out = M::Out;
    type Output = M::Output;

    #[inline]
    fn process(&mut self, element: StreamElement<M::In>) -> M::Output {
        if let (Some(lead), Some(time)) = (self.lead, element.timestamp()) {
            self.lead = None;
            self.windows.process(StreamElement::Timestamped(M::In::default(), time - lead));
        }
        self.windows.process(element)
    }

    fn recycle(&self) -> bool {
        self.windows.recycle()
    }
}

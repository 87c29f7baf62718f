//! What is sent, and the measurement of what arrives.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::measure::Spread;

/// The gap between items at low rate.
pub const TRICKLE_GAP: Duration = Duration::from_millis(2);
/// How long after the first item the measurement starts, and how long it then lasts.
const WARM_UP: Duration = Duration::from_millis(300);
const WINDOW: Duration = Duration::from_secs(1);
/// A run that takes this long has hung.
const GIVE_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// Items of 1 MB, as fast as they go.
    Large,
    /// Items of 16 bytes, as fast as they go.
    Small,
    /// Items of 16 bytes, [`TRICKLE_GAP`] apart.
    Trickle,
}

pub fn megabyte() -> Bytes {
    static ITEM: LazyLock<Bytes> =
        LazyLock::new(|| std::iter::repeat_with(|| fastrand::u8(..)).take(1_000_000).collect());
    ITEM.clone()
}

/// Nanoseconds on a clock that both ends share.
pub fn stamp() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

/// Counts arrivals for a fixed time, so that connecting and closing are left out.
pub struct Meter {
    made: Instant,
    done: AtomicBool,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    first: Option<Instant>,
    /// The first arrival after the warm-up, and the last one counted.
    span: Option<(Instant, Instant)>,
    items: usize,
    latencies: Vec<u64>,
}

impl Meter {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            made: Instant::now(),
            done: AtomicBool::new(false),
            tally: Mutex::default(),
        })
    }

    /// `count` items arrived. `stamps` are the times at which those that carry one were sent.
    pub fn arrived(&self, count: usize, stamps: impl IntoIterator<Item = u64>) {
        let (now, tally) = (Instant::now(), &mut *self.tally.lock().unwrap());
        if count == 0 || self.is_done() || now < *tally.first.get_or_insert(now) + WARM_UP {
            return;
        }
        let Some((start, end)) = &mut tally.span else {
            tally.span = Some((now, now));
            return;
        };
        *end = now;
        tally.items += count;
        tally.latencies.extend(stamps.into_iter().map(|sent| stamp() - sent));
        if now > *start + WINDOW {
            self.done.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_done(&self) -> bool {
        self.done.load(Ordering::Relaxed)
    }

    pub async fn done(&self) {
        while !self.is_done() {
            assert!(self.made.elapsed() < GIVE_UP, "items stopped arriving");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub fn items_per_second(&self) -> f64 {
        let tally = self.tally.lock().unwrap();
        let (start, end) = tally.span.expect("the meter is done");
        tally.items as f64 / (end - start).as_secs_f64()
    }

    pub fn median_latency_us(&self) -> f64 {
        Spread::of(self.tally.lock().unwrap().latencies.iter().map(|ns| *ns as f64 / 1e3)).median()
    }
}

//! Putting frames without waiting, although Zenoh's `put` either waits or drops in silence.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rhea_core::strategy::{Frame, Lane};
use zenoh::bytes::ZBytes;
use zenoh::key_expr::KeyExpr;
use zenoh::qos::{CongestionControl, Priority};
use zenoh::{Session, Wait};

use crate::transport::lock;
use crate::transport::queue::Queue;

/// A whole window of frames this small fits in Zenoh's own queue.
const SMALL_FRAME: usize = 2048;
/// So do this many larger ones, with room to spare, and Zenoh has long passed them on after `PAUSE`
/// unless the path is full.
const BURST: usize = 4;
const PAUSE: Duration = Duration::from_millis(1);
/// A larger frame gains little from sharing a batch.
const EXPRESS_FRAME: usize = 8 << 10;
/// How long Zenoh's queue is taken to be crowded after a longer burst, or a put that had to wait.
const CROWDED_FOR: Duration = Duration::from_secs(1);

/// The way to one machine.
///
/// Urgent frames and a trickle of others are put by the caller, which saves a thread hop. The
/// rest go through a thread that can afford to wait for room, started when it is first needed.
pub(super) struct Outbox {
    session: Session,
    key: KeyExpr<'static>,
    bulk: Queue<Frame>,
    /// Frames in `bulk` or in the thread's hands.
    waiting: AtomicUsize,
    traffic: Mutex<Traffic>,
    has_thread: Mutex<bool>,
}

/// Guesses whether Zenoh's queue has room, since Zenoh does not tell.
#[derive(Default)]
struct Traffic {
    /// When a large frame last went, and how many had gone without a pause.
    burst: Option<(Instant, usize)>,
    crowded_until: Option<Instant>,
}

impl Traffic {
    /// Notes a frame of `len` bytes, and returns whether there is room for it.
    fn admit(&mut self, now: Instant, len: usize) -> bool {
        if len > SMALL_FRAME {
            let before = self.burst.filter(|(last, _)| now < *last + PAUSE).map_or(0, |it| it.1);
            self.burst = Some((now, before + 1));
            if before >= BURST {
                self.crowd(now);
            }
        }
        self.crowded_until.is_none_or(|until| until <= now)
    }

    fn crowd(&mut self, now: Instant) {
        self.crowded_until = Some(now + CROWDED_FOR);
    }
}

impl Outbox {
    pub fn new(session: &Session, key: String) -> zenoh::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            session: session.clone(),
            key: session.declare_keyexpr(key).wait()?,
            bulk: Queue::new(Lane::Bulk),
            waiting: AtomicUsize::new(0),
            traffic: Mutex::default(),
            has_thread: Mutex::new(false),
        }))
    }

    pub fn send(self: &Arc<Self>, lane: Lane, frame: Frame) -> bool {
        if lane == Lane::Urgent {
            return self.put(frame, Priority::InteractiveHigh, CongestionControl::Drop);
        }
        let now = Instant::now();
        if lock(&self.traffic).admit(now, frame.len()) && self.is_idle() {
            let is_put = self.put(frame, Priority::Data, CongestionControl::Drop);
            if now.elapsed() >= PAUSE {
                lock(&self.traffic).crowd(now);
            }
            return is_put;
        }
        if !self.has_thread() {
            return false;
        }
        self.waiting.fetch_add(1, Ordering::AcqRel);
        let queued = self.bulk.push(frame.len(), frame);
        if !queued {
            self.waiting.fetch_sub(1, Ordering::AcqRel);
        }
        queued
    }

    /// Whether Zenoh has been given every frame.
    pub fn is_idle(&self) -> bool {
        self.waiting.load(Ordering::Acquire) == 0
    }

    /// Lets the thread end once it has put what waits.
    pub fn close(&self) {
        self.bulk.close();
    }

    /// Starts the thread if need be, and returns whether it runs.
    fn has_thread(self: &Arc<Self>) -> bool {
        let mut has_thread = lock(&self.has_thread);
        *has_thread = *has_thread || self.clone().start_thread().is_ok();
        *has_thread
    }

    fn start_thread(self: Arc<Self>) -> std::io::Result<()> {
        let drain = move || {
            while let Some(frame) = block_on(self.bulk.pop()) {
                self.put(frame, Priority::Data, CongestionControl::Block);
                self.waiting.fetch_sub(1, Ordering::AcqRel);
            }
        };
        std::thread::Builder::new().name("rhea-zenoh-bulk".into()).spawn(drain).map(drop)
    }

    fn put(&self, frame: Frame, priority: Priority, when_full: CongestionControl) -> bool {
        // Zenoh may hold a batch back for a millisecond, in the hope of filling it.
        let is_express = frame.len() > EXPRESS_FRAME;
        let mut payload = ZBytes::writer();
        payload.append(frame.head.into());
        payload.append(frame.body.into());
        let put = self.session.put(&self.key, payload.finish());
        put.priority(priority).congestion_control(when_full).express(is_express).wait().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_bursts_have_room_and_a_long_one_crowds_the_queue_for_a_while() {
        let (mut traffic, start) = (Traffic::default(), Instant::now());
        let mut admitted =
            |after, frames, len| (0..frames).filter(|_| traffic.admit(start + after, len)).count();
        assert_eq!(admitted(Duration::ZERO, 256, SMALL_FRAME), 256);
        assert_eq!(admitted(Duration::ZERO, BURST, 48_000), BURST);
        assert_eq!(admitted(PAUSE, 100, 48_000), BURST);
        assert_eq!(admitted(PAUSE * 9, 1, 16), 0);
        assert_eq!(admitted(PAUSE + CROWDED_FOR, 1, 48_000), 1);
    }
}

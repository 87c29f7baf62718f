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
/// How long Zenoh's queue is taken to be crowded after a larger frame.
const CROWDED_FOR: Duration = Duration::from_secs(1);

/// The way to one machine.
///
/// Urgent frames and a trickle of small ones are put by the caller, which saves a thread hop. The
/// rest go through a thread that can afford to wait for room, started when it is first needed.
pub(super) struct Outbox {
    session: Session,
    key: KeyExpr<'static>,
    bulk: Queue<Frame>,
    /// Frames in `bulk` or in the thread's hands.
    waiting: AtomicUsize,
    /// When a large frame last went, and so whether the thread runs.
    last_large: Mutex<Option<Instant>>,
}

impl Outbox {
    pub fn new(session: &Session, key: String) -> zenoh::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            session: session.clone(),
            key: session.declare_keyexpr(key).wait()?,
            bulk: Queue::new(Lane::Bulk),
            waiting: AtomicUsize::new(0),
            last_large: Mutex::new(None),
        }))
    }

    pub fn send(self: &Arc<Self>, lane: Lane, frame: Frame) -> bool {
        if lane == Lane::Urgent {
            return self.put(frame, Priority::InteractiveHigh, CongestionControl::Drop);
        }
        let mut last_large = lock(&self.last_large);
        if frame.len() > SMALL_FRAME {
            if last_large.is_none() && self.clone().start_thread().is_err() {
                return false;
            }
            *last_large = Some(Instant::now());
        } else if self.is_idle() && last_large.is_none_or(|when| when.elapsed() > CROWDED_FOR) {
            drop(last_large);
            return self.put(frame, Priority::Data, CongestionControl::Drop);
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
        let mut payload = ZBytes::writer();
        payload.append(frame.head.into());
        payload.append(frame.body.into());
        let put = self.session.put(&self.key, payload.finish());
        put.priority(priority).congestion_control(when_full).wait().is_ok()
    }
}

//! What a sender is ordered to send, and what its receiver makes of it.
//!
//! An item is 64-bit words: when it left, how many items follow it, and then a fixed pattern.
//! `benches/dds/hop.c` does the same.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use rustix::time::{ClockId, clock_gettime};

use crate::worker;

/// Only the last items of a series carry a time, so that a flood does not measure the clock.
const STAMPED: u64 = 1000;
const WORD: usize = 8;
const HEADER: usize = 2 * WORD;

/// Nanoseconds on the clock that all processes share.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[derive(Clone, Copy, Default)]
pub struct Series {
    /// The bytes of an item: whole words, and two at least.
    pub size: usize,
    pub count: u64,
    /// The pause after each item. With none, they go as fast as they can.
    pub gap: Duration,
    /// Whether it takes Rhea's `latest` link.
    pub is_latest: bool,
}

impl Series {
    pub fn order(self) -> String {
        let Self { size, count, gap, is_latest } = self;
        format!("{size} {count} {} {}", gap.as_micros(), u8::from(is_latest))
    }

    /// In a sender: those that it is ordered to send.
    pub fn ordered() -> impl Iterator<Item = Self> {
        worker::orders().map(|order| {
            let [size, count, gap, is_latest] = order[..] else { panic!("no series: {order:?}") };
            let gap = Duration::from_micros(gap);
            Self { size: size as usize, count, gap, is_latest: is_latest == 1 }
        })
    }

    /// That of a receiver which gets every item whole, once and in order.
    pub fn checksum(self) -> u64 {
        let pattern = sum(&blank(self.size));
        (0..self.count).rev().fold(0, |so_far, left| mix(so_far, pattern.wrapping_add(left)))
    }
}

fn blank(size: usize) -> Vec<u8> {
    let pattern = (2..(size / WORD) as u64).map(|at| at.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    [0, 0].into_iter().chain(pattern).flat_map(u64::to_ne_bytes).collect()
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes)
}

fn sum(bytes: &[u8]) -> u64 {
    words(bytes).fold(0, u64::wrapping_add)
}

fn mix(so_far: u64, item: u64) -> u64 {
    so_far.wrapping_mul(31).wrapping_add(item)
}

/// The items of a series. Like a camera's driver, it fills again the buffers that were let go.
#[derive(Default)]
pub struct Items {
    pub series: Series,
    blank: Vec<u8>,
    lent: VecDeque<Bytes>,
}

impl Items {
    pub fn begin(&mut self, series: Series) {
        if series.size != self.series.size {
            (self.blank, self.lent) = (blank(series.size), VecDeque::new());
        }
        self.series = series;
    }

    /// Gives `send` every item that is ordered, on time.
    pub fn send_all(mut send: impl FnMut(Bytes)) {
        let mut items = Self::default();
        for series in Series::ordered() {
            items.begin(series);
            for item in &mut items {
                send(item);
                std::thread::sleep(series.gap);
            }
        }
    }
}

impl Iterator for Items {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let left = self.series.count.checked_sub(1)?;
        self.series.count = left;
        let free = self.lent.pop_front_if(|item| item.is_unique());
        let mut item = free.map_or_else(|| BytesMut::from(&self.blank[..]), BytesMut::from);
        item[WORD..HEADER].copy_from_slice(&left.to_ne_bytes());
        item[..WORD].copy_from_slice(&if left < STAMPED { now() } else { 0 }.to_ne_bytes());
        let item = item.freeze();
        self.lent.push_back(item.clone());
        Some(item)
    }
}

/// Reads every byte that arrives, and answers with a [`Receipt`] at the end of each series.
#[derive(Clone, Default)]
pub struct Meter {
    checksum: u64,
    latencies: Vec<u64>,
}

impl Meter {
    pub fn arrived(&mut self, item: &[u8]) {
        let mut header = words(item);
        let (sent, left) = header.next().zip(header.next()).expect("an item has a header");
        if sent != 0 {
            self.latencies.push(now() - sent);
        }
        self.checksum = mix(self.checksum, sum(&item[WORD..]));
        if left == 0 {
            let Self { checksum, latencies } = std::mem::take(self);
            worker::answer([item.len() as u64, checksum, now()].into_iter().chain(latencies));
        }
    }
}

pub struct Receipt {
    pub size: usize,
    pub checksum: u64,
    /// When the last item had been read.
    pub ended: u64,
    latencies: Vec<u64>,
}

impl Receipt {
    pub fn of(mut answer: Vec<u64>) -> Self {
        let mut latencies = answer.split_off(3);
        latencies.sort_unstable();
        Self { size: answer[0] as usize, checksum: answer[1], ended: answer[2], latencies }
    }

    /// The microseconds within which `percent` of the items arrived.
    pub fn latency(&self, percent: usize) -> f64 {
        self.latencies[(self.latencies.len() * percent).div_ceil(100) - 1] as f64 / 1e3
    }
}

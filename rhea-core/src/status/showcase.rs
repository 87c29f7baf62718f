//! What a node shows to someone who looks: its latest items, or the view of a dashboard's sink.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use bytes::Bytes;

use crate::batch::Batch;
use crate::sync::lock;

/// How many items of an output are remembered.
const REMEMBERED: usize = 20;
/// How many items are copied after each look. Then the output costs nothing again.
const PER_LOOK: usize = 5;
/// No node has more outputs, so a question about another takes no memory.
const MOST_OUTPUTS: usize = 1024;
/// An item's JSON is cut at this length.
const ITEM_BYTES: usize = 1024;

/// What a sink shows. See [`Tally::exhibit`](crate::operator::Tally::exhibit).
#[doc(hidden)]
pub trait Exhibit: Send + Sync {
    /// Its present view. This is called on another thread than the node's, and may take a while.
    fn render(&self) -> Bytes;
}

#[derive(Default)]
pub(crate) struct Showcase {
    /// Whether any tap has items still to copy.
    is_armed: AtomicBool,
    taps: Mutex<BTreeMap<usize, Tap>>,
    exhibit: Mutex<Option<Arc<dyn Exhibit>>>,
}

#[derive(Default)]
struct Tap {
    wanted: usize,
    items: VecDeque<String>,
}

impl Showcase {
    #[inline]
    pub fn offer(&self, output: usize, batch: &Batch) {
        if self.is_armed.load(Relaxed) {
            self.copy(output, batch);
        }
    }

    #[cold]
    fn copy(&self, output: usize, batch: &Batch) {
        let mut taps = lock(&self.taps);
        let Some(tap) = taps.get_mut(&output) else { return };
        let count = tap.wanted.min(batch.len());
        tap.wanted -= count;
        tap.items.extend((batch.len() - count..batch.len()).map(|at| describe(batch, at)));
        tap.items.drain(..tap.items.len().saturating_sub(REMEMBERED));
        self.is_armed.store(taps.values().any(|tap| tap.wanted > 0), Relaxed);
    }

    pub fn set_exhibit(&self, exhibit: Arc<dyn Exhibit>) {
        *lock(&self.exhibit) = Some(exhibit);
    }

    /// The items of `output`, or with none the node's view.
    pub fn look(&self, output: Option<usize>) -> Option<Bytes> {
        match output {
            Some(output) => (output < MOST_OUTPUTS).then(|| self.peek(output)),
            None => self.view(),
        }
    }

    /// The items copied from `output` so far, as a JSON list of texts. The next few are copied too.
    fn peek(&self, output: usize) -> Bytes {
        let mut taps = lock(&self.taps);
        let tap = taps.entry(output).or_default();
        tap.wanted = PER_LOOK;
        self.is_armed.store(true, Relaxed);
        serde_json::to_vec(&tap.items).expect("a list of texts is JSON").into()
    }

    /// The view of a sink that has one.
    fn view(&self) -> Option<Bytes> {
        let exhibit = lock(&self.exhibit).clone()?;
        catch_unwind(AssertUnwindSafe(|| exhibit.render())).ok()
    }
}

impl fmt::Debug for Showcase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Showcase")
    }
}

/// The start of one item as JSON. Looking must not fail a flow, whatever the item's type does.
fn describe(batch: &Batch, at: usize) -> String {
    let mut start = Start(Vec::new());
    let written =
        catch_unwind(AssertUnwindSafe(|| serde_json::to_writer(&mut start, batch.item(at))));
    let text = String::from_utf8_lossy(&start.0);
    match written {
        Ok(Ok(())) => text.into_owned(),
        Ok(Err(_)) if start.0.len() == ITEM_BYTES => format!("{text}…"),
        Ok(Err(cause)) => format!("{text}… ({cause})"),
        Err(_) => format!("{text}… (its serialisation panicked)"),
    }
}

/// Takes the first bytes and refuses the rest, so that a camera frame is not written out whole.
struct Start(Vec<u8>);

impl io::Write for Start {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(ITEM_BYTES - self.0.len());
        self.0.extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peek(showcase: &Showcase) -> Vec<String> {
        serde_json::from_slice(&showcase.peek(0)).unwrap()
    }

    #[test]
    fn items_are_copied_only_for_a_short_while_after_a_look() {
        let showcase = Showcase::default();
        showcase.offer(0, &Batch::of(vec![0]));
        assert!(peek(&showcase).is_empty());
        showcase.offer(1, &Batch::of(vec![-1]));
        (1..100).for_each(|n| showcase.offer(0, &Batch::of(vec![n])));
        assert!(!showcase.is_armed.load(Relaxed));
        assert_eq!(peek(&showcase), ["1", "2", "3", "4", "5"]);
    }

    #[test]
    fn a_huge_item_is_cut_and_one_that_is_not_json_says_so() {
        let frame = describe(&Batch::of(vec![Bytes::from(vec![7; 10_000_000])]), 0);
        assert!(frame.starts_with("[7,7,") && frame.ends_with('…') && frame.len() < 1100);
        let odd = describe(&Batch::of(vec![BTreeMap::from([((1, 2), 3)])]), 0);
        assert!(odd.contains("key must be a string"), "{odd}");
    }
}

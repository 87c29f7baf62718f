//! The time that a `gather`'s members have reached together, kept up as each one moves.

use std::collections::{BTreeMap, BTreeSet};

use super::Member;
use crate::{Progress, Timestamp};

#[derive(Default)]
pub(super) struct Times {
    of: BTreeMap<Member, Progress>,
    /// Those that are active come first.
    in_order: BTreeSet<(bool, Timestamp, Member)>,
}

impl Times {
    /// With `None`, the member no longer counts.
    pub fn set(&mut self, member: Member, progress: Option<Progress>) {
        let former = match progress {
            Some(progress) => self.of.insert(member, progress),
            None => self.of.remove(&member),
        };
        if former != progress {
            let place = |Progress { time, idle }| (idle, time, member);
            former.inspect(|former| _ = self.in_order.remove(&place(*former)));
            self.in_order.extend(progress.map(place));
        }
    }

    /// The [`Progress::meet`] of all, which the first and the last decide.
    pub fn met(&self) -> Option<Progress> {
        let ends = self.in_order.first().into_iter().chain(self.in_order.last());
        ends.map(|&(idle, time, _)| Progress { time, idle }).reduce(Progress::meet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_equals_the_meet_of_every_member() {
        let (mut times, mut all) = (Times::default(), [None; 4]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (member, time) = (random.usize(..4), Timestamp::from_secs(random.i64(0..9)));
            all[member] = (random.u8(..4) > 0).then(|| Progress { time, idle: random.bool() });
            times.set(Some(member), all[member]);
            assert_eq!(times.met(), all.into_iter().flatten().reduce(Progress::meet), "{all:?}");
        }
    }
}

//! Assigns units to machines at the least sum of traffic times distance.
//!
//! The solver knows nothing of graphs or configurations: see [`Problem`].

mod exact;
mod forest;
mod heuristic;
mod layout;
mod random;

use layout::Layout;

/// The exact search is tried for this many units that have a choice, or fewer.
const EXACT_UNITS: usize = 24;
/// How many (unit, machine) pairs the exact search may price. Ten units on four machines need
/// under half of this even if nothing can be pruned.
const EXACT_BUDGET: usize = 4_000_000;

/// Nodes that stay together.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The machines that may run it, never none. Of equally good ones, the earlier is preferred.
    pub allowed: Vec<usize>,
    /// The CPU it takes, in the unit of [`Problem::capacity`].
    pub load: u64,
}

/// A placement problem. Units and machines are positions in its vectors.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// What is to be placed.
    pub units: Vec<Unit>,
    /// `(unit, unit, traffic)`. Each cut edge is a link of its own, so each is paid for.
    pub edges: Vec<(usize, usize, f64)>,
    /// The CPU of each machine.
    pub capacity: Vec<u64>,
    /// The price of a unit of traffic between two machines: symmetric, with a diagonal of zero.
    pub distance: Vec<Vec<f64>>,
}

/// How good an assignment is. Overload counts first, so that a flow whose estimated load fits
/// nowhere is still placed, as well as it can be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The load past capacity, over all machines.
    pub overload: u64,
    /// The sum over cut edges of traffic times distance.
    pub cost: f64,
}

impl Score {
    /// Whether this is better by more than rounding.
    pub fn beats(self, other: Score) -> bool {
        self.overload < other.overload
            || self.overload == other.overload && self.cost < other.cost * (1.0 - 1e-12)
    }
}

/// A machine for each unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// By unit.
    pub machines: Vec<usize>,
    /// What it comes to.
    pub score: Score,
    /// Whether it is proven that nothing is better.
    pub exact: bool,
}

impl Problem {
    /// The best assignment if the problem is small, else a good one. It depends on nothing but
    /// the problem.
    pub fn solve(&self) -> Solution {
        self.solve_within(EXACT_UNITS, EXACT_BUDGET)
    }

    /// A good assignment, in time that grows with the units and the square of the machines.
    pub fn solve_by_heuristic(&self) -> Solution {
        self.solve_within(0, 0)
    }

    /// The best assignment, however long that takes.
    pub fn solve_exactly(&self) -> Solution {
        self.solve_within(usize::MAX, usize::MAX)
    }

    fn solve_within(&self, units: usize, budget: usize) -> Solution {
        let neighbours = self.neighbours();
        let free: Vec<usize> =
            (0..self.units.len()).filter(|&unit| self.units[unit].allowed.len() > 1).collect();
        let mut layout = heuristic::place(self, &neighbours, &free);
        let exact = free.len() <= units && {
            let choices = free.iter().map(|&unit| (unit, self.units[unit].allowed.clone()));
            exact::improve(&mut layout, choices.collect(), budget)
        };
        Solution { score: self.score(&layout.machines), machines: layout.machines, exact }
    }

    /// What an assignment comes to.
    pub fn score(&self, machines: &[usize]) -> Score {
        let loads = self.loads(machines);
        Score {
            overload: loads.iter().zip(&self.capacity).map(|(l, c)| l.saturating_sub(*c)).sum(),
            cost: self.prices(machines).fold(0.0, |sum, price| sum + price),
        }
    }

    /// The cost of each edge under an assignment.
    pub fn prices(&self, machines: &[usize]) -> impl Iterator<Item = f64> {
        self.edges.iter().map(|&(a, b, traffic)| traffic * self.distance[machines[a]][machines[b]])
    }

    /// The load that an assignment puts on each machine.
    pub fn loads(&self, machines: &[usize]) -> Vec<u64> {
        let mut loads = vec![0; self.capacity.len()];
        for (unit, &machine) in self.units.iter().zip(machines) {
            loads[machine] += unit.load;
        }
        loads
    }

    /// For each unit, the others that it exchanges traffic with, and how much in all.
    pub(crate) fn neighbours(&self) -> Vec<Vec<(usize, f64)>> {
        let mut sums = vec![std::collections::BTreeMap::new(); self.units.len()];
        for &(a, b, traffic) in self.edges.iter().filter(|edge| edge.0 != edge.1) {
            *sums[a].entry(b).or_insert(0.0) += traffic;
            *sums[b].entry(a).or_insert(0.0) += traffic;
        }
        sums.into_iter().map(Vec::from_iter).collect()
    }
}

#[cfg(test)]
mod tests;

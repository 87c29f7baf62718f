//! An assignment that is being improved.

use super::{Problem, Score};

/// A machine for each unit, with the machines' loads kept up to date.
#[derive(Clone)]
pub(super) struct Layout<'a> {
    pub problem: &'a Problem,
    pub neighbours: &'a [Vec<(usize, f64)>],
    pub machines: Vec<usize>,
    pub loads: Vec<u64>,
}

impl<'a> Layout<'a> {
    pub fn new(
        problem: &'a Problem,
        neighbours: &'a [Vec<(usize, f64)>],
        machines: Vec<usize>,
    ) -> Self {
        Self { problem, neighbours, loads: problem.loads(&machines), machines }
    }

    pub fn score(&self) -> Score {
        self.problem.score(&self.machines)
    }

    pub fn assign(&mut self, unit: usize, machine: usize) {
        let load = self.problem.units[unit].load;
        self.loads[self.machines[unit]] -= load;
        self.loads[machine] += load;
        self.machines[unit] = machine;
    }

    /// The cost of the edges of `unit`, if it ran on `machine` and nothing else moved.
    pub fn cost_on(&self, unit: usize, machine: usize) -> f64 {
        let distance = &self.problem.distance[machine];
        self.neighbours[unit]
            .iter()
            .map(|&(to, traffic)| traffic * distance[self.machines[to]])
            .sum()
    }

    /// How much of a further `load` would be past the capacity of `machine`.
    pub fn excess(&self, machine: usize, load: u64) -> u64 {
        load.saturating_sub(self.problem.capacity[machine].saturating_sub(self.loads[machine]))
    }

    pub fn overload(&self, machine: usize) -> u64 {
        self.loads[machine].saturating_sub(self.problem.capacity[machine])
    }
}

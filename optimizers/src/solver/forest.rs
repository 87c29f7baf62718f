//! The best assignment of a spanning forest, by dynamic programming.
//!
//! Flows are nearly trees, so this moves whole branches where single moves would stall. It is
//! exact for a tree that capacity does not constrain.

use std::collections::BinaryHeap;

use super::Layout;

/// The units that have a choice, each after its parent, with that parent and the traffic to it.
pub(super) struct Forest(Vec<(usize, Option<(usize, f64)>)>);

impl Forest {
    /// Keeps the heaviest edges between the `free` units, as `weigh` sees them.
    pub fn heaviest(layout: &Layout, free: &[usize], mut weigh: impl FnMut(f64) -> f64) -> Self {
        let mut wanted = vec![false; layout.machines.len()];
        free.iter().for_each(|&unit| wanted[unit] = true);
        let mut order = Vec::with_capacity(free.len());
        for &root in free {
            // Non-negative floats order as their bits do.
            let mut frontier = BinaryHeap::from([(0, root, None::<(usize, u64)>)]);
            while let Some((_, unit, parent)) = frontier.pop() {
                if std::mem::take(&mut wanted[unit]) {
                    order.push((unit, parent.map(|(to, traffic)| (to, f64::from_bits(traffic)))));
                    for &(to, traffic) in layout.neighbours[unit].iter().filter(|e| wanted[e.0]) {
                        frontier.push((
                            weigh(traffic).to_bits(),
                            to,
                            Some((unit, traffic.to_bits())),
                        ));
                    }
                }
            }
        }
        Self(order)
    }

    /// Moves the forest's units to where they cost least, paying `rent[machine]` for each unit of
    /// load. An edge between two of them that the forest left out counts for the share `trust`,
    /// as if its other end stayed put.
    pub fn settle(&self, layout: &mut Layout, rent: &[f64], trust: f64) {
        let problem = layout.problem;
        let mut parents = vec![None; problem.units.len()];
        self.0.iter().for_each(|&(unit, parent)| parents[unit] = parent.map(|parent| parent.0));
        let mut costs = vec![Vec::new(); problem.units.len()];
        for &(unit, _) in &self.0 {
            let own = &problem.units[unit];
            costs[unit] = own.allowed.iter().map(|&m| rent[m] * own.load as f64).collect();
            for &(to, traffic) in &layout.neighbours[unit] {
                if parents[unit] != Some(to) && parents[to] != Some(unit) {
                    let share = if problem.units[to].allowed.len() > 1 { trust } else { 1.0 };
                    let distance = &problem.distance[layout.machines[to]];
                    for (cost, &machine) in costs[unit].iter_mut().zip(&own.allowed) {
                        *cost += share * traffic * distance[machine];
                    }
                }
            }
        }
        // The cheapest place for the branch under `unit`, when `traffic` flows to `beside`.
        let cheapest = |costs: &[f64], unit: usize, beside: usize, traffic: f64| {
            let (mut best, distance) =
                ((problem.units[unit].allowed[0], f64::INFINITY), &problem.distance[beside]);
            for (cost, &machine) in costs.iter().zip(&problem.units[unit].allowed) {
                let cost = cost + traffic * distance[machine];
                if cost < best.1 * (1.0 - 1e-12) {
                    best = (machine, cost);
                }
            }
            best
        };
        for &(unit, parent) in self.0.iter().rev() {
            let Some((parent, traffic)) = parent else { continue };
            for (option, &machine) in problem.units[parent].allowed.iter().enumerate() {
                costs[parent][option] += cheapest(&costs[unit], unit, machine, traffic).1;
            }
        }
        for &(unit, parent) in &self.0 {
            let (beside, traffic) = parent.map_or((0, 0.0), |(to, t)| (layout.machines[to], t));
            layout.assign(unit, cheapest(&costs[unit], unit, beside, traffic).0);
        }
    }
}

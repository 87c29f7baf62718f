//! Branch and bound over some units, while the others stay where they are.

use super::{Layout, Score};

/// A unit that the search may move.
struct Variable {
    unit: usize,
    load: u64,
    /// Each machine to try, with the cost of the edges to units outside the search.
    options: Vec<(usize, f64)>,
    /// The neighbours that are decided before it, by depth.
    earlier: Vec<(usize, f64)>,
}

/// Gives the units of `choices` the best of their listed machines, which include their present
/// ones. Returns `false` if `budget` ran out, in which case the layout is still no worse.
pub(super) fn improve(
    layout: &mut Layout,
    choices: Vec<(usize, Vec<usize>)>,
    budget: usize,
) -> bool {
    let variables = variables(layout, choices);
    let best: Vec<usize> =
        variables.iter().map(|variable| layout.machines[variable.unit]).collect();
    for (variable, &machine) in variables.iter().zip(&best) {
        layout.loads[machine] -= variable.load;
    }
    let mut search = Search {
        layout,
        variables: &variables,
        path: vec![],
        best,
        to_beat: Score::default(),
        budget,
    };
    search.to_beat = search.score_of_best();
    let finished = search.descend(Score::default());
    for (variable, machine) in variables.iter().zip(search.best) {
        layout.machines[variable.unit] = machine;
        layout.loads[machine] += variable.load;
    }
    finished
}

/// Orders the units so that heavy edges are decided early, which tightens the bound soonest.
fn variables(layout: &Layout, mut left: Vec<(usize, Vec<usize>)>) -> Vec<Variable> {
    let mut variables: Vec<Variable> = Vec::with_capacity(left.len());
    loop {
        let decided_traffic = |unit: usize| -> f64 {
            let decided = |to: usize| left.iter().all(|choice| choice.0 != to);
            layout.neighbours[unit].iter().filter(|edge| decided(edge.0)).map(|edge| edge.1).sum()
        };
        let ranked = left.iter().map(|choice| decided_traffic(choice.0)).enumerate();
        let Some((next, _)) = ranked.max_by(|a, b| a.1.total_cmp(&b.1)) else { return variables };
        let (unit, machines) = left.remove(next);
        let mut options: Vec<_> = machines.into_iter().map(|machine| (machine, 0.0)).collect();
        let mut earlier = Vec::new();
        for &(to, traffic) in &layout.neighbours[unit] {
            if let Some(depth) = variables.iter().position(|variable| variable.unit == to) {
                earlier.push((depth, traffic));
            } else if left.iter().all(|choice| choice.0 != to) {
                let distance = &layout.problem.distance[layout.machines[to]];
                options
                    .iter_mut()
                    .for_each(|(machine, cost)| *cost += traffic * distance[*machine]);
            }
        }
        variables.push(Variable { unit, load: layout.problem.units[unit].load, options, earlier });
    }
}

struct Search<'a, 'p> {
    /// Its loads leave out the variables that `path` has not reached.
    layout: &'a mut Layout<'p>,
    variables: &'a [Variable],
    path: Vec<usize>,
    best: Vec<usize>,
    to_beat: Score,
    budget: usize,
}

impl Search<'_, '_> {
    /// What one option adds to the score, given the path so far.
    fn price(&self, variable: &Variable, (machine, outside): (usize, f64)) -> Score {
        let distance = &self.layout.problem.distance[machine];
        let decided = variable.earlier.iter();
        let inside = decided
            .filter_map(|&(depth, traffic)| Some(traffic * distance[*self.path.get(depth)?]));
        Score {
            overload: self.layout.excess(machine, variable.load),
            cost: outside + inside.sum::<f64>(),
        }
    }

    fn score_of_best(&mut self) -> Score {
        let mut score = Score::default();
        for (depth, variable) in self.variables.iter().enumerate() {
            let option = variable.options.iter().find(|option| option.0 == self.best[depth]);
            let option = *option.expect("a unit's present machine is among its choices");
            score = plus(score, self.price(variable, option));
            self.push(option.0);
        }
        self.variables.iter().for_each(|_| self.pop());
        score
    }

    fn push(&mut self, machine: usize) {
        self.layout.loads[machine] += self.variables[self.path.len()].load;
        self.path.push(machine);
    }

    fn pop(&mut self) {
        if let Some(machine) = self.path.pop() {
            self.layout.loads[machine] -= self.variables[self.path.len()].load;
        }
    }

    fn descend(&mut self, so_far: Score) -> bool {
        let left = &self.variables[self.path.len()..];
        // Deciding more can only raise a price, so the cheapest options add up to a lower bound.
        let mut bound = so_far;
        for variable in left {
            let Some(budget) = self.budget.checked_sub(variable.options.len()) else {
                return false;
            };
            self.budget = budget;
            let prices = variable.options.iter().map(|&option| self.price(variable, option));
            let least = prices
                .reduce(|a, b| if (b.overload, b.cost) < (a.overload, a.cost) { b } else { a });
            bound = plus(bound, least.unwrap_or_default());
        }
        if !bound.beats(self.to_beat) {
            return true;
        }
        let Some(variable) = left.first() else {
            self.best.clone_from(&self.path);
            self.to_beat = so_far;
            return true;
        };
        variable.options.iter().all(|&option| {
            let score = plus(so_far, self.price(variable, option));
            if !score.beats(self.to_beat) {
                return true;
            }
            self.push(option.0);
            let finished = self.descend(score);
            self.pop();
            finished
        })
    }
}

fn plus(a: Score, b: Score) -> Score {
    Score { overload: a.overload + b.overload, cost: a.cost + b.cost }
}

//! A good assignment of many units: lay out a spanning forest, relieve overloaded machines, then
//! solve small neighbourhoods exactly.

use fastrand::Rng;

use super::forest::Forest;
use super::{Layout, Problem, exact};

/// Forests are tried until they have laid out this many units in all, within `FORESTS`.
const EFFORT: usize = 4_000;
const FORESTS: (usize, usize) = (6, 32);
/// Neighbourhoods solved for each unit of the best layout.
const VISITS: usize = 3;
const NEIGHBOURHOOD_UNITS: usize = 6;
const NEIGHBOURHOOD_MACHINES: usize = 5;
const NEIGHBOURHOOD_BUDGET: usize = 2_000;

/// Places the `free` units, which are those with more than one allowed machine.
pub(super) fn place<'a>(
    problem: &'a Problem,
    neighbours: &'a [Vec<(usize, f64)>],
    free: &[usize],
) -> Layout<'a> {
    let mut random = Rng::with_seed(0);
    let preferred = problem.units.iter().map(|unit| unit.allowed[0]).collect();
    let mut best = Layout::new(problem, neighbours, preferred);
    let mut rent = vec![0.0; problem.capacity.len()];
    for round in 0..(EFFORT / free.len().max(1)).clamp(FORESTS.0, FORESTS.1) {
        let mut layout = best.clone();
        let noise = |traffic| if round == 0 { traffic } else { traffic * (0.25 + random.f64()) };
        let trust = if round % 2 == 0 { 0.0 } else { 1.0 };
        let forest = Forest::heaviest(&layout, free, noise);
        let asked: Vec<f64> = rent.iter().map(|rent| rent * 2.0 * random.f64().powi(2)).collect();
        forest.settle(&mut layout, &asked, trust);
        relieve(&mut layout, free, &mut rent);
        polish(&mut layout, free, free.len() / 2, &mut random);
        if layout.score().beats(best.score()) {
            best = layout;
        }
    }
    polish(&mut best, free, free.len() * VISITS, &mut random);
    best
}

/// Moves off each overloaded machine the units whose load is cheapest to shed. What that cost
/// raises the machine's `rent`, so that the next forest crowds it less.
fn relieve(layout: &mut Layout, free: &[usize], rent: &mut [f64]) {
    for (crowded, rent) in rent.iter_mut().enumerate() {
        if layout.overload(crowded) == 0 {
            continue;
        }
        let tenants = free.iter().filter(|&&unit| layout.machines[unit] == crowded);
        let mut exits: Vec<_> = tenants.filter_map(|&unit| exit(layout, unit)).collect();
        let mut paid = 0.0;
        while layout.overload(crowded) > 0 {
            let cheapest =
                (0..exits.len()).min_by(|&a, &b| exits[a].price.total_cmp(&exits[b].price));
            let Some(stale) = cheapest.map(|at| exits.swap_remove(at)) else { break };
            let Some(fresh) = exit(layout, stale.unit) else { continue };
            if fresh.price > stale.price {
                exits.push(fresh);
                continue;
            }
            layout.assign(fresh.unit, fresh.to);
            paid = fresh.price.max(0.0);
            // Its neighbours may now follow it cheaply.
            for other in &mut exits {
                if layout.neighbours[fresh.unit].iter().any(|edge| edge.0 == other.unit) {
                    *other = exit(layout, other.unit).unwrap_or(*other);
                }
            }
        }
        *rent += paid / 2.0;
    }
}

#[derive(Clone, Copy)]
struct Exit {
    unit: usize,
    to: usize,
    /// The added cost for each unit of overload that goes away.
    price: f64,
}

/// The cheapest move of `unit` that lessens the overload.
fn exit(layout: &Layout, unit: usize) -> Option<Exit> {
    let (own, here) = (&layout.problem.units[unit], layout.machines[unit]);
    let (shed, staying) = (own.load.min(layout.overload(here)), layout.cost_on(unit, here));
    let exits = own.allowed.iter().filter(|&&to| to != here).filter_map(|&to| {
        let relief = shed.checked_sub(layout.excess(to, own.load)).filter(|&relief| relief > 0)?;
        Some(Exit { unit, to, price: (layout.cost_on(unit, to) - staying) / relief as f64 })
    });
    exits.min_by(|a, b| a.price.total_cmp(&b.price))
}

fn polish(layout: &mut Layout, free: &[usize], neighbourhoods: usize, random: &mut Rng) {
    for _ in 0..neighbourhoods {
        let units = neighbourhood(layout, free, random);
        let choices = units.iter().map(|&unit| (unit, candidates(layout, unit, &units, random)));
        exact::improve(layout, choices.collect(), NEIGHBOURHOOD_BUDGET);
    }
}

/// A few units that are joined by edges, or that compete for a machine.
fn neighbourhood(layout: &Layout, free: &[usize], random: &mut Rng) -> Vec<usize> {
    let mut units = vec![free[random.usize(..free.len())]];
    for _ in 0..NEIGHBOURHOOD_UNITS * 3 {
        let from = units[random.usize(..units.len())];
        let Some(&(mut next, _)) = random.choice(&layout.neighbours[from]) else { continue };
        if random.u8(..3) == 0 {
            let (machine, start) = (layout.machines[next], random.usize(..free.len()));
            let mut rivals = free[start..].iter().chain(&free[..start]);
            next =
                rivals.find(|&&unit| layout.machines[unit] == machine).map_or(next, |&unit| unit);
        }
        if layout.problem.units[next].allowed.len() > 1 && !units.contains(&next) {
            units.push(next);
        }
        if units.len() == NEIGHBOURHOOD_UNITS {
            break;
        }
    }
    units
}

/// The machines worth trying for `unit`: its own, its neighbours', the best with room, and those
/// that its `peers` in the neighbourhood could vacate.
fn candidates(layout: &Layout, unit: usize, peers: &[usize], random: &mut Rng) -> Vec<usize> {
    let own = &layout.problem.units[unit];
    if own.allowed.len() <= NEIGHBOURHOOD_MACHINES {
        return own.allowed.clone();
    }
    let here = layout.machines[unit];
    let roomy = (own.allowed.iter().filter(|&&to| to != here && layout.excess(to, own.load) == 0))
        .map(|&to| (to, layout.cost_on(unit, to)))
        .min_by(|a, b| a.1.total_cmp(&b.1));
    let mut near: Vec<usize> = layout.neighbours[unit].iter().map(|edge| edge.0).collect();
    near.extend(peers);
    random.shuffle(&mut near);
    let mut machines = vec![here];
    for to in roomy.map(|best| best.0).into_iter().chain(near.iter().map(|&u| layout.machines[u])) {
        if machines.len() < NEIGHBOURHOOD_MACHINES
            && !machines.contains(&to)
            && own.allowed.contains(&to)
        {
            machines.push(to);
        }
    }
    machines
}

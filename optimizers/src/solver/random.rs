//! Problems for tests and benchmarks.

use super::{Problem, Unit};

impl Problem {
    /// A tree with extra edges; traffic over four orders of magnitude; pins and skills; distances that
    /// need not obey the triangle inequality; and, one time in two, CPU that is short.
    pub fn random(seed: u64, units: usize, machines: usize) -> Problem {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut problem =
            Problem { distance: vec![vec![0.0; machines]; machines], ..Problem::default() };
        for (a, b) in (0..machines).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let distance =
                (1.0 + random.f64() * 99.0) * if random.u8(..5) == 0 { 10.0 } else { 1.0 };
            (problem.distance[a][b], problem.distance[b][a]) = (distance, distance);
        }
        for unit in 0..units {
            let mut allowed: Vec<usize> = (0..machines).collect();
            random.shuffle(&mut allowed);
            match random.u8(..4) {
                0 => allowed.truncate(1),
                1 => allowed.truncate(random.usize(1..=machines)),
                _ => {}
            }
            problem.units.push(Unit { allowed, load: random.u64(1..100) });
            for _ in 0..unit.min(if random.u8(..3) == 0 { 2 } else { 1 }) {
                problem.edges.push((random.usize(..unit), unit, 10f64.powf(random.f64() * 4.0)));
            }
        }
        let share = (50 * units / machines) as u64;
        let short = random.bool();
        problem.capacity = (0..machines)
            .map(|_| if short { random.u64(share..=share * 2) } else { u64::MAX })
            .collect();
        problem
    }
}

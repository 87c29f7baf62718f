//! Points whose distances approximate round-trip times.

const DIMENSIONS: usize = 5;
const ROUNDS: usize = 200;
/// The share of its error that a spring corrects in the first round. It falls to nothing.
const FIRST_STEP: f64 = 0.25;
/// A spring pulls no harder past this relative error, so that one congested probe or one detour
/// cannot drag a machine away from where its other probes put it.
const STRONGEST_PULL: f64 = 0.15;

/// A place in the network's core, and the height of the access link that leads to it.
#[derive(Clone, Copy)]
struct Point {
    place: [f64; DIMENSIONS],
    height: f64,
}

impl Point {
    fn apart(&self, other: &Point) -> f64 {
        self.place.iter().zip(other.place).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
    }
}

/// One point for each machine, in seconds.
pub(super) struct Coordinates(Vec<Point>);

impl Coordinates {
    /// Relaxes a spring for each measured `(machine, machine, seconds)`. The same springs give
    /// the same points.
    pub fn fit(machines: usize, mut springs: Vec<(usize, usize, f64)>) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let mean = springs.iter().map(|spring| spring.2).sum::<f64>() / springs.len().max(1) as f64;
        let mut near_origin = || Point {
            place: std::array::from_fn(|_| (random.f64() - 0.5) * mean / 100.0),
            height: 0.0,
        };
        let mut coordinates = Self((0..machines).map(|_| near_origin()).collect());
        for round in 0..ROUNDS {
            let left = 1.0 - round as f64 / ROUNDS as f64;
            // Springs start out linear, which unfolds the layout, and stiffen their cap later.
            let cap = if round < ROUNDS / 4 { f64::INFINITY } else { STRONGEST_PULL };
            random.shuffle(&mut springs);
            for &(a, b, rtt) in &springs {
                let estimate = coordinates.rtt(a, b);
                let limit = cap * estimate.max(f64::MIN_POSITIVE);
                coordinates.push_apart(
                    a,
                    b,
                    (rtt - estimate).clamp(-limit, limit) * FIRST_STEP * left,
                );
            }
        }
        coordinates
    }

    /// The estimated round-trip time between two machines, in seconds.
    pub fn rtt(&self, a: usize, b: usize) -> f64 {
        self.0[a].apart(&self.0[b]) + self.0[a].height + self.0[b].height
    }

    fn push_apart(&mut self, a: usize, b: usize, by: f64) {
        let (from, to) = (self.0[a], self.0[b]);
        let apart = from.apart(&to).max(f64::MIN_POSITIVE);
        for axis in 0..DIMENSIONS {
            let shift = (from.place[axis] - to.place[axis]) / apart * by / 2.0;
            self.0[a].place[axis] += shift;
            self.0[b].place[axis] -= shift;
        }
        for end in [a, b] {
            self.0[end].height = (self.0[end].height + by / 4.0).max(0.0);
        }
    }
}

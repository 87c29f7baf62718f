//! A random program as plain data, which both the model and the engine can follow.

use fastrand::Rng;

use super::model::{self, Ending, Outcome};

/// The place of an earlier step. Naming one twice is a split.
pub type Input = usize;

#[derive(Clone, Debug)]
pub enum Step {
    Source {
        values: Vec<i64>,
        ending: Ending,
        machine: usize,
    },
    Never,
    Unary(Input, Unary),
    /// The input, then a `never`, then a source of its own that is never reached.
    Unreached(Input),
    /// The input merged with two `never`s.
    Endless(Input),
    /// A source that only a `repeat` reads.
    Repeated(Vec<i64>, usize),
    /// A map with two consumers: the operator, and a `concat` after it.
    SharedMap(Input, Unary),
    Concat(Vec<Input>),
    Zip(Input, Input),
    Resume(Input, Input),
    /// A merge, whose order is free, then steps that do not depend on it, then a sort.
    MergeAndSort(Vec<Input>, Vec<Unary>),
    Feedback(Input, Body),
    /// Sums by key over the merged inputs, in which each value is its own time.
    Window {
        inputs: Vec<Input>,
        lateness: i64,
        size: i64,
        slide: i64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    /// Not one-to-one.
    Scale(i64),
    /// One-to-one.
    Shift(i64),
    /// A map to something larger and a filter on that, which pays to test before a link.
    WidenAndKeepEven,
    FailAtMultipleOf(i64),
    DropMultiplesOf(i64),
    KeepAbove(i64),
    Expand,
    Take(usize),
    Skip(usize),
    Distinct,
    /// `distinct` straight after a map that is one-to-one.
    ShiftAndDistinct,
    Scan,
    Pairwise,
    Chunks(usize),
    Count,
    Repeat(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Body {
    /// Each item comes back as up to two smaller ones.
    Shrink,
    /// The same through a split that meets again.
    ShrinkInDiamond,
    /// Each item comes back one greater, until so many have.
    Count(usize),
}

#[derive(Debug)]
pub struct Program {
    pub steps: Vec<Step>,
    /// The steps that go to a sink, and what the model says of each.
    pub outputs: Vec<(Input, Outcome)>,
}

pub const MACHINES: [&str; 3] = ["a", "b", "c"];
/// Keeps a run quick even in batches of one.
const MAX_ITEMS: usize = 400;

pub fn random(rng: &mut Rng) -> Program {
    let (mut steps, mut outcomes) = (Vec::new(), Vec::<Outcome>::new());
    let length = rng.usize(3..16);
    while steps.len() < length {
        let step = random_step(rng, steps.len());
        if let Some(outcome) =
            model::outcome(&step, &outcomes).filter(|o| o.items.len() <= MAX_ITEMS)
        {
            steps.push(step);
            outcomes.push(outcome);
        }
    }
    let mut outputs = vec![length - 1];
    outputs.extend((0..rng.usize(0..3)).map(|_| rng.usize(..length)));
    Program {
        steps,
        outputs: outputs.into_iter().map(|step| (step, outcomes[step].clone())).collect(),
    }
}

fn random_step(rng: &mut Rng, earlier: usize) -> Step {
    if earlier == 0 {
        return random_source(rng);
    }
    // Mostly the last step, so that there are chains for the passes to work on.
    let mut input = || if rng.u8(..3) > 0 { earlier - 1 } else { rng.usize(..earlier) };
    let (first, second) = (input(), input());
    let other = rng.usize(..earlier);
    let several = [first, other, rng.usize(..earlier)][..rng.usize(2..=3)].to_vec();
    match rng.u8(..28) {
        0..=3 => random_source(rng),
        4 => Step::Never,
        24 if rng.bool() => Step::Unreached(first),
        24 => Step::Endless(first),
        25 => Step::Repeated((0..rng.i64(0..9)).collect(), rng.usize(1..4)),
        26 | 27 => Step::SharedMap(first, random_unary(rng)),
        5 | 6 => Step::Concat(several),
        7 => Step::Zip(first, other),
        8 => Step::Zip(other, second),
        9 => Step::Resume(first, other),
        10 => {
            let unordered = [Unary::DropMultiplesOf(3), Unary::Distinct, Unary::Scale(7)];
            let after = (0..rng.usize(..3)).map(|_| unordered[rng.usize(..3)]);
            Step::MergeAndSort(several, after.collect())
        }
        11 => {
            let bodies = [Body::Shrink, Body::ShrinkInDiamond, Body::Count(rng.usize(..40))];
            Step::Feedback(first, bodies[rng.usize(..3)])
        }
        12 | 13 => {
            let inputs = if rng.bool() { vec![first] } else { several };
            let slide = rng.i64(5..80);
            Step::Window { inputs, lateness: rng.i64(0..60), size: slide * rng.i64(1..4), slide }
        }
        _ => Step::Unary(first, random_unary(rng)),
    }
}

fn random_source(rng: &mut Rng) -> Step {
    let length = if rng.bool() { rng.i64(0..8) } else { rng.i64(0..200) };
    let values = (0..length).map(|n| n * 3 + rng.i64(-20..20)).collect();
    let ending = match rng.u8(..10) {
        0 => Ending::Error,
        1 => Ending::Never,
        _ => Ending::Complete,
    };
    Step::Source { values, ending, machine: rng.usize(..MACHINES.len()) }
}

fn random_unary(rng: &mut Rng) -> Unary {
    match rng.u8(..22) {
        0..=2 => Unary::Scale(rng.i64(2..9)),
        3 | 4 => Unary::Shift(rng.i64(-9..9)),
        5 => Unary::FailAtMultipleOf(rng.i64(20..200)),
        6 | 7 => Unary::DropMultiplesOf(rng.i64(2..5)),
        8 => Unary::KeepAbove(rng.i64(0..500)),
        9 => Unary::Expand,
        10 | 11 => Unary::Take(rng.usize(..60)),
        12 => Unary::Skip(rng.usize(..60)),
        13 => Unary::Distinct,
        14 => Unary::ShiftAndDistinct,
        15 => Unary::Scan,
        16 => Unary::Pairwise,
        17 => Unary::Chunks(rng.usize(1..50)),
        18 => Unary::Count,
        19 | 20 => Unary::WidenAndKeepEven,
        _ => Unary::Repeat(rng.usize(1..4)),
    }
}

/// Folds numbers into one that depends on their order.
pub fn mix(numbers: impl IntoIterator<Item = i64>) -> i64 {
    numbers.into_iter().fold(1, |hash, n| (31 * hash + n).rem_euclid(997))
}

pub fn scale(n: i64, factor: i64) -> i64 {
    (n * factor).rem_euclid(600) / 4
}

pub fn expand(n: i64) -> std::ops::Range<i64> {
    n..n + n.rem_euclid(3)
}

pub fn shrink(n: i64) -> impl Iterator<Item = i64> {
    [n / 5, n / 23].into_iter().filter(|smaller| *smaller > 3)
}

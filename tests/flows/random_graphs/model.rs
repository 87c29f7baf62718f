//! What each step means, computed on whole lists with no engine.

use std::collections::{BTreeMap, BTreeSet};

use super::program::{Body, Input, Step, Unary, expand, mix, scale, shrink};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Complete,
    Error,
    Never,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub items: Vec<i64>,
    pub ending: Ending,
}

fn ends(items: impl IntoIterator<Item = i64>, ending: Ending) -> Outcome {
    Outcome { items: items.into_iter().collect(), ending }
}

/// The outcome of `step`, or `None` where it rightly depends on timing or on the size of queues.
pub fn outcome(step: &Step, earlier: &[Outcome]) -> Option<Outcome> {
    let all = |inputs: &[Input]| inputs.iter().map(|&input| &earlier[input]).collect::<Vec<_>>();
    Some(match step {
        Step::Source { values, ending, .. } => ends(values.clone(), *ending),
        Step::Never => ends([], Ending::Never),
        Step::Unreached(input) | Step::Endless(input) => {
            in_turn(&[&earlier[*input], &ends([], Ending::Never)], Ending::Complete)
        }
        Step::Repeated(values, times) => ends(values.repeat(*times), Ending::Complete),
        Step::SharedMap(input, op) => {
            let mapped = unary(Unary::Scale(3), &earlier[*input]);
            in_turn(&[&unary(*op, &mapped), &mapped], Ending::Complete)
        }
        Step::Unary(input, op) => unary(*op, &earlier[*input]),
        Step::Concat(inputs) => in_turn(&all(inputs), Ending::Complete),
        Step::Resume(first, fallback) => in_turn(&all(&[*first, *fallback]), Ending::Error),
        Step::Zip(left, right) => zip(&earlier[*left], &earlier[*right])?,
        Step::MergeAndSort(inputs, after) => {
            let inputs = all(inputs);
            let has = |ending| inputs.iter().any(|input| input.ending == ending);
            if let Some(ending) = [Ending::Error, Ending::Never].into_iter().find(|e| has(*e)) {
                return Some(ends([], ending));
            }
            let merged = in_turn(&inputs, Ending::Complete);
            let mut result = after.iter().fold(merged, |so_far, op| unary(*op, &so_far));
            result.items.sort();
            result
        }
        Step::Feedback(input, body) => feedback(&earlier[*input], *body),
        Step::Window { inputs, lateness, size, slide } => {
            window(&all(inputs), *lateness, *size, *slide)?
        }
    })
}

fn unary(op: Unary, input: &Outcome) -> Outcome {
    let (items, ending) = (input.items.iter().copied(), input.ending);
    let completes = ending == Ending::Complete;
    match op {
        Unary::Scale(factor) => ends(items.map(|n| scale(n, factor)), ending),
        Unary::Shift(by) => ends(items.map(|n| n + by), ending),
        Unary::FailAtMultipleOf(k) => match input.items.iter().position(|n| n % k == 0) {
            Some(failing) => ends(items.take(failing), Ending::Error),
            None => input.clone(),
        },
        Unary::DropMultiplesOf(k) => ends(items.filter(|n| n % k != 0), ending),
        Unary::KeepAbove(floor) => ends(items.filter(|n| *n > floor), ending),
        Unary::WidenAndKeepEven => ends(items.map(|n| n + 1).filter(|n| n % 2 == 0), ending),
        Unary::Expand => ends(items.flat_map(expand), ending),
        Unary::Take(count) if count <= items.len() => ends(items.take(count), Ending::Complete),
        Unary::Take(_) => input.clone(),
        Unary::Skip(count) => ends(items.skip(count), ending),
        Unary::Distinct => {
            let mut seen = BTreeSet::new();
            ends(items.filter(|n| seen.insert(*n)), ending)
        }
        Unary::ShiftAndDistinct => unary(Unary::Distinct, &unary(Unary::Shift(1), input)),
        Unary::Scan => {
            let mut state = 0;
            let states = items.map(|n| {
                state = mix([state, n]);
                state
            });
            ends(states, ending)
        }
        Unary::Pairwise => ends(input.items.windows(2).map(|pair| mix(pair.to_vec())), ending),
        Unary::Chunks(size) => {
            let chunks = input.items.chunks(size).filter(|chunk| completes || chunk.len() == size);
            ends(chunks.map(|chunk| mix(chunk.to_vec())), ending)
        }
        Unary::Count => ends(completes.then_some(items.len() as i64), ending),
        Unary::Repeat(times) => ends(input.items.repeat(if completes { times } else { 1 }), ending),
    }
}

/// Each input follows the one before, if that ended with `moves_on`.
fn in_turn(inputs: &[&Outcome], moves_on: Ending) -> Outcome {
    let mut result = ends([], moves_on);
    for input in inputs {
        if result.ending == moves_on {
            result.items.extend(&input.items);
            result.ending = input.ending;
        }
    }
    result
}

fn zip(left: &Outcome, right: &Outcome) -> Option<Outcome> {
    let pairs = left.items.len().min(right.items.len());
    let used_up = [left, right].into_iter().filter(|side| side.items.len() == pairs);
    let endings: Vec<_> = used_up.map(|side| side.ending).filter(|e| *e != Ending::Never).collect();
    let ending = match endings[..] {
        // A zip that waits for ever rightly holds up whatever shares its other input.
        [] if left.items.len() != right.items.len() => return None,
        [] => Ending::Never,
        [a, b] if a != b => return None,
        [first, ..] => first,
    };
    Some(ends(left.items.iter().zip(&right.items).map(|(a, b)| mix([*a, *b])), ending))
}

fn feedback(input: &Outcome, body: Body) -> Outcome {
    let mut result = input.clone();
    let mut next = 0;
    while input.ending == Ending::Complete && next < result.items.len() {
        let n = result.items[next];
        match body {
            Body::Shrink | Body::ShrinkInDiamond => result.items.extend(shrink(n)),
            Body::Count(count) => result.items.extend((next < count).then_some(n + 1)),
        }
        next += 1;
    }
    result
}

fn window(inputs: &[&Outcome], lateness: i64, size: i64, slide: i64) -> Option<Outcome> {
    let mut sums = BTreeMap::<(i64, i64), i64>::new();
    let mut reached = i64::MAX;
    for input in inputs {
        let mut time = i64::MIN;
        for &n in &input.items {
            if n >= time {
                let starts = (n - size + 1..=n).filter(|start| start % slide == 0);
                starts.for_each(|start| {
                    *sums.entry((start + size, n.rem_euclid(3))).or_default() += n
                });
                time = time.max(n - lateness);
            }
        }
        if input.ending != Ending::Complete {
            reached = reached.min(time);
        }
    }
    let has = |ending| inputs.iter().any(|input| input.ending == ending);
    let ending =
        [Ending::Error, Ending::Never].into_iter().find(|e| has(*e)).unwrap_or(Ending::Complete);
    if ending == Ending::Error && inputs.len() > 1 {
        return None;
    }
    let closed = sums.into_iter().filter(|((end, _), _)| *end <= reached);
    Some(ends(closed.map(|((end, key), sum)| mix([end, key, sum])), ending))
}

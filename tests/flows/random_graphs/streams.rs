//! Builds a program's streams through the public API.

use rhea::prelude::*;

use super::model::Ending;
use super::pooled::{self, InOrder, SKILL};
use super::program::{Body, Input, MACHINES, Step, Unary, expand, mix, scale, shrink};

/// If `is_pooled`, every window and `scan`, and some maps, are `partitioned`.
pub fn build(steps: &[Step], is_pooled: bool) -> Vec<Stream<i64>> {
    let mut streams = Vec::new();
    for step in steps {
        streams.push(stream(step, &streams, is_pooled));
    }
    streams
}

fn stream(step: &Step, earlier: &[Stream<i64>], is_pooled: bool) -> Stream<i64> {
    let unary = |op, input: &Stream<i64>| match op {
        Unary::Scale(factor) if is_pooled => pooled::map(input, move |n| scale(n, factor)),
        Unary::Scan if is_pooled => {
            input.key_by(|_| ()).partitioned(SKILL).scan(0, |state, n| mix([state, n])).values()
        }
        _ => unary(op, input),
    };
    let all =
        |inputs: &[Input]| inputs.iter().map(|&input| earlier[input].clone()).collect::<Vec<_>>();
    match step {
        Step::Source { values, ending, machine } => {
            let source = Stream::from_iter(values.clone()).on(MACHINES[*machine]);
            match ending {
                Ending::Complete => source,
                Ending::Error => source.concat(Stream::error("as planned")),
                Ending::Never => source.concat(Stream::never()),
            }
        }
        Step::Never => Stream::never(),
        Step::Unreached(input) => {
            Stream::concat_all([earlier[*input].clone(), Stream::never(), Stream::just(7)])
        }
        Step::Endless(input) => {
            Stream::merge_all([Stream::never(), earlier[*input].clone(), Stream::never()])
        }
        Step::Repeated(values, times) => Stream::from_iter(values.clone()).repeat(*times),
        Step::SharedMap(input, op) => {
            let mapped = unary(Unary::Scale(3), &earlier[*input]);
            unary(*op, &mapped).concat(mapped)
        }
        Step::Unary(input, op) => unary(*op, &earlier[*input]),
        Step::Concat(inputs) => Stream::concat_all(all(inputs)),
        Step::Resume(first, fallback) => earlier[*first].on_error_resume(&earlier[*fallback]),
        Step::Zip(left, right) => earlier[*left].zip(&earlier[*right]).map(|(a, b)| mix([a, b])),
        Step::MergeAndSort(inputs, after) => after
            .iter()
            .fold(Stream::merge_all(all(inputs)), |so_far, op| unary(*op, &so_far))
            .sorted(),
        Step::Feedback(input, body) => earlier[*input].feedback(|s| match *body {
            Body::Shrink => s.flat_map(shrink),
            Body::ShrinkInDiamond => {
                s.zip(s.map(|n| n * 2)).flat_map(|(n, twice)| shrink(twice - n))
            }
            Body::Count(count) => s.map(|n| n + 1).take(count),
        }),
        Step::Window { inputs, lateness, size, slide } => {
            let [lateness, size, slide] = [lateness, size, slide].map(|ms| millis(*ms as u64));
            let timed =
                |input: Stream<i64>| input.event_time(|n| Timestamp::from_millis(*n), lateness);
            let mut timed: Vec<Stream<i64>> =
                all(inputs).into_iter().map(|s| timed(s).into()).collect();
            let merged = if timed.len() == 1 { timed.remove(0) } else { Stream::merge_all(timed) };
            let mut keyed = merged.key_by(|n| n.rem_euclid(3));
            if is_pooled {
                keyed = keyed.partitioned(SKILL);
            }
            let sums = keyed.window(Window::sliding(size, slide)).aggregate(agg::sum(|n: &i64| *n));
            let sums = if is_pooled { sums.apply(InOrder::default()) } else { sums.into() };
            sums.map(|w| mix([w.end.as_millis(), w.key, w.value]))
        }
    }
}

fn unary(op: Unary, input: &Stream<i64>) -> Stream<i64> {
    match op {
        Unary::Scale(factor) => input.map(move |n| scale(n, factor)),
        Unary::Shift(by) => input.map_one_to_one(move |n| n + by),
        Unary::FailAtMultipleOf(k) => {
            input.try_map(move |n| if n % k == 0 { Err("as planned") } else { Ok(n) })
        }
        Unary::DropMultiplesOf(k) => input.filter(move |n| n % k != 0),
        Unary::KeepAbove(floor) => input.filter(move |n| *n > floor),
        Unary::WidenAndKeepEven => {
            let wide = input.map(|n| [n + 1; 8]).filter(|wide| wide[0] % 2 == 0);
            wide.scan(0, |_, wide| wide[7]).on(MACHINES[0])
        }
        Unary::Expand => input.flat_map(expand),
        Unary::Take(count) => input.take(count),
        Unary::Skip(count) => input.skip(count),
        Unary::Distinct => input.distinct(),
        Unary::ShiftAndDistinct => unary(Unary::Shift(1), input).distinct(),
        Unary::Scan => input.scan(0, |state, n| mix([state, n])),
        Unary::Pairwise => input.pairwise().map(|(a, b)| mix([a, b])),
        Unary::Chunks(size) => input.chunks(size).map(mix),
        Unary::Count => input.count().map(|count| count as i64),
        Unary::Repeat(times) => input.repeat(times),
    }
}

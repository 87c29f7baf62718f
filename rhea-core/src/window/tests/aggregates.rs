//! The aggregates that the model does not cover.

use super::*;
use crate::agg::{self, Aggregate};
use crate::{Window, secs};

/// The aggregate of `values`, computed in parts of `part` values.
fn in_parts<A: Aggregate<f64>>(aggregate: &A, values: &[f64], part: usize) -> A::Output {
    let partials = values.chunks(part).map(|chunk| {
        let mut partial = aggregate.start(&chunk[0], Timestamp::EPOCH);
        chunk[1..].iter().for_each(|value| aggregate.add(&mut partial, value, Timestamp::EPOCH));
        partial
    });
    let total = partials.reduce(|mut total, later| {
        aggregate.merge(&mut total, &later);
        total
    });
    aggregate.finish(total.unwrap()).unwrap()
}

fn itself(value: &f64) -> f64 {
    *value
}

#[test]
fn the_mean_of_finite_values_is_finite() {
    const MAX: f64 = f64::MAX;
    for (values, mean) in [
        ([MAX; 4], MAX),
        ([MAX, MAX, 0.0, 0.0], MAX / 2.0),
        ([MAX, MAX, -MAX, -MAX], 0.0),
        ([5e-324; 4], 5e-324),
        ([1.0, f64::INFINITY, 1.0, 1.0], f64::INFINITY),
    ] {
        for part in 1..=4 {
            assert_eq!(in_parts(&agg::mean(itself), &values, part), mean, "{values:?}");
        }
    }
}

#[test]
fn variance_keeps_its_digits_far_from_zero() {
    let values = [4.0, 7.0, 13.0, 16.0].map(|value| value + 1e9);
    for part in 1..=4 {
        assert!((in_parts(&agg::variance(itself), &values, part) - 30.0).abs() < 1e-6);
    }
    assert!(in_parts(&agg::variance(itself), &[5.0], 1).is_nan());
}

#[test]
fn quantiles_are_within_one_percent_and_top_k_is_exact_however_they_are_split() {
    const FRACTIONS: [f64; 5] = [0.0, 0.25, 0.5, 0.875, 1.0];
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let value = |_| (random.f64() - 0.3) * 10f64.powi(random.i32(-1..2));
        let values: Vec<_> = (0..2000).map(value).collect();
        let both = (agg::quantiles(FRACTIONS, itself), agg::top_k(3, itself));
        let (quantiles, top) = in_parts(&both, &values, values.len());
        assert_eq!(in_parts(&both, &values, 7), (quantiles.clone(), top.clone()), "seed {seed}");
        let mut sorted = values;
        sorted.sort_by(f64::total_cmp);
        assert_eq!(top, [sorted[1999], sorted[1998], sorted[1997]], "seed {seed}");
        for (fraction, found) in FRACTIONS.into_iter().zip(quantiles) {
            let exact = sorted[((fraction * 2000.0) as usize).max(1) - 1];
            assert!(
                (found - exact).abs() <= 0.01 * exact.abs(),
                "seed {seed}: {found} for {exact}"
            );
        }
    }
}

#[test]
fn a_nan_has_the_same_effect_wherever_it_comes() {
    let all =
        (agg::min(itself), agg::max(itself), agg::quantiles([0.5], itself), agg::top_k(2, itself));
    for place in 0..3 {
        let mut values = vec![1.0, 2.0];
        values.insert(place, f64::NAN);
        let (min, max, median, top) = in_parts(&all, &values, 2);
        assert!([min, max, median[0], top[0]].iter().all(|value| value.is_nan()) && top[1] == 2.0);
    }
}

#[test]
fn only_a_sum_that_ends_too_large_is_an_error() {
    let values = Stream::from_iter([100i8, 100, -100, 100, 100, 100]);
    let mut harness =
        Harness::new(&values.window(Window::count(3)).aggregate(agg::sum(|n: &i8| *n)));
    assert!(error_of(&mut harness).to_string().contains("does not fit in `i8`"));
    assert_eq!(fired(&harness), [(0, 0, 100)]);
}

#[test]
fn a_plan_shows_the_lateness_the_window_and_the_aggregates() {
    let timed = Stream::<Row>::from_iter([]).event_time(time_of, millis(1500)).idle_after(secs(2));
    let window = Window::sliding(secs(600), secs(60)).offset(secs(5));
    let results = timed.window(window).aggregate((agg::count(), agg::mean(value_of)));
    assert_eq!(
        crate::graph::FlowGraph::new([results.port()]).unwrap().to_string(),
        "from_iter -> event_time(lateness = 1s 500ms, idle_after = 2s) -> key_by \
         -> window(sliding 10m every 1m offset 5s: count, mean)"
    );
}

//! A window split into partials and their combination equals the whole.

use super::*;
use crate::window::Splittable;
use crate::{Window, agg, secs};

type Results = Stream<Windowed<bool, (u64, f64)>>;

/// The same windows over the merged inputs, whole and split.
fn whole_and_split(inputs: &[Stream<Row>], window: Window) -> [Results; 2] {
    let key_of = |row: &Row| row.1 > 5.0;
    let merged = Stream::merge_all(inputs.to_vec()).key_by(key_of);
    let whole = merged.window(window).aggregate((agg::count(), agg::sum(value_of)));
    let node = whole.port().node().clone();
    let facet = node.facet::<Splittable>().unwrap();
    let partials = inputs.iter().map(|input| {
        Stream::<()>::from_node(facet.partial(&node), vec![input.key_by(key_of).port().clone()])
    });
    let ports: Vec<_> = partials.map(|partial| partial.port().clone()).collect();
    let mut merge = crate::graph::Node::new("merge", || crate::ops::Forward);
    merge.outputs = ports[0].node().outputs.clone();
    let merged = crate::graph::Port::new(merge, ports);
    [whole.into(), Stream::from_node(facet.combining(&node, inputs.len()), vec![merged])]
}

#[test]
fn results_and_late_counts_are_equal_also_with_idle_inputs() {
    let mut late_in_all = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = |number: u64| {
            let (mut arrival, mut time) = (number + 1, random.i64(-20..20));
            let rows = (0..30).map(|_| {
                // No two inputs send at once, and none at a tick.
                arrival +=
                    10 * if random.u8(..8) == 0 { random.u64(100..900) } else { random.u64(1..9) };
                time += random.i64(0..3);
                (millis(arrival), (time - random.i64(0..4), f64::from(random.u8(..10))))
            });
            let rows = Script::new(rows).complete(secs(100 + number)).live();
            rows.event_time(time_of, secs(2)).idle_after(secs(1)).into()
        };
        let inputs = [input(0), input(1), input(2)];
        let window = Window::sliding(secs(random.u64(1..12)), secs(random.u64(1..8)));
        let [whole, split] = whole_and_split(&inputs, window).map(|results| {
            let mut harness = Harness::new(&results);
            (harness.run_to_end().recording(), harness.node("window").late)
        });
        assert_eq!(whole, split, "seed {seed}");
        late_in_all += whole.1;
    }
    assert!(late_in_all > 0);
}

#[test]
fn only_commutative_windows_in_stream_time_can_be_split() {
    let (rows, window) = (Stream::<Row>::from_iter([]), Window::tumbling(secs(1)));
    let splits = |port: &crate::graph::Port| port.node().facet::<Splittable>().is_some();
    assert!(splits(rows.window(window).aggregate(agg::max(value_of)).port()));
    assert!(!splits(rows.window(window).aggregate((agg::count(), agg::last(value_of))).port()));
    let per_key = rows.key_by(|row| row.0).event_time(time_of, secs(0));
    assert!(!splits(per_key.window(window).aggregate(agg::count()).port()));
}

use serde_json::Value;

use super::*;

/// The line and the picture that `sink` shows after these batches, each at its millisecond.
fn shown<T: rhea_core::Data, V: View<T>>(
    sink: impl rhea_core::ops::Sink<T, Writer = Showing<V>>,
    batches: impl IntoIterator<Item = (i64, Vec<T>)>,
) -> (Value, Bytes) {
    let mut view = lock(&sink.open().unwrap().view).clone();
    for (at, mut items) in batches {
        view.absorb(&mut items, Timestamp::from_millis(at));
    }
    let mut line = view.render();
    let picture = line.split_off(line.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    (serde_json::from_slice(&line).unwrap(), picture)
}

#[test]
fn a_plot_keeps_a_spike_and_forgets_the_oldest_points() {
    let steady = (0..1000).map(|step| (step * 100, vec![1.0]));
    let (view, _) = shown(plot("a"), steady.chain([(99_950, vec![9.0, f64::NAN, 2.0])]));
    let points = view["lines"][0][1].as_array().unwrap();
    assert_eq!(points.len(), plot::MOST_POINTS);
    assert_eq!(points[points.len() - 1], serde_json::json!([99_900, 2.0, 1.0, 9.0]));
    assert_eq!(view["left_out"], 1);
}

#[test]
fn a_plot_has_a_bounded_number_of_lines_with_bounded_names() {
    let readings = (0..20).map(|n| (format!("{n}{}", "é".repeat(1000)), n)).collect();
    let (view, _) = shown(plot("a"), [(0, readings)]);
    assert_eq!(view["lines"].as_array().unwrap().len(), plot::MOST_LINES);
    assert_eq!(view["left_out"], 12);
    assert!(view.to_string().len() < 2000);
}

#[test]
fn a_gauge_shows_the_last_value_and_refuses_an_empty_range() {
    let last = |values| shown(gauge("a", 0.0..=1.0), [(0, values)]).0["value"].clone();
    assert_eq!(last(vec![Some(0.25), Some(0.5)]), 0.5);
    assert_eq!(last(vec![Some(0.25), None]), Value::Null);
    let refused = rhea_core::ops::Sink::<f64>::open(&gauge("a", 1.0..=1.0)).err().unwrap();
    assert_eq!(refused.cause(), "a gauge cannot span 1.0..=1.0");
}

#[test]
fn a_full_tree_still_moves_the_children_that_it_has() {
    let branch = |parent: &str, child: usize| (parent.to_owned(), child.to_string());
    let many = (0..tree::MOST_BRANCHES + 5).map(|child| branch("old", child));
    let (view, _) = shown(tree("a"), [(0, many.collect()), (1, vec![branch("new", 0)])]);
    assert_eq!(view["parents"][0], serde_json::json!(["0", "new"]));
    assert_eq!(view["left_out"], 5);
}

#[test]
fn a_large_picture_is_made_small_and_one_that_is_none_is_explained() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise = std::iter::repeat_with(|| random.u8(..)).take(2600 * 20 * 3);
    let pixels = Pixels::new(2600, 20, noise.collect::<Vec<_>>()).unwrap();
    let (_, file) = shown(image("a"), [(0, vec![pixels])]);
    assert_eq!(::image::load_from_memory(&file).unwrap().width(), 1280);
    assert_eq!(shown(image("a"), [(0, vec![file.clone()])]).1, file);

    let padded = Bytes::from([&file[..], &[0; image::LARGEST_FILE]].concat());
    assert!((1..image::LARGEST_FILE).contains(&shown(image("a"), [(0, vec![padded])]).1.len()));

    let (view, file) = shown(image("a"), [(0, vec![Bytes::from("<svg onload='alert(1)'/>")])]);
    assert_eq!(view["error"], "the item is neither a JPEG nor a PNG file");
    assert!(file.is_empty());
}

//! How well the `vivaldi` profiler estimates the round trips that it does not probe.

use std::time::Duration;

use rhea::config::{Config, Machine};
use rhea::strategy::{Basis, Profiler};
use rhea_strategies::profiler::Vivaldi;

use crate::data;
use crate::measure::Spread;
use crate::table::Table;

/// Each matrix, with its unit in seconds. A zero stands for no answer.
const MATRICES: [(&str, f64); 2] = [("planetlab-490", 1e-3), ("seattle-99", 1.0)];

pub fn run(table: &mut Table) {
    for (name, unit) in MATRICES {
        let Some(path) = data::find(&format!("rtt/{name}.tsv")) else { continue };
        let text = std::fs::read_to_string(path).expect("the matrix can be read");
        let number = |field: &str| field.parse::<f64>().expect("a field is a number") * unit;
        let matrix: Vec<Vec<f64>> =
            text.lines().map(|row| row.split_whitespace().map(number).collect()).collect();
        let truth = |a: &str, b: &str| {
            let [a, b] = [a, b].map(|name| name.parse::<usize>().expect("machines are numbered"));
            Some(matrix[a][b]).filter(|&seconds| seconds > 0.0)
        };

        let mut config = Config::default();
        config.machines =
            (0..matrix.len()).map(|n| (format!("{n:04}"), Machine::default())).collect();
        config.coordinator = "0000".into();
        let vivaldi = Vivaldi::default();
        let samples: Vec<_> = (vivaldi.probes(&config).into_iter())
            .map(|probe| match truth(&probe.from, &probe.to) {
                Some(seconds) => probe.answered(Duration::from_secs_f64(seconds)),
                None => probe.lost(),
            })
            .collect();
        let distances = vivaldi.distances(&config, &samples);
        let estimated = distances.iter().filter(|pair| pair.3 == Basis::Estimated);
        let pairs: Vec<_> = estimated
            .filter_map(|(a, b, rtt, _)| Some((rtt.as_secs_f64(), truth(a, b)?)))
            .collect();

        let error = |guess: &dyn Fn(f64) -> f64| {
            Spread::of(pairs.iter().map(|&(estimate, truth)| (guess(estimate) / truth - 1.0).abs()))
                .median()
        };
        let typical =
            Spread::of(samples.iter().filter_map(|sample| Some(sample.rtt?.as_secs_f64())))
                .median();
        let (ours, flat) = (error(&|estimate| estimate), error(&|_| typical));
        let probed = 200.0 * samples.len() as f64 / (matrix.len() * (matrix.len() - 1)) as f64;
        table.row(
            format!("Median error of unprobed RTTs, {name} ({probed:.0}% of pairs probed)"),
            format!("{:.1}%", ours * 100.0),
            format!("guessing the median: {:.1}%", flat * 100.0),
            format!("{:.2}", ours / flat),
            "the thesis quotes 11%",
        );
    }
}

use std::collections::BTreeSet;
use std::time::Duration;

use rhea_core::config::{Config, Machine, Rtt};
use rhea_core::strategy::{Basis, Probe, Profiler};

use super::ping::FEW_MACHINES;
use super::{Ping, Static, Vivaldi};

fn name(machine: usize) -> String {
    format!("m{machine:03}")
}

fn number(name: &str) -> usize {
    name[1..].parse().unwrap()
}

fn fleet(machines: usize) -> Config {
    let mut config = Config::default();
    config.machines = (0..machines).map(|i| (name(i), Machine::default())).collect();
    config.coordinator = name(0);
    config
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[test]
fn ping_probes_each_pair_once_while_machines_are_few() {
    let probes = Ping.probes(&fleet(FEW_MACHINES));
    let pairs: BTreeSet<_> = probes.iter().map(|p| BTreeSet::from([&p.from, &p.to])).collect();
    assert_eq!(probes.len(), FEW_MACHINES * (FEW_MACHINES - 1) / 2);
    assert_eq!(pairs.len(), probes.len());
    assert_eq!(Ping.probes(&fleet(1)), []);
}

#[test]
fn probes_grow_with_the_fleet_and_not_its_square() {
    assert!(Ping.probes(&fleet(500)).len() <= 500 * 17);
}

#[test]
fn the_least_measurement_replaces_the_configured_time() {
    let mut config = fleet(3);
    config.rtt = vec![Rtt::new(name(0), name(1), ms(40)), Rtt::new(name(2), name(0), ms(70))];
    let samples = [
        Probe::new(name(0), name(1)).answered(ms(9)),
        Probe::new(name(1), name(0)).answered(ms(5)),
        Probe::new(name(0), name(1)).lost(),
        Probe::new(name(0), "stranger").answered(ms(1)),
    ];
    let distances = Ping.distances(&config, &samples);
    assert_eq!(distances.get(&name(1), &name(0)), Some((ms(5), Basis::Measured)));
    assert_eq!(distances.get(&name(0), &name(2)), Some((ms(70), Basis::Configured)));
    assert_eq!(distances.iter().count(), 2);
    assert!((0..3).all(|machine| distances.is_reachable(&name(machine))));

    assert_eq!(Static.probes(&config), []);
    let believed = Static.distances(&config, &samples);
    assert_eq!(believed.get(&name(0), &name(1)), Some((ms(40), Basis::Configured)));
}

#[test]
fn only_machines_that_never_answer_are_unreachable() {
    for (machines, up) in [(2, 1), (5, 3), (200, 2)] {
        let config = fleet(machines);
        let samples: Vec<_> =
            (Ping.probes(&config).into_iter())
                .map(|p| {
                    if number(&p.from).max(number(&p.to)) < up {
                        p.answered(ms(3))
                    } else {
                        p.lost()
                    }
                })
                .collect();
        let distances = Ping.distances(&config, &samples);
        for machine in 0..machines {
            assert_eq!(
                distances.is_reachable(&name(machine)),
                machine < up,
                "{machine}/{machines}"
            );
        }
    }
}

#[test]
fn vivaldi_estimates_the_pairs_that_it_did_not_probe() {
    let mut random = fastrand::Rng::with_seed(7);
    let sites: Vec<[f64; 3]> =
        (0..100).map(|_| [random.f64() * 0.2, random.f64() * 0.1, random.f64() * 0.02]).collect();
    let truth = |a: &str, b: &str| {
        let (a, b) = (sites[number(a)], sites[number(b)]);
        (a[0] - b[0]).hypot(a[1] - b[1]) + a[2] + b[2]
    };
    let (config, vivaldi) = (fleet(100), Vivaldi::default());
    let samples: Vec<_> = (vivaldi.probes(&config).into_iter())
        .map(|p| p.clone().answered(Duration::from_secs_f64(truth(&p.from, &p.to))))
        .collect();
    let distances = vivaldi.distances(&config, &samples);
    assert_eq!(distances, vivaldi.distances(&config, &samples));
    let mut errors: Vec<f64> = (distances.iter().filter(|pair| pair.3 == Basis::Estimated))
        .map(|(a, b, rtt, _)| (rtt.as_secs_f64() / truth(a, b) - 1.0).abs())
        .collect();
    errors.sort_by(f64::total_cmp);
    assert_eq!(errors.len() + samples.len(), 100 * 99 / 2);
    assert!(errors[errors.len() / 2] < 0.03, "median error {}", errors[errors.len() / 2]);
}

#[test]
fn vivaldi_survives_times_of_zero() {
    let (config, vivaldi) = (fleet(20), Vivaldi::with_peers(2));
    let samples: Vec<_> = vivaldi.probes(&config).into_iter().map(|p| p.answered(ms(0))).collect();
    let distances = vivaldi.distances(&config, &samples);
    assert_eq!(distances.iter().filter(|pair| pair.2 == ms(0)).count(), 20 * 19 / 2);
}

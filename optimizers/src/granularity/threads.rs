//! Joins or splits each machine's fragments to fit its threads.

use std::collections::{BTreeMap, BTreeSet};

use rhea_core::graph::NodeId;
use rhea_core::strategy::{Assignments, Survey};

use crate::estimate::rate;
use crate::fragments::is_decoupled;

/// The most fragments on a machine that does not say how many threads it has.
const DEFAULT_THREADS: usize = 16;
/// A split must take this many CPU seconds off a thread for each item that it hands over, which
/// is well above what the hand-over costs.
const WORTH_A_THREAD: f64 = 1e-6;

/// The nodes of one fragment, upstream first.
type Fragment = Vec<NodeId>;

pub(super) fn fit(survey: Survey<'_>, assignments: &mut Assignments) {
    let mut machines = BTreeMap::<String, BTreeMap<usize, Fragment>>::new();
    for id in survey.graph.order() {
        let place = &assignments[&id];
        machines
            .entry(place.machine.clone())
            .or_default()
            .entry(place.fragment)
            .or_default()
            .push(id);
    }
    let inseparable = survey.graph.inseparable();
    for (machine, fragments) in machines {
        let mut fragments: Vec<Fragment> = fragments.into_values().collect();
        let threads = survey.config.machines[&machine].threads;
        join(survey, &mut fragments, threads.unwrap_or(DEFAULT_THREADS).max(1));
        while fragments.len() < threads.unwrap_or(0) && split(survey, &inseparable, &mut fragments)
        {
        }
        for (number, fragment) in fragments.iter().enumerate() {
            for id in fragment {
                assignments.entry(*id).and_modify(|assignment| assignment.fragment = number);
            }
        }
    }
}

fn load(survey: Survey<'_>, nodes: &[NodeId]) -> f64 {
    nodes.iter().map(|id| survey.estimates[id].cores).sum()
}

/// Joins the lightest fragments until there are `threads`. Branches that are allowed to be slow
/// are joined to the others last.
fn join(survey: Survey<'_>, fragments: &mut Vec<Fragment>, threads: usize) {
    let may_be_slow = |fragment: &Fragment| {
        let mut inputs = fragment.iter().flat_map(|&id| survey.graph.inputs(id));
        inputs.any(|edge| is_decoupled(survey.graph, edge))
    };
    let mut weighed: Vec<_> =
        fragments.drain(..).map(|f| (may_be_slow(&f), load(survey, &f), f)).collect();
    while weighed.len() > threads {
        weighed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let alike = |b: usize| Some(((0..b).find(|&a| weighed[a].0 == weighed[b].0)?, b));
        let (a, b) = (1..weighed.len()).find_map(alike).unwrap_or((0, 1));
        let (_, load, nodes) = weighed.remove(b);
        weighed[a].1 += load;
        weighed[a].2.extend(nodes);
    }
    fragments.extend(weighed.into_iter().map(|(.., fragment)| fragment));
}

/// Cuts in two the fragment where that takes most work off a thread. Returns whether any cut paid.
fn split(survey: Survey<'_>, inseparable: &[Vec<NodeId>], fragments: &mut Vec<Fragment>) -> bool {
    let cuts = fragments.iter().enumerate().filter_map(|(number, fragment)| {
        best_cut(survey, inseparable, fragment).map(|(at, relief)| (number, at, relief))
    });
    let Some((number, at, _)) = cuts.max_by(|a, b| a.2.total_cmp(&b.2)) else { return false };
    let rest = fragments[number].split_off(at);
    fragments.push(rest);
    true
}

/// Where to cut `fragment` most evenly, and the load of the lighter part.
fn best_cut(
    survey: Survey<'_>,
    inseparable: &[Vec<NodeId>],
    fragment: &[NodeId],
) -> Option<(usize, f64)> {
    let position: BTreeMap<NodeId, usize> =
        fragment.iter().enumerate().map(|(at, &id)| (id, at)).collect();
    let mut forbidden = BTreeSet::new();
    for set in inseparable {
        let positions = set.iter().filter_map(|id| position.get(id).copied());
        forbidden.extend(
            positions.clone().min().zip(positions.max()).into_iter().flat_map(|(a, b)| a + 1..=b),
        );
    }
    let (total, mut before, mut handed_over) = (load(survey, fragment), 0.0, 0.0);
    let mut best: Option<(usize, f64)> = None;
    for (at, &id) in (1..fragment.len()).zip(fragment) {
        before += survey.estimates[&id].cores;
        for edge in
            survey.graph.outputs(id).into_iter().filter(|edge| position.contains_key(&edge.to))
        {
            handed_over += rate(survey.estimates, edge);
        }
        for edge in
            survey.graph.inputs(id).into_iter().filter(|edge| position.contains_key(&edge.from))
        {
            handed_over -= rate(survey.estimates, edge);
        }
        let relief = before.min(total - before);
        let pays = relief > handed_over.max(1.0) * WORTH_A_THREAD && !forbidden.contains(&at);
        if pays && best.is_none_or(|best| relief > best.1) {
            best = Some((at, relief));
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::time::Duration;

    use rhea_core::config::{Config, Delivery};
    use rhea_core::{Stream, Terminal};

    use crate::Planned;
    use crate::testing::*;

    fn on_threads(threads: Option<usize>, sinks: &[Terminal]) -> Planned {
        let mut config = Config::default();
        machine(&mut config, Config::ONLY_MACHINE).threads = threads;
        plan(sinks, &config)
    }

    fn fragments(planned: &Planned) -> usize {
        planned.plan.assignments.values().collect::<BTreeSet<_>>().len()
    }

    fn heavy(stream: &Stream<u64>, name: &str) -> Stream<u64> {
        stream.map(|n| n + 1).name(name).hint_cost(Duration::from_micros(20))
    }

    #[test]
    fn separate_flows_are_joined_to_fit() {
        let sinks: Vec<_> = (0..20).map(|_| sink(&numbers())).collect();
        let counts = [Some(1), Some(3), Some(64), None].map(|n| fragments(&on_threads(n, &sinks)));
        assert_eq!(counts, [1, 3, 20, 16]);
    }

    #[test]
    fn heavy_nodes_get_threads_of_their_own_and_light_ones_do_not() {
        let sinks = [sink(&heavy(&heavy(&numbers(), "first").map(|n| n), "second"))];
        let planned = on_threads(Some(4), &sinks);
        assert_eq!(fragments(&planned), 2);
        assert_ne!(place(&planned, "first"), place(&planned, "second"));
        assert_eq!(fragments(&on_threads(Some(1), &sinks)), 1);
        assert_eq!(fragments(&on_threads(Some(4), &[sink(&numbers().map(|n| n))])), 1);
    }

    #[test]
    fn a_stretch_that_stays_together_is_not_split() {
        let both = in_group(heavy(&in_group(heavy(&numbers(), "first")), "second"));
        assert_eq!(fragments(&on_threads(Some(4), &[sink(&both)])), 1);
    }

    #[test]
    fn a_branch_that_may_be_slow_is_the_last_to_share_a_thread() {
        let source = numbers();
        let log = sink(&source.map(|n| n).delivery(Delivery::Latest)).name("log");
        let sinks = [sink(&source).name("brake"), log, sink(&numbers()).name("lamp")];
        let planned = on_threads(Some(2), &sinks);
        assert_ne!(place(&planned, "brake"), place(&planned, "log"));
        assert_eq!(place(&planned, "brake"), place(&planned, "lamp"));
    }
}

//! The driver: it owns the order of the passes, their bounds, and the checks between them.

use std::sync::Arc;

use rhea_core::config::Config;
use rhea_core::graph::{FlowGraph, NodeId};
use rhea_core::plan::{Plan, Rewrite};
use rhea_core::pool::Pool;
use rhea_core::status::Status;
use rhea_core::strategy::{Assignments, Distances, Optimizer, Rule, Survey, When};
use rhea_core::{Error, Result};

use crate::estimate::{anchor_hints, estimate};
use crate::network::Network;
use crate::placement::{machines_of, problem};
use crate::planned::Planned;
use crate::solver::Score;
use crate::units::{self, unplaced};
use crate::{Filtering, Granularity, Placement, fleet, fragments, measured, pools};

/// Pricing an alternative places the whole graph again. This many nodes are placed for that in
/// all, so that a large graph is planned in bounded time.
const PRICING_BUDGET: usize = 2_000;
/// An alternative runs a closure twice, so it must save this share of the links that it changes.
const LEAST_SAVING: f64 = 0.05;

/// Makes plans with a list of passes, and replays them.
#[derive(Clone, Default)]
pub struct Planner {
    passes: Vec<(String, Arc<dyn Optimizer>)>,
    report: Option<Status>,
    ignores_cost: bool,
}

/// A rule, with the name of its pass.
type Named<'a> = (&'a str, Box<dyn Rule>);

/// A graph and the rewrites that made it.
#[derive(Clone)]
struct Draft {
    graph: FlowGraph,
    rewrites: Vec<Rewrite>,
    /// The names that the nodes of each rewrite had then.
    names: Vec<Vec<String>>,
}

impl Planner {
    /// A planner with these passes, each under its name, in the order they run.
    pub fn new(passes: impl IntoIterator<Item = (String, Arc<dyn Optimizer>)>) -> Self {
        Self { passes: passes.into_iter().collect(), ..Self::default() }
    }

    /// The built-in passes under their names, in their usual order.
    pub fn built_in() -> Vec<(String, Arc<dyn Optimizer>)> {
        vec![
            ("filtering".into(), Arc::new(Filtering)),
            ("granularity".into(), Arc::new(Granularity)),
            ("placement".into(), Arc::new(Placement)),
        ]
    }

    /// Has what an earlier run measured take the place of hints and defaults.
    #[must_use]
    pub fn with_report(self, report: Status) -> Self {
        Self { report: Some(report), ..self }
    }

    /// Applies every rule that is sound, whether or not it pays. This is for testing rules.
    #[must_use]
    pub fn ignoring_cost(self) -> Self {
        Self { ignores_cost: true, ..self }
    }

    /// Plans the program's `graph` for the machines of `config`. The same arguments always give the
    /// same plan.
    pub fn plan(
        &self,
        graph: &FlowGraph,
        config: &Config,
        distances: &Distances,
    ) -> Result<Planned> {
        let (listed, config) = (config, &fleet::as_machines(graph, config)?);
        // Before any rewrite, so that an error is about the nodes that the user wrote.
        units::units(graph, config, distances)?;
        rhea_core::durable::check_program(graph, config)?;
        let mut before = graph.clone();
        if let Some(report) = &self.report {
            measured::learn(&mut before, report);
        }
        fleet::settle_junctions(&mut before, listed, config)?;
        anchor_hints(&mut before);

        let rules = self.rules();
        let mut draft = Draft { graph: before.clone(), rewrites: Vec::new(), names: Vec::new() };
        let unpriced = |when| when == When::Always || when == When::AcrossLink && self.ignores_cost;
        draft.settle(&rules, |rule, _| unpriced(rule.when()))?;
        let mut assignments = self.choose_alternatives(&mut draft, &rules, config, distances)?;

        fragments::by_connection(&draft.graph, &mut assignments);
        self.assign(
            &draft.graph,
            config,
            distances,
            &mut assignments,
            |pass, survey, assignments| pass.divide(survey, assignments),
        )?;
        pools::isolate(&Pool::all(&draft.graph, config)?, &mut assignments);
        fragments::renumber(&draft.graph, &mut assignments);
        draft.settle(&rules, |rule, nodes| {
            let together =
                nodes.windows(2).all(|pair| assignments.get(&pair[0]) == assignments.get(&pair[1]));
            rule.when() == When::WithinFragment && together
        })?;

        let mut plan = Plan::default();
        (plan.rewrites, plan.assignments) = (draft.rewrites, assignments);
        plan.check(&draft.graph)?;
        rhea_core::durable::check_plan(&draft.graph, &plan, config)?;
        let (config, distances) = (config.clone(), distances.clone());
        Ok(Planned {
            plan,
            graph: draft.graph,
            before,
            rewritten_names: draft.names,
            config,
            distances,
        })
    }

    /// The graph that `plan` runs, made from the program's `graph` by the plan's rewrites.
    pub fn replay(&self, graph: &FlowGraph, plan: &Plan) -> Result<FlowGraph> {
        self.replay_watched(graph, plan, &mut |_, _| {})
    }

    /// The same, showing `watch` each rewrite with the graph that it is about to change.
    #[doc(hidden)]
    pub fn replay_watched(
        &self,
        graph: &FlowGraph,
        plan: &Plan,
        watch: &mut dyn FnMut(&FlowGraph, &Rewrite),
    ) -> Result<FlowGraph> {
        let refuse = |rewrite: &Rewrite, why: &str| {
            Error::new(format!(
                "the plan applies `{}` of pass `{}`, which {why}",
                rewrite.rule, rewrite.pass
            ))
            .help("run the same program with the same optimizers on every machine")
        };
        let rules = self.rules();
        let mut graph = graph.clone();
        for rewrite in &plan.rewrites {
            let named = rules
                .iter()
                .find(|(pass, rule)| *pass == rewrite.pass && rule.name() == rewrite.rule);
            let (_, rule) = named.ok_or_else(|| refuse(rewrite, "this machine does not have"))?;
            let at = rewrite.nodes.first().filter(|&&at| graph.get(at).is_some());
            if at.and_then(|&at| rule.find(&graph, at)).as_ref() != Some(&rewrite.nodes) {
                return Err(refuse(rewrite, "does not fit this machine's graph"));
            }
            watch(&graph, rewrite);
            rule.apply(&mut graph, &rewrite.nodes);
        }
        graph.check()?;
        plan.check(&graph)?;
        Ok(graph)
    }

    fn rules(&self) -> Vec<Named<'_>> {
        let passes = self.passes.iter();
        passes
            .flat_map(|(name, pass)| {
                pass.rules().into_iter().map(move |rule| (name.as_str(), rule))
            })
            .collect()
    }

    /// Applies the alternatives that make placement cheaper, and returns the last placement.
    fn choose_alternatives(
        &self,
        draft: &mut Draft,
        rules: &[Named<'_>],
        config: &Config,
        distances: &Distances,
    ) -> Result<Assignments> {
        let mut best = self.place(&draft.graph, config, distances)?;
        let mut trials = (PRICING_BUDGET / draft.graph.len().max(1)).max(2);
        let alternatives = || rules.iter().filter(|(_, rule)| rule.when() == When::AcrossLink);
        for start in draft.graph.order().into_iter().rev() {
            // One step may pay only with those that it allows, as a filter that passes a map and
            // then a merge does. So each trial goes on from the nodes that the last step added.
            let (mut trial, mut leads) = (None::<Draft>, vec![start]);
            while let Some(at) = leads.pop().filter(|_| best.score.cost > 0.0 && trials > 0) {
                let graph = &trial.as_ref().unwrap_or(draft).graph;
                let found = alternatives().find_map(|named| {
                    Some((named, named.1.find(graph, graph.get(at).map(|_| at)?)?))
                });
                let Some((named, nodes)) = found else { continue };
                let old = graph.clone();
                let trial = trial.get_or_insert_with(|| draft.clone());
                trial.apply(named, nodes)?;
                trial.settle(rules, |rule, _| rule.when() == When::Always)?;
                let is_new =
                    |&id: &NodeId| old.get(id).is_none_or(|node| node.name != trial.graph[id].name);
                leads.extend(trial.graph.ids().filter(|id| is_new(id) || *id == at));
                trials -= 1;
                let placed = self.place(&trial.graph, config, distances)?;
                if placed.is_worth_more_than(&best) {
                    (*draft, best) = (trial.clone(), placed);
                }
            }
        }
        Ok(best.assignments)
    }

    fn place(&self, graph: &FlowGraph, config: &Config, distances: &Distances) -> Result<Placed> {
        let units = units::units(graph, config, distances)?;
        let mut assignments = unplaced(&units, config);
        self.assign(graph, config, distances, &mut assignments, |pass, survey, assignments| {
            pass.place(survey, assignments)
        })?;
        let (estimates, network) = (estimate(graph), Network::new(config, distances));
        let problem = problem(Survey::new(graph, config, distances, &estimates), &units, &network);
        let machines = machines_of(&units, &network, &assignments);
        let prices = problem.prices(&machines).filter(|&price| price > 0.0).collect();
        Ok(Placed { assignments, score: problem.score(&machines), prices })
    }

    /// Lets each pass change `assignments`, and checks what it did.
    fn assign(
        &self,
        graph: &FlowGraph,
        config: &Config,
        distances: &Distances,
        assignments: &mut Assignments,
        change: impl Fn(&dyn Optimizer, Survey<'_>, &mut Assignments) -> Result<()>,
    ) -> Result<()> {
        let (units, estimates) = (units::units(graph, config, distances)?, estimate(graph));
        for (name, pass) in &self.passes {
            change(&**pass, Survey::new(graph, config, distances, &estimates), assignments)?;
            units::check(graph, &units, config, assignments)
                .map_err(|error| faulty(name, error.cause()))?;
        }
        Ok(())
    }
}

/// The machines for one graph, and what they come to.
struct Placed {
    assignments: Assignments,
    score: Score,
    /// The cost of each link.
    prices: Vec<f64>,
}

impl Placed {
    fn is_worth_more_than(&self, other: &Self) -> bool {
        let mut changed = other.prices.clone();
        for price in &self.prices {
            if let Some(same) = changed.iter().position(|old| old == price) {
                changed.swap_remove(same);
            }
        }
        let margin = LEAST_SAVING * changed.iter().sum::<f64>();
        self.score.beats(Score { cost: other.score.cost - margin, ..other.score })
    }
}

impl Draft {
    /// Applies the rules that `accept` allows until none is found.
    fn settle(
        &mut self,
        rules: &[Named<'_>],
        accept: impl Fn(&dyn Rule, &[NodeId]) -> bool,
    ) -> Result<()> {
        // Enough for every node to pass every other.
        let limit = self.rewrites.len() + 100 + self.graph.len().pow(2);
        loop {
            let done = self.rewrites.len();
            for named @ (pass, rule) in rules {
                for at in self.graph.order() {
                    while let Some(nodes) =
                        self.graph.get(at).and_then(|_| rule.find(&self.graph, at))
                        && accept(&**rule, &nodes)
                    {
                        if nodes.first() != Some(&at)
                            || nodes.iter().any(|&id| self.graph.get(id).is_none())
                        {
                            let name = rule.name();
                            return Err(faulty(
                                pass,
                                &format!("`{name}` must find nodes of the graph, `at` first"),
                            ));
                        }
                        if self.rewrites.len() >= limit {
                            return Err(faulty(
                                pass,
                                &format!("`{}` never stops rewriting", rule.name()),
                            ));
                        }
                        self.apply(named, nodes)?;
                    }
                }
                if rule.when() == When::WithinFragment && self.rewrites.len() > done {
                    self.check(pass, &**rule)?;
                }
            }
            if self.rewrites.len() == done {
                return Ok(());
            }
        }
    }

    fn apply(&mut self, (pass, rule): &Named<'_>, nodes: Vec<NodeId>) -> Result<()> {
        self.names.push(nodes.iter().map(|&id| self.graph[id].name.clone()).collect());
        rule.apply(&mut self.graph, &nodes);
        // Such a rule marks a large share of the nodes and moves none, so one check after all will do.
        if rule.when() != When::WithinFragment {
            self.check(pass, &**rule)?;
        }
        self.rewrites.push(Rewrite {
            pass: (*pass).to_owned(),
            rule: rule.name().to_owned(),
            nodes,
        });
        Ok(())
    }

    fn check(&self, pass: &str, rule: &dyn Rule) -> Result<()> {
        let broke = |error| faulty(pass, &format!("`{}` broke the graph: {error}", rule.name()));
        self.graph.check().map_err(broke)
    }
}

fn faulty(pass: &str, cause: &str) -> Error {
    Error::new(format!("pass `{pass}` is faulty: {cause}"))
        .help(format!("remove `{pass}` from `optimizers` under [strategies] in rhea.toml"))
}

#[cfg(test)]
mod tests;

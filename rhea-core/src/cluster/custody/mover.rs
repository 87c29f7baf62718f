//! When the coordinator moves a unit, and where to: at once if its machine is lost, and with
//! hysteresis if another has become cheaper.

use std::collections::BTreeMap;
use std::time::Duration;

use super::super::control::Control;
use super::super::peer::Peer;
use crate::config::Machine;
use crate::durable::{Owners, Site, UnitPlan, Vault};
use crate::graph::FlowGraph;
use crate::strategy::Job;
use crate::{millis, secs};

/// How often the places are priced.
const PRICE_EVERY: Duration = secs(1);
/// The share of its traffic that a channel's estimate keeps at each pricing.
const MEMORY: f64 = 0.8;
/// A move must save this share of the cost, and this much round trip for the average byte...
const LEAST_SHARE: f64 = 0.3;
const LEAST_GAIN: Duration = millis(5);
/// ...for this long, and come this long after the unit's last.
const HOLD: Duration = secs(10);
const REST: Duration = secs(30);
/// The round trip that is assumed where none is known, so that known ones are preferred.
const UNKNOWN: Duration = secs(10);

#[derive(Default)]
pub(super) struct Mover {
    units: BTreeMap<String, Watch>,
    /// By channel, in bytes over the last few pricings.
    traffic: BTreeMap<String, f64>,
    next_pricing: Duration,
}

#[derive(Default)]
struct Watch {
    /// When its owner, which is away, is replaced. Past that it waits for a successor.
    lost_at: Option<Duration>,
    is_stranded: bool,
    /// A cheaper machine, and since when it has been.
    better: Option<(String, Duration)>,
    rests_until: Duration,
}

/// What the coordinator knows now.
pub(super) struct Survey<'a> {
    pub now: Duration,
    pub job: &'a Job,
    pub site: &'a Site,
    pub control: &'a Control,
}

pub(super) fn can_host(machine: &Machine, unit: &UnitPlan, graph: &FlowGraph) -> bool {
    let mut skills = unit.nodes.iter().flat_map(|&id| &graph[id].constraints.skills);
    unit.is_movable && skills.all(|skill| machine.offers(skill))
}

impl Mover {
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.units.values().filter(|watch| !watch.is_stranded).filter_map(|it| it.lost_at).min()
    }

    pub fn advance(&mut self, survey: &Survey<'_>, vault: &mut Vault) {
        let is_pricing = survey.now >= self.next_pricing;
        // Without traffic nothing is learnt, and no move pays.
        let has_traffic = is_pricing && !vault.traffic.is_empty();
        if is_pricing {
            self.next_pricing = survey.now + PRICE_EVERY;
        }
        if has_traffic {
            self.traffic.values_mut().for_each(|bytes| *bytes *= MEMORY);
            for (channel, bytes) in std::mem::take(&mut vault.traffic) {
                *self.traffic.entry(channel).or_default() += bytes as f64;
            }
        }
        for unit in survey.site.layout.units.iter().filter(|unit| unit.is_movable) {
            if !self.units.contains_key(&unit.name) {
                self.units.insert(unit.name.clone(), Watch::default());
            }
            let Some(watch) = self.units.get_mut(&unit.name) else { continue };
            let prices = Prices { survey, unit, owners: vault.owners(), traffic: &self.traffic };
            let successor = if survey.is_available(prices.owner()) {
                (watch.lost_at, watch.is_stranded) = (None, false);
                has_traffic.then(|| watch.improve(&prices)).flatten()
            } else {
                watch.replace(&prices)
            };
            if let Some(machine) = successor {
                *watch = Watch { rests_until: survey.now + REST, ..Watch::default() };
                vault.hand_over(&unit.name, &machine);
            }
        }
    }
}

impl Watch {
    /// The successor of an owner that is away, once it has had time to restart.
    fn replace(&mut self, prices: &Prices<'_>) -> Option<String> {
        let (Survey { now, job, .. }, unit, owner) =
            (prices.survey, &prices.unit.name, prices.owner());
        let has_met = prices.survey.peer(owner).is_some_and(|peer| peer.session.heard().is_some());
        let down_after = job.config.links.down_after;
        let grace = if has_met { down_after / 2 } else { down_after.saturating_mul(2) };
        if *now < *self.lost_at.get_or_insert(now.saturating_add(grace)) {
            return None;
        }
        let successor = prices.cheapest(|_| true).map(|(machine, _)| machine.to_owned());
        match &successor {
            Some(to) => tracing::warn!("machine `{owner}` is lost, so `{unit}` moves to `{to}`"),
            None if !self.is_stranded => tracing::warn!(
                "machine `{owner}` is lost, and no other that is up can run `{unit}`; waiting for one"
            ),
            None => {}
        }
        self.is_stranded = true;
        successor
    }

    /// A machine that has been cheaper than the owner for long enough.
    fn improve(&mut self, prices: &Prices<'_>) -> Option<String> {
        let (Survey { now, job, site, .. }, owner) = (prices.survey, prices.owner());
        // What else fills a machine's `cpu` is not known here, so a costly node is not added to it.
        let is_costly = prices.unit.nodes.iter().any(|&id| site.graph[id].hints.cost.is_some());
        let has_room =
            |machine: &Machine| !is_costly || (machine.cpu.is_none() && machine.threads.is_none());
        let present = prices.delay_on(owner);
        let unknown = |far: &str| f64::from(prices.survey.round_trip(owner, far).is_none());
        let is_known = prices.by_traffic(unknown) < 0.5;
        let pays = |&(_, delay): &(&str, f64)| {
            is_known && present - delay >= (present * LEAST_SHARE).max(LEAST_GAIN.as_secs_f64())
        };
        let is_placed = job.config.strategies.optimizers.iter().any(|pass| pass == "placement");
        let Some((best, delay)) = prices.cheapest(has_room).filter(|it| is_placed && pays(it))
        else {
            self.better = None;
            return None;
        };
        self.better.take_if(|(machine, _)| machine != best);
        let (_, since) = self.better.get_or_insert((best.to_owned(), *now));
        (*now >= (*since + HOLD).max(self.rests_until)).then(|| {
            let (unit, [from, to]) = (&prices.unit.name, [present, delay].map(|it| it * 1e3));
            tracing::info!(
                "`{unit}` moves from machine `{owner}` to `{best}`, where its links' round trips \
                 come to {to:.0} ms in place of {from:.0} ms"
            );
            best.to_owned()
        })
    }
}

/// What one unit would cost on each machine.
struct Prices<'a> {
    survey: &'a Survey<'a>,
    unit: &'a UnitPlan,
    owners: &'a Owners,
    traffic: &'a BTreeMap<String, f64>,
}

impl<'a> Prices<'a> {
    fn owner(&self) -> &'a str {
        &self.owners.units[&self.unit.name].machine
    }

    fn cheapest(&self, accepts: impl Fn(&Machine) -> bool) -> Option<(&'a str, f64)> {
        let Survey { job, site, .. } = self.survey;
        let hosts = job.config.machines.iter().filter(|(name, machine)| {
            self.survey.is_available(name)
                && can_host(machine, self.unit, &site.graph)
                && accepts(machine)
        });
        hosts.map(|(name, _)| (&**name, self.delay_on(name))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The round trips of its channels in seconds, each weighted by its share of the traffic.
    fn delay_on(&self, machine: &str) -> f64 {
        self.by_traffic(|far| self.survey.distance(machine, far))
    }

    /// The mean of a figure of each machine at the far end of a channel, by its traffic.
    fn by_traffic(&self, figure: impl Fn(&str) -> f64) -> f64 {
        let Site { graph, layout, .. } = self.survey.site;
        let (mut cost, mut total) = (0.0, 0.0);
        for (edge, far) in layout.neighbours(self.unit) {
            let far = self.owners.units.get(&far.name).map_or(&far.machine, |owner| &owner.machine);
            let bytes = self.traffic.get(&graph.edge_name(edge)).map_or(1.0, |it| it.max(1.0));
            cost += bytes * figure(far);
            total += bytes;
        }
        cost / f64::max(total, 1.0)
    }
}

impl Survey<'_> {
    fn peer(&self, machine: &str) -> Option<&Peer> {
        self.control.find(machine).map(|at| &self.control.peers[at])
    }

    fn is_available(&self, machine: &str) -> bool {
        let takes_part = |peer: &Peer| peer.is_linked() && !peer.only_copies && !peer.said.stopping;
        machine == self.control.name || self.peer(machine).is_some_and(takes_part)
    }

    /// The round trip in seconds, times the weight of a metered link.
    fn distance(&self, a: &str, b: &str) -> f64 {
        let machines = &self.job.config.machines;
        let weight = |name: &str| machines.get(name).and_then(|it| it.metered).unwrap_or(1.0);
        self.round_trip(a, b).unwrap_or(UNKNOWN).as_secs_f64() * weight(a).max(weight(b))
    }

    fn round_trip(&self, a: &str, b: &str) -> Option<Duration> {
        if a == b {
            return Some(Duration::ZERO);
        }
        let told = |from: &str, to: &str| {
            let rtts = self.peer(from).map_or(&self.control.rtts, |peer| &peer.said.rtts);
            rtts.get(to).copied()
        };
        let config = &self.job.config;
        let joins = |[x, y]: &[String; 2]| (x == a && y == b) || (x == b && y == a);
        let configured = config.rtt.iter().find(|rtt| joins(&rtt.between)).map(|rtt| rtt.time);
        // Inside one process nothing is measured that a real fleet would see.
        let measured = told(a, b).or(told(b, a)).filter(|_| self.job.machine.is_some());
        measured.or(configured)
    }
}

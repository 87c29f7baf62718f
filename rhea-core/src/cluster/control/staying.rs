//! Whether a machine that has no work left is still needed.

use super::Control;
use crate::cluster::fleet::Membership;
use crate::cluster::peer::Peer;

impl Control {
    /// Whether this is the coordinator of an open fleet, with no node whose end would end the flow.
    pub fn awaits_joiners(&self) -> bool {
        let mut places = self.running.iter().flat_map(|(it, _)| it.plan.assignments.values());
        self.coordinator.is_none()
            && self.membership.is_open
            && places.all(|place| place.machine != self.name)
    }

    /// Whether this machine has an address and no node, so that it is there for a fleet's gossip to
    /// outlive the coordinator. Only the coordinator knows when the fleet is done, and then exits.
    pub fn relays_gossip(&self) -> bool {
        let Some(coordinator) = self.coordinator.map(|at| &self.peers[at]) else { return false };
        let Membership { settings, roles, .. } = &self.membership;
        let mut places = self.running.iter().flat_map(|(it, _)| it.plan.assignments.values());
        self.gossips
            && settings.address.is_some()
            && !roles.skills.is_empty()
            && !roles.is_member(settings)
            && (coordinator.said.stopping || !coordinator.session.has_exited())
            && places.all(|place| place.machine != self.name)
    }

    /// Whether both this machine and `peer` have finished, and neither will need the other again.
    pub(super) fn is_over_with(&self, peer: usize) -> bool {
        let has_finished = |peer: &Peer| peer.said.finished.is_some();
        let all_have = || self.peers.iter().filter(|peer| peer.has_nodes).all(has_finished);
        self.finished.is_some()
            && has_finished(&self.peers[peer])
            && (self.stopping || !self.awaits_joiners() && !self.relays_gossip() && all_have())
    }
}

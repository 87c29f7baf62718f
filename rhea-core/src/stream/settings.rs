//! What a user can say about a node, beyond its operator.

use std::fmt::Display;
use std::time::Duration;

use super::{Stream, Terminal};
use crate::config::Delivery;
use crate::graph::Node;
use crate::{Data, Error};

/// The settings that every handle on a node has. Each changes that node and returns the handle.
macro_rules! node_settings {
    () => {
        /// Names the node, for plans, counters, errors and saved state.
        pub fn name(&self, name: impl Into<String>) -> Self {
            let mut node = self.port().node();
            (node.name, node.named) = (name.into(), true);
            self.clone()
        }

        /// Pins the node to a machine.
        pub fn on(&self, machine: impl Into<String>) -> Self {
            self.port().node().constraints.machine = Some(machine.into());
            self.clone()
        }

        /// Lets the node run only on a machine that offers `skill`.
        pub fn needs(&self, skill: impl Into<String>) -> Self {
            self.port().node().constraints.skills.insert(skill.into());
            self.clone()
        }

        /// Tells placement how much CPU time the node takes for an item.
        pub fn hint_cost(&self, cost: Duration) -> Self {
            self.port().node().hint(|hints| hints.cost = Some(cost));
            self.clone()
        }
    };
}

pub(crate) use node_settings;

impl Terminal {
    node_settings!();
}

impl<T: Data> Stream<T> {
    node_settings!();

    /// Declares a value that the node's closure captures. It shows in plans, and machines that
    /// were started with different values refuse to work together.
    pub fn parameter(&self, name: &str, value: impl Display) -> Self {
        let params = &mut self.port().node().params;
        let separator = if params.is_empty() { "" } else { ", " };
        *params = format!("{params}{separator}{name} = {value}");
        self.clone()
    }

    /// Sets the promise of the node's outgoing edges, whether or not they cross a link.
    pub fn delivery(&self, delivery: Delivery) -> Self {
        self.port().node().constraints.delivery = Some(delivery);
        self.clone()
    }

    /// Tells placement how many items a second the node emits.
    pub fn hint_rate(&self, items_per_second: f64) -> Self {
        let mut node = self.port().node();
        let rate = checked(&mut node, "hint_rate", items_per_second);
        node.hint(|hints| hints.rate = rate);
        self.clone()
    }

    /// Tells placement how many items the node emits for each that it takes.
    pub fn hint_selectivity(&self, out_per_in: f64) -> Self {
        let mut node = self.port().node();
        let selectivity = checked(&mut node, "hint_selectivity", out_per_in);
        node.hint(|hints| hints.selectivity = selectivity);
        self.clone()
    }

    /// Tells placement how many bytes one of the node's items takes on a link.
    pub fn hint_size(&self, bytes: usize) -> Self {
        self.port().node().hint(|hints| hints.item_bytes = Some(bytes as f64));
        self.clone()
    }
}

fn checked(node: &mut Node, hint: &str, value: f64) -> Option<f64> {
    if value.is_finite() && value >= 0.0 {
        return Some(value);
    }
    node.fault =
        Some(Error::new(format!("`{hint}` is {value}")).help("give a number of 0 or more"));
    None
}

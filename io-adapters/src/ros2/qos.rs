//! Quality of service, as presets.

use rustdds::policy::{Durability, History, Reliability, ResourceLimits};
use rustdds::{QosPolicies, QosPolicyBuilder};

use crate::msgs::{Definitions, Dialect};

/// What a subscriber demands, or a publisher offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Qos {
    /// A subscriber takes the best that each publisher offers. A publisher is reliable.
    #[default]
    Auto,
    /// What the network loses is sent again. This is the default of ROS's own libraries.
    Reliable,
    /// Best effort: what the network loses stays lost.
    SensorData,
    /// Reliable and transient local: the last message is kept for subscribers that come later.
    Latched,
}

impl Qos {
    /// The most that a publisher with these policies can give.
    pub(super) fn offered(policies: &QosPolicies) -> Self {
        match policies.reliability() {
            Some(Reliability::BestEffort) => Self::SensorData,
            _ if policies.durability() >= Some(Durability::TransientLocal) => Self::Latched,
            _ => Self::Reliable,
        }
    }

    /// `window` bounds the messages that DDS holds.
    pub(super) fn policies(self, window: i32) -> QosPolicies {
        let reliability = match self {
            Self::SensorData => Reliability::BestEffort,
            _ => Reliability::Reliable { max_blocking_time: rustdds::Duration::from_secs(1) },
        };
        // The depth of a volatile writer is also how many it holds unsent before it drops one.
        let (durability, depth) = match self {
            Self::Latched => (Durability::TransientLocal, 1),
            _ => (Durability::Volatile, window),
        };
        QosPolicyBuilder::new()
            .reliability(reliability)
            .durability(durability)
            .history(History::KeepLast { depth })
            .resource_limits(ResourceLimits {
                max_samples: window,
                max_instances: 1,
                max_samples_per_instance: window,
            })
            .build()
    }
}

/// The policy in which a publisher offers less than a subscriber demands, in words.
pub(super) fn clash(offered: &QosPolicies, demanded: &QosPolicies) -> Option<String> {
    use rustdds::qos::QosPolicyId;
    Some(match offered.compliance_failure_wrt(demanded)? {
        QosPolicyId::Reliability => {
            "reliability: best effort is offered, and reliable demanded".into()
        }
        QosPolicyId::Durability => {
            "durability: volatile is offered, and transient local demanded".into()
        }
        other => format!("{other:?}").to_lowercase(),
    })
}

/// Whether messages of this type may be large, as images are.
pub(super) fn is_bulky(definitions: &Definitions, type_name: &str) -> bool {
    definitions.layout(type_name, Dialect::Ros2).map_or(true, |layout| layout.has_bytes())
}

/// DDS bounds its caches in messages alone, and keeps them full.
pub(super) fn window(is_bulky: bool) -> i32 {
    if is_bulky { 64 } else { 4096 }
}

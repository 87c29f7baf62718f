//! Each real transport, set up on loopback, so that one suite runs on all of them.

use std::sync::Arc;

use rhea_core::config::{Config, Machine};
use rhea_core::strategy::Transport;
use rhea_strategies::transport::{Mqtt, Quic, Zenoh};

use crate::broker::Broker;
use crate::ports::free_address;

/// A transport, with the broker that it needs.
pub struct Carrier {
    /// Its name in `rhea.toml`.
    pub distribution: &'static str,
    /// The transport.
    pub transport: Arc<dyn Transport>,
    /// The broker, for `mqtt`.
    pub broker: Option<Broker>,
}

impl Carrier {
    /// Zenoh.
    pub fn zenoh() -> Self {
        Self { distribution: "zenoh", transport: Arc::new(Zenoh), broker: None }
    }

    /// QUIC.
    pub fn quic() -> Self {
        Self { distribution: "quic", transport: Arc::new(Quic), broker: None }
    }

    /// MQTT through `broker`.
    pub fn mqtt(broker: Broker) -> Self {
        Self { distribution: "mqtt", transport: Arc::new(Mqtt), broker: Some(broker) }
    }

    /// A flow of `hubs`, which get an address each, and `others`. The first is the coordinator.
    pub fn config(&self, hubs: &[&str], others: &[&str]) -> Config {
        let mut config = Config::default();
        config.strategies.distribution = self.distribution.into();
        config.machines.clear();
        for (index, name) in hubs.iter().chain(others).enumerate() {
            let mut machine = Machine::default();
            machine.address = (index < hubs.len()).then(free_address);
            config.machines.insert((*name).into(), machine);
            if index == 0 {
                config.coordinator = (*name).into();
            }
        }
        if let Some(broker) = &self.broker {
            config.mqtt.broker = broker.url();
        }
        config
    }
}

/// Makes a test of each `async fn(Carrier)` on Zenoh, QUIC, rumqttd and mosquitto. The tests run
/// on a current-thread runtime, which is the harder case.
#[macro_export]
macro_rules! on_each_carrier {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::{broker::Broker, carrier::Carrier};

            #[tokio::test]
            async fn zenoh() {
                super::$test(Carrier::zenoh()).await;
            }

            #[tokio::test]
            async fn quic() {
                super::$test(Carrier::quic()).await;
            }

            #[tokio::test]
            async fn rumqttd() {
                super::$test(Carrier::mqtt(Broker::embedded())).await;
            }

            #[tokio::test]
            async fn mosquitto() {
                if let Some(broker) = Broker::mosquitto() {
                    super::$test(Carrier::mqtt(broker)).await;
                }
            }
        }
    )*};
}

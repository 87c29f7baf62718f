//! An MQTT broker for computers that have none installed: `broker ADDRESS [MAX_PACKET]`.

use std::collections::HashMap;

use rumqttd::{Broker, Config, ConnectionSettings, RouterConfig, ServerSettings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let listen = arguments.next().ok_or("usage: broker ADDRESS [MAX_PACKET]")?.parse()?;
    let max_payload_size = arguments.next().map_or(Ok(256 << 20), |bytes| bytes.parse())?;
    let connections = ConnectionSettings {
        connection_timeout_ms: 10_000,
        max_payload_size,
        max_inflight_count: 100,
        auth: None,
        external_auth: None,
        dynamic_filters: false,
    };
    let server = ServerSettings {
        name: "v4".into(),
        listen,
        tls: None,
        next_connection_delay_ms: 0,
        connections,
    };
    let router = RouterConfig {
        max_connections: 1000,
        max_outgoing_packet_count: 200,
        max_segment_size: 4 << 20,
        max_segment_count: 8,
        ..RouterConfig::default()
    };
    let v4 = Some(HashMap::from([("v4".into(), server)]));
    Ok(Broker::new(Config { router, v4, ..Config::default() }).start()?)
}

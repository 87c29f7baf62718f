//! The peers: each client library used directly, a message for each item, with no acknowledgement.
//!
//! A thread makes the items, as a fragment's thread does in Rhea. Each is read in one buffer, on
//! the thread that received it.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::PrivatePkcs8KeyDer;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};
use tokio::io::AsyncReadExt;
use tokio::runtime::Runtime;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

use super::end::{Carrier, End};
use super::series::{Items, Meter};
use crate::worker;

pub fn run(carrier: Carrier, end: End) {
    let runtime = || Runtime::new().expect("tokio starts");
    match carrier {
        Carrier::Zenoh(port) => zenoh(port, end),
        Carrier::Quic(port) => quic(&runtime(), (Ipv4Addr::LOCALHOST, port).into(), end),
        Carrier::Mqtt(port) => mqtt(&runtime(), port, end),
    }
}

/// Says that this receiver listens, and returns when the benchmark has gone.
fn serve() {
    worker::answer([]);
    worker::orders().for_each(drop);
}

fn zenoh(port: u16, end: End) {
    let endpoint = format!("['tcp/127.0.0.1:{port}']");
    let open = |listen: &str, connect: &str| {
        let settings = format!(
            "{{listen: {{endpoints: {listen}}}, connect: {{endpoints: {connect}}},
              scouting: {{multicast: {{enabled: false}}, gossip: {{enabled: false}}}}}}"
        );
        zenoh::open(zenoh::Config::from_json5(&settings).unwrap()).wait().unwrap()
    };
    match end {
        End::Receiver => {
            let (session, mut meter) = (open(&endpoint, "[]"), Meter::default());
            let subscriber = session.declare_subscriber("hop");
            let subscriber =
                subscriber.callback_mut(move |sample| meter.arrived(&sample.payload().to_bytes()));
            subscriber.background().wait().unwrap();
            serve();
        }
        End::Sender => {
            let session = open("[]", &endpoint);
            let publisher = session.declare_publisher("hop");
            let publisher = publisher.congestion_control(CongestionControl::Block).wait().unwrap();
            while !publisher.matching_status().wait().unwrap().matching() {
                std::thread::sleep(Duration::from_millis(10));
            }
            Items::send_all(|item| publisher.put(item).wait().unwrap());
        }
    }
}

/// One stream of items behind their lengths, with the socket buffers that Rhea asks for.
fn quic(runtime: &Runtime, address: SocketAddr, end: End) {
    let endpoint = |at: SocketAddr, server| {
        let (socket, _inside) = (UdpSocket::bind(at).unwrap(), runtime.enter());
        socket2::SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
        socket2::SockRef::from(&socket).set_send_buffer_size(4 << 20).unwrap();
        let tokio = Arc::new(quinn::TokioRuntime);
        quinn::Endpoint::new(quinn::EndpointConfig::default(), server, socket, tokio).unwrap()
    };
    let certificate = std::env::temp_dir().join(format!("rhea-hop-{}.der", address.port()));
    match end {
        End::Receiver => {
            let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
            std::fs::write(certificate, own.cert.der()).unwrap();
            let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
            let server = quinn::ServerConfig::with_single_cert(vec![own.cert.into()], key.into());
            runtime.spawn(read_stream(endpoint(address, Some(server.unwrap()))));
            serve();
        }
        End::Sender => {
            let mut roots = RootCertStore::empty();
            roots.add(std::fs::read(&certificate).unwrap().into()).unwrap();
            std::fs::remove_file(certificate).unwrap();
            let mut client = quinn::ClientConfig::with_root_certificates(roots.into()).unwrap();
            let mut transport = quinn::TransportConfig::default();
            transport.keep_alive_interval(Some(Duration::from_secs(5)));
            client.transport_config(transport.into());
            let endpoint = endpoint((address.ip(), 0).into(), None);
            let mut stream = runtime.block_on(async {
                let connecting = endpoint.connect_with(client, address, "localhost").unwrap();
                connecting.await.unwrap().open_uni().await.unwrap()
            });
            Items::send_all(|item| {
                let length = Bytes::copy_from_slice(&(item.len() as u32).to_be_bytes());
                runtime.block_on(stream.write_all_chunks(&mut [length, item])).unwrap();
            });
        }
    }
}

async fn read_stream(endpoint: quinn::Endpoint) -> Option<()> {
    let connection = endpoint.accept().await?.await.ok()?;
    let mut stream = connection.accept_uni().await.ok()?;
    let (mut item, mut meter) = (Vec::new(), Meter::default());
    loop {
        item.resize(stream.read_u32().await.ok()? as usize, 0);
        stream.read_exact(&mut item).await.ok()?;
        meter.arrived(&item);
    }
}

fn mqtt(runtime: &Runtime, port: u16, end: End) {
    let connect = |id: &str| {
        let mut options = MqttOptions::new(id, "127.0.0.1", port);
        options.set_max_packet_size(8 << 20, 8 << 20);
        let (client, mut events) = AsyncClient::new(options, 64);
        events.network_options.set_tcp_nodelay(true);
        (client, events)
    };
    match end {
        End::Receiver => {
            let ((client, mut events), mut meter) = (connect("subscriber"), Meter::default());
            runtime.block_on(async {
                client.subscribe("hop", QoS::AtMostOnce).await.unwrap();
                while !matches!(events.poll().await.unwrap(), Event::Incoming(Packet::SubAck(_))) {}
            });
            runtime.spawn(async move {
                while let Ok(event) = events.poll().await {
                    if let Event::Incoming(Packet::Publish(message)) = event {
                        meter.arrived(&message.payload);
                    }
                }
            });
            serve();
        }
        End::Sender => {
            let (client, mut events) = connect("publisher");
            runtime.spawn(async move { while events.poll().await.is_ok() {} });
            Items::send_all(|item| {
                runtime
                    .block_on(client.publish_bytes("hop", QoS::AtMostOnce, false, item))
                    .unwrap();
            });
        }
    }
}

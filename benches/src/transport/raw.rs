//! The peers: each client library used directly, a message for each item, with no acknowledgement.
//!
//! A thread makes the items, as a fragment's thread does in Rhea, and each arrives in one buffer.

use std::hint::black_box;
use std::net::UdpSocket;
use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::PrivatePkcs8KeyDer;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};
use tokio::io::AsyncReadExt;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use zenoh::Wait;
use zenoh::qos::CongestionControl;

use super::meter::{Load, Meter, TRICKLE_GAP, megabyte, stamp};
use super::{Carrier, free_port};

pub fn carry(runtime: &Runtime, carrier: Carrier, load: Load, meter: &Arc<Meter>) {
    let run = Run { load, meter: meter.clone() };
    match carrier {
        Carrier::Zenoh => zenoh(run),
        Carrier::Quic => quic(runtime, run),
        Carrier::Mqtt { port } => mqtt(runtime, port, run),
    }
}

#[derive(Clone)]
struct Run {
    load: Load,
    meter: Arc<Meter>,
}

impl Run {
    fn items(&self) -> impl Iterator<Item = Bytes> {
        let next = || match self.load {
            Load::Large => megabyte(),
            Load::Small => Bytes::from_static(&[7; 16]),
            Load::Trickle => {
                std::thread::sleep(TRICKLE_GAP);
                [stamp().to_le_bytes(), [7; 8]].concat().into()
            }
        };
        std::iter::repeat_with(next).take_while(|_| !self.meter.is_done())
    }

    fn arrived(&self, item: &[u8]) {
        let sent = black_box(item).first_chunk().filter(|_| self.load == Load::Trickle);
        self.meter.arrived(1, sent.copied().map(u64::from_le_bytes));
    }
}

fn zenoh(run: Run) {
    let endpoint = format!("['tcp/127.0.0.1:{}']", free_port());
    let open = |listen: &str, connect: &str| {
        let settings = format!(
            "{{listen: {{endpoints: {listen}}}, connect: {{endpoints: {connect}}},
              scouting: {{multicast: {{enabled: false}}, gossip: {{enabled: false}}}}}}"
        );
        zenoh::open(zenoh::Config::from_json5(&settings).unwrap()).wait().unwrap()
    };
    let (receiver, counted) = (open(&endpoint, "[]"), run.clone());
    let subscriber = receiver.declare_subscriber("bench");
    let subscriber =
        subscriber.callback(move |sample| counted.arrived(&sample.payload().to_bytes()));
    let _subscriber = subscriber.wait().unwrap();
    let sender = open("[]", &endpoint);
    let publisher = sender.declare_publisher("bench").congestion_control(CongestionControl::Block);
    let publisher = publisher.wait().unwrap();
    run.items().for_each(|item| publisher.put(item).wait().unwrap());
}

/// One stream of items of a known length, with the socket buffers that Rhea asks for.
fn quic(runtime: &Runtime, run: Run) {
    let endpoint = |server| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket2::SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
        socket2::SockRef::from(&socket).set_send_buffer_size(4 << 20).unwrap();
        let tokio = Arc::new(quinn::TokioRuntime);
        quinn::Endpoint::new(quinn::EndpointConfig::default(), server, socket, tokio).unwrap()
    };
    let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let server = quinn::ServerConfig::with_single_cert(vec![own.cert.into()], key.into()).unwrap();
    let client = quinn::ClientConfig::with_root_certificates(roots.into()).unwrap();
    let (counted, len) = (run.clone(), if run.load == Load::Large { megabyte().len() } else { 16 });

    runtime.block_on(async {
        let receiver = endpoint(Some(server));
        let address = receiver.local_addr().unwrap();
        tokio::spawn(async move {
            let connection = receiver.accept().await?.await.ok()?;
            let mut stream = connection.accept_uni().await.ok()?;
            let mut item = BytesMut::with_capacity(len).limit(len);
            while stream.read_buf(&mut item).await.ok()? > 0 {
                if !item.has_remaining_mut() {
                    counted.arrived(item.get_ref());
                    item.get_mut().clear();
                    item.set_limit(len);
                }
            }
            Some(())
        });
        let connecting = endpoint(None).connect_with(client, address, "localhost").unwrap();
        let mut stream = connecting.await.unwrap().open_uni().await.unwrap();
        for item in run.items() {
            stream.write_chunk(item).await.unwrap();
        }
    });
}

fn mqtt(runtime: &Runtime, port: u16, run: Run) {
    // Stands in, at no cost, for the flow control without which the broker drops messages.
    let window = Arc::new(Semaphore::new(if run.load == Load::Large { 8 } else { 900 }));
    let client = |id: &str| {
        let mut options = MqttOptions::new(id, "127.0.0.1", port);
        options.set_max_packet_size(2 << 20, 2 << 20);
        let (client, mut events) = AsyncClient::new(options, 1000);
        events.network_options.set_tcp_nodelay(true);
        (client, events)
    };
    runtime.block_on(async {
        let (subscriber, mut incoming) = client("subscriber");
        subscriber.subscribe("bench", QoS::AtMostOnce).await.unwrap();
        while !matches!(incoming.poll().await.unwrap(), Event::Incoming(Packet::SubAck(_))) {}
        let (counted, credit) = (run.clone(), window.clone());
        tokio::spawn(async move {
            while let Ok(event) = incoming.poll().await {
                if let Event::Incoming(Packet::Publish(message)) = event {
                    counted.arrived(&message.payload);
                    credit.add_permits(1);
                }
            }
        });
        let (publisher, mut outgoing) = client("publisher");
        tokio::spawn(async move { while outgoing.poll().await.is_ok() {} });
        for item in run.items() {
            window.acquire().await.unwrap().forget();
            publisher.publish_bytes("bench", QoS::AtMostOnce, false, item).await.unwrap();
        }
    });
}

//! Fleets with the certificates of `rhea certs`, and the misconfigured machines that they refuse.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use rhea_core::config::Config;
use rhea_core::strategy::Lane;
use rhea_system_tests::broker::Broker;
use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::ports::{free_address, free_port};
use rhea_system_tests::site::Site;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS, TlsConfiguration};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use super::end::{End, FLOW, assert_says, until};

/// The machines `hub`, `a`, `b` and `c d`, with certificates.
struct Fleet {
    carrier: Carrier,
    config: Config,
    site: Site,
}

impl Fleet {
    fn new(carrier: Carrier, broker_port: u16) -> Self {
        let mut config = carrier.config(&["hub"], &["a", "b", "c d"]);
        config.mqtt.broker = format!("mqtts://127.0.0.1:{broker_port}");
        let site = Site::new(&format!(
            "coordinator = 'hub'\nmqtt.broker = '{}'\nmachines.hub.address = '{}'\n\
             [machines.a]\n[machines.b]",
            config.mqtt.broker,
            config.machines["hub"].address.as_ref().unwrap(),
        ));
        site.certs(&["--add", "c d"]);
        config.security.certs = Some(site.path("certs"));
        Self { carrier, config, site }
    }

    fn zenoh() -> Self {
        Self::new(Carrier::zenoh(), free_port())
    }

    fn quic() -> Self {
        Self::new(Carrier::quic(), free_port())
    }

    /// With mosquitto under the settings that `rhea certs` wrote.
    fn mqtt() -> Option<Self> {
        let port = free_port();
        let mut fleet = Self::new(Carrier::mqtt(Broker::embedded()), port);
        let settings = std::fs::read_to_string(fleet.file("mosquitto.conf")).unwrap();
        fleet.carrier.broker = Some(Broker::mosquitto_from(port, &settings)?);
        Some(fleet)
    }

    fn all() -> impl Iterator<Item = Self> {
        [Self::zenoh(), Self::quic()].into_iter().chain(Self::mqtt())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.site.path("certs").join(name)
    }

    fn hub_address(&self) -> &str {
        self.config.machines["hub"].address.as_ref().unwrap()
    }

    async fn open(&self, name: &str) -> End {
        End::open(&self.carrier, &self.config, name).await
    }

    async fn refusal(&self, name: &str) -> String {
        End::refusal(&self.carrier, &self.config, name).await
    }

    /// Replaces the certificate of `name` with one that has ended.
    fn expire(&self, name: &str) {
        self.expire_at(name, SystemTime::now() - Duration::from_secs(3600));
    }

    fn expire_at(&self, name: &str, end: SystemTime) {
        let read = |file| std::fs::read_to_string(self.file(file)).unwrap();
        let key = rcgen::KeyPair::from_pem(&read("ca.key")).unwrap();
        let issuer = rcgen::Issuer::from_ca_cert_pem(&read("ca.pem"), key).unwrap();
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        params.not_after =
            rcgen::date_time_ymd(1970, 1, 1) + end.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &issuer).unwrap();
        std::fs::write(self.file(&format!("machines/{name}.pem")), certificate.pem()).unwrap();
        std::fs::write(self.file(&format!("machines/{name}.key")), key.serialize_pem()).unwrap();
    }

    /// TLS as machine `b`, for a plain client library that skips Rhea's own checks at start.
    #[allow(deprecated, reason = "ring is the provider that the workspace builds")]
    fn tls_of_b(&self) -> rustls::ClientConfig {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.file("ca.pem")).unwrap()).unwrap();
        let certificate = CertificateDer::from_pem_file(self.file("machines/b.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(self.file("machines/b.key")).unwrap();
        rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key)
            .unwrap()
    }

    async fn zenoh_as_b(&self) -> zenoh::Result<zenoh::Session> {
        let settings = json!({
            "mode": "client",
            "connect": { "endpoints": [format!("tls/{}", self.hub_address())] },
            "listen": { "endpoints": [] },
            "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
            "transport": { "link": { "tls": {
                "root_ca_certificate": self.file("ca.pem"),
                "connect_certificate": self.file("machines/b.pem"),
                "connect_private_key": self.file("machines/b.key"),
                "enable_mtls": true,
            } } },
        });
        zenoh::open(zenoh::Config::from_json5(&settings.to_string())?).await
    }

    fn mqtt_as_b(&self) -> (AsyncClient, rumqttc::EventLoop) {
        let port = self.carrier.broker.as_ref().unwrap().port();
        let mut options = MqttOptions::new("plain", "127.0.0.1", port);
        let tls = TlsConfiguration::Rustls(Arc::new(self.tls_of_b()));
        options.set_transport(rumqttc::Transport::Tls(tls));
        AsyncClient::new(options, 10)
    }

    /// Dials the hub, greets it as `claimed`, writes `records`, and returns why the hub hung up.
    async fn quic_as_b(&self, version: &str, claimed: &str, records: &[u8]) -> String {
        let mut tls = self.tls_of_b();
        tls.alpn_protocols = vec![version.into()];
        let tls = quinn::crypto::rustls::QuicClientConfig::try_from(tls).unwrap();
        let endpoint = quinn::Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
        let (config, hub) = (quinn::ClientConfig::new(Arc::new(tls)), self.hub_address());
        let connecting = endpoint.connect_with(config, hub.parse().unwrap(), "127.0.0.1").unwrap();
        let connection = match connecting.await {
            Ok(connection) => connection,
            Err(error) => return error.to_string(),
        };
        // Any of these may find the connection closed already.
        if let Ok((mut greeting, _answer)) = connection.open_bi().await {
            let _ = greeting.write_all(format!("{FLOW}/{claimed}").as_bytes()).await;
        }
        if let Ok(mut lane) = connection.open_uni().await {
            let _ = lane.write_all(records).await;
        }
        connection.closed().await.to_string()
    }
}

#[tokio::test]
async fn certified_machines_meet_directly_and_by_relay() {
    for mut fleet in Fleet::all() {
        // It has a certificate but is not listed, as a robot that joins a fleet.
        fleet.config.machines.remove("c d");
        let (hub, a, c) = (fleet.open("hub").await, fleet.open("a").await, fleet.open("c d").await);
        a.meet(&hub).await;
        c.meet(&hub).await;
        a.meet(&c).await;
    }
}

#[tokio::test]
async fn certified_machines_meet_with_two_relays() {
    for mut fleet in [Fleet::zenoh(), Fleet::quic()] {
        let (settings, address) = (fleet.site.path("rhea.toml"), free_address());
        let settings = std::fs::read_to_string(settings).unwrap();
        fleet.site.configure(&format!("{settings}\naddress = '{address}'"));
        fleet.site.certs(&["--renew", "b"]);
        fleet.config.machines.get_mut("b").unwrap().address = Some(address);
        let mut ends = Vec::new();
        for name in ["a", "b", "c d", "hub"] {
            ends.push(fleet.open(name).await);
        }
        for (index, end) in ends.iter().enumerate() {
            for other in &ends[..index] {
                end.meet(other).await;
            }
        }
    }
}

#[tokio::test]
async fn a_machine_with_an_unfit_certificate_does_not_start() {
    for mut fleet in Fleet::all() {
        assert_says(&fleet.refusal("unknown").await, &["unknown.pem", "rhea certs"]);
        std::fs::copy(fleet.file("machines/a.key"), fleet.file("machines/b.key")).unwrap();
        assert_says(&fleet.refusal("b").await, &["does not go with its key"]);
        std::fs::copy(fleet.file("machines/a.pem"), fleet.file("machines/b.pem")).unwrap();
        assert_says(&fleet.refusal("b").await, &["is that of `a`, not of `b`"]);
        fleet.expire("b");
        assert_says(&fleet.refusal("b").await, &["has expired", "--renew b"]);
        if fleet.carrier.broker.is_none() {
            let moved = fleet.hub_address().replace("127.0.0.1", "127.0.0.2");
            fleet.config.machines.get_mut("hub").unwrap().address = Some(moved);
            assert_says(&fleet.refusal("hub").await, &["not made for the address", "--renew hub"]);
        }
        std::fs::copy(Fleet::quic().file("ca.pem"), fleet.file("ca.pem")).unwrap();
        assert_says(&fleet.refusal("a").await, &["is not signed by"]);
    }
}

#[tokio::test]
async fn a_machine_of_another_authority_is_refused_and_the_others_go_on() {
    let check = async |fleet: Fleet, trusts_the_fleet: bool| {
        let (hub, a) = (fleet.open("hub").await, fleet.open("a").await);
        let foreign = Fleet::quic();
        if trusts_the_fleet {
            let both = [&fleet, &foreign].map(|it| std::fs::read(it.file("ca.pem")).unwrap());
            std::fs::write(foreign.file("ca.pem"), both.concat()).unwrap();
        }
        let mut config = fleet.config.clone();
        config.security.certs = foreign.config.security.certs.clone();
        let stranger = End::open(&fleet.carrier, &config, "b").await;
        stranger.told(&["certificate", "help: "]).await;
        if fleet.carrier.distribution == "quic" {
            hub.told(&["refused", "127.0.0.1", "certificate"]).await;
        }
        stranger.send("hub", Lane::Urgent, b"foreign");
        a.meet(&hub).await;
        assert_eq!(stranger.record().connections, 0);
        assert!(hub.senders_of(b"foreign").is_empty());
    };
    let cases = [false, true].into_iter().flat_map(|trusts| Fleet::all().map(move |f| (f, trusts)));
    let cases: Vec<_> = cases.collect();
    futures::future::join_all(cases.into_iter().map(|(fleet, trusts)| check(fleet, trusts))).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_other_end_refuses_an_expired_certificate() {
    for fleet in Fleet::all() {
        let (hub, a) = (fleet.open("hub").await, fleet.open("a").await);
        a.meet(&hub).await;
        fleet.expire("b");
        match &fleet.carrier.broker {
            Some(broker) => {
                assert!(fleet.mqtt_as_b().1.poll().await.is_err());
                until("mosquitto logs it", || broker.log().contains("certificate verify")).await;
            }
            None if fleet.carrier.distribution == "zenoh" => {
                assert!(fleet.zenoh_as_b().await.is_err());
            }
            None => {
                assert!(fleet.quic_as_b("rhea/1", "b", b"").await.contains("expired"));
                hub.told(&["refused", "expired"]).await;
            }
        }
        a.meet(&hub).await;
    }
}

#[tokio::test]
async fn a_connection_ends_with_its_certificate() {
    let check = async |fleet: Fleet| {
        let hub = fleet.open("hub").await;
        let end = SystemTime::now() + Duration::from_secs(15);
        fleet.expire_at("b", end);
        let b = fleet.open("b").await;
        b.meet(&hub).await;
        until("the certificate ends", || SystemTime::now() > end).await;
        b.told(&["machine `hub`", "certificate"]).await;
        fleet.open("c d").await.meet(&hub).await;
        b.send("hub", Lane::Urgent, b"too late");
        fleet.open("a").await.meet(&hub).await;
        assert!(hub.senders_of(b"too late").is_empty());
    };
    tokio::join!(check(Fleet::zenoh()), check(Fleet::quic()));
}

#[tokio::test(flavor = "multi_thread")]
async fn zenoh_ties_keys_to_certificates() {
    let fleet = Fleet::zenoh();
    let (hub, a, c) = (fleet.open("hub").await, fleet.open("a").await, fleet.open("c d").await);
    let session = fleet.zenoh_as_b().await.unwrap();
    let (own, others) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = [own.clone(), others.clone()];
    let count = move |sample: zenoh::sample::Sample| {
        let is_own = sample.key_expr().contains("/b");
        counters[usize::from(!is_own)].fetch_add(1, Ordering::SeqCst);
    };
    let everything = session.declare_subscriber(format!("rhea/{FLOW}/**"));
    let _everything =
        everything.allowed_origin(zenoh::sample::Locality::Remote).callback(count).await.unwrap();
    for end in [&hub, &a] {
        // In one order on one link: once the honest frame is there, the other had its chance.
        until("b is heard as itself", || {
            for (from, text) in [("c%20d", "misnamed"), ("b", "honest")] {
                zenoh::Wait::wait(session.put(format!("rhea/{FLOW}/{}/{from}", end.name), text))
                    .unwrap();
            }
            !end.senders_of(b"honest").is_empty()
        })
        .await;
        assert!(end.senders_of(b"misnamed").is_empty());
    }
    for _ in 0..2 {
        a.meet(&c).await;
        hub.meet(&a).await;
        let before = own.load(Ordering::SeqCst);
        until("b hears its own frames", || {
            hub.send("b", Lane::Bulk, b"yours");
            own.load(Ordering::SeqCst) > before
        })
        .await;
    }
    assert_eq!(others.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn mosquitto_ties_topics_to_certificates() {
    let Some(fleet) = Fleet::mqtt() else { return };
    let (hub, a) = (fleet.open("hub").await, fleet.open("a").await);
    a.meet(&hub).await;
    let (client, mut events) = fleet.mqtt_as_b();
    for (from, text) in [("a", "misnamed"), ("b", "honest")] {
        let topic = format!("rhea/{FLOW}/hub/{from}/u");
        client.publish(topic, QoS::AtMostOnce, false, text).await.unwrap();
    }
    client.subscribe("rhea/#", QoS::AtMostOnce).await.unwrap();
    while !matches!(events.poll().await.unwrap(), Event::Incoming(Packet::SubAck(_))) {}
    until("b is heard as itself", || hub.senders_of(b"honest") == ["b"]).await;
    assert!(hub.senders_of(b"misnamed").is_empty());

    a.meet(&hub).await;
    assert!(hub.send("b", Lane::Bulk, b"yours"));
    let first = loop {
        if let Event::Incoming(Packet::Publish(message)) = events.poll().await.unwrap() {
            break message.payload;
        }
    };
    assert_eq!(first, "yours");
}

#[tokio::test]
async fn quic_refuses_another_name_version_or_format() {
    let fleet = Fleet::quic();
    let (hub, a) = (fleet.open("hub").await, fleet.open("a").await);
    a.meet(&hub).await;
    let cases: [(_, _, &[u8], _); 7] = [
        ("rhea/1", "a", b"\0\0\x01\0\0\0!", r#"the certificate of "b" claims "a""#),
        ("rhea/1", "b", b"\x02\x01\x01\0\0\0a!", "a relayed frame"),
        ("rhea/2", "b", b"", "protocol"),
        ("rhea/1", "b/b", b"", "garbled"),
        ("rhea/1", "b", b"\0\0\xff\xff\xff\xff", "oversize"),
        ("rhea/1", "b", b"\0\0\x09\0\0\0!", "truncated"),
        ("rhea/1", "b", b"\x55\0\0\0\0\0", "unknown kind"),
    ];
    for (version, claimed, records, why) in cases {
        let reason = fleet.quic_as_b(version, claimed, records).await;
        assert!(reason.contains(why), "{reason}");
        hub.told(&["refused", why]).await;
    }
    a.meet(&hub).await;
    assert!(hub.senders_of(b"!").is_empty());
    assert_eq!(a.record().connections, 1);
}

#[tokio::test]
async fn a_frozen_machine_is_not_blamed_on_certificates() {
    let fleet = Fleet::zenoh();
    let _frozen = std::net::TcpListener::bind(fleet.hub_address()).unwrap();
    fleet.open("a").await.told(&["cannot reach machine `hub`", "it does not answer"]).await;
}

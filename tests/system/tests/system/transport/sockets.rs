//! Addresses, over Zenoh and QUIC.

use std::net::{TcpListener, UdpSocket};
use std::process::Command;

use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::process::Process;

use super::end::{End, assert_says, until};

fn both() -> [Carrier; 2] {
    [Carrier::zenoh(), Carrier::quic()]
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    for carrier in both() {
        let config = carrier.config(&["hub"], &[]);
        let address = config.machines["hub"].address.as_deref().unwrap();
        let _taken = (TcpListener::bind(address).unwrap(), UdpSocket::bind(address).unwrap());
        let message = End::refusal(&carrier, &config, "hub").await;
        assert_says(&message, &[address, "in use", "[machines.hub]"]);
    }
}

#[tokio::test]
async fn an_address_that_cannot_work_is_named() {
    for carrier in both() {
        for (address, words) in [
            (Some("127.0.0.1"), ["`hub`", "no port"]),
            (Some("tcp/127.0.0.1:7447"), ["`hub`", "HOST:PORT"]),
            (Some("0.0.0.0:7447"), ["`hub`", "cannot be dialled"]),
            (None, ["no machine has an address", "[machines.hub]"]),
        ] {
            let mut config = carrier.config(&["hub"], &["a"]);
            config.machines.get_mut("hub").unwrap().address = address.map(String::from);
            assert_says(&End::refusal(&carrier, &config, "a").await, &words);
        }
    }
}

/// Opened as the listener, which dials nobody, so no packet leaves even if the refusal fails.
#[tokio::test]
async fn leaving_loopback_takes_certificates_or_consent() {
    for carrier in both() {
        let mut config = carrier.config(&["hub"], &["a"]);
        config.machines.get_mut("hub").unwrap().address = Some("192.0.2.1:7447".into());
        let message = End::refusal(&carrier, &config, "hub").await;
        assert_says(&message, &["off loopback", "rhea certs", "insecure = true"]);
        config.security.insecure = true;
        let message = End::refusal(&carrier, &config, "hub").await;
        assert_says(
            &message,
            &["cannot listen at 192.0.2.1:7447", "computer that has this address"],
        );
    }
}

#[tokio::test]
async fn an_absent_machine_is_named_and_reached_when_it_starts() {
    futures::future::join_all(both().map(async |carrier| {
        let config = carrier.config(&["hub"], &["a"]);
        let a = End::open(&carrier, &config, "a").await;
        a.told(&["cannot reach machine `hub`", "help: start it"]).await;
        a.meet(&End::open(&carrier, &config, "hub").await).await;
    }))
    .await;
}

#[tokio::test]
async fn another_relay_takes_over() {
    for carrier in both() {
        let config = carrier.config(&["hub1", "hub2"], &["a", "b"]);
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &config, "b").await);
        let first = End::open(&carrier, &config, "hub1").await;
        a.meet(&b).await;
        let _second = End::open(&carrier, &config, "hub2").await;
        first.connection.close().await;
        a.meet(&b).await;
    }
}

#[tokio::test]
async fn a_relay_with_no_path_is_passed_over() {
    for carrier in both() {
        let config = carrier.config(&["hub1", "hub2"], &["a", "b"]);
        let mut cut_off = config.clone();
        cut_off.machines.get_mut("hub1").unwrap().address =
            Some(rhea_system_tests::ports::free_address());
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &cut_off, "b").await);
        let first = End::open(&carrier, &config, "hub1").await;
        let _second = End::open(&carrier, &config, "hub2").await;
        a.meet(&first).await;
        a.meet(&b).await;
    }
}

/// In a process of its own, since Zenoh's threads serve every session of theirs.
#[test]
fn zenoh_does_not_panic_when_all_close_at_once() {
    let mut alone = Command::new(std::env::current_exe().unwrap());
    alone.args(["--ignored", "--nocapture", "close_zenoh_fleets_at_once"]);
    let exit = Process::start(&mut alone).wait();
    assert!(exit.stdout.contains("1 passed"), "{}{}", exit.stdout, exit.stderr);
    assert!(!exit.stderr.contains("panicked"), "{}", exit.stderr);
}

#[tokio::test]
#[ignore = "`zenoh_does_not_panic_when_all_close_at_once` runs it"]
async fn close_zenoh_fleets_at_once() {
    let carrier = Carrier::zenoh();
    for micros in (0..3000).step_by(100) {
        let config = carrier.config(&["hub"], &["a", "b"]);
        let hub = End::open(&carrier, &config, "hub").await;
        let (a, b) =
            (End::open(&carrier, &config, "a").await, End::open(&carrier, &config, "b").await);
        a.meet(&hub).await;
        a.meet(&b).await;
        // The gap sweeps across the race.
        tokio::join!(hub.connection.close(), b.connection.close(), async {
            std::thread::sleep(std::time::Duration::from_micros(micros));
            a.connection.close().await;
        });
    }
}

#[tokio::test]
async fn zenoh_starts_afresh_when_a_machine_answers_but_stays_absent() {
    let carrier = Carrier::zenoh();
    let config = carrier.config(&["hub", "mute"], &["a"]);
    let _mute = TcpListener::bind(config.machines["mute"].address.as_ref().unwrap()).unwrap();
    let hub = End::open(&carrier, &config, "hub").await;
    let a = End::open(&carrier, &config, "a").await;
    a.told(&["answers, but not as machine `mute`"]).await;
    until("a second session connects", || a.record().connections >= 2).await;
    a.meet(&hub).await;
}

//! Placement by round-trip times that real processes measure over a real transport.

use std::net::SocketAddr;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use rhea_system_tests::parts::helper;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::site::Site;
use tokio::net::UdpSocket;

const NEAR: Duration = Duration::from_millis(5);
const FAR: Duration = Duration::from_millis(300);
const DEADLINE: Duration = Duration::from_secs(120);

/// Passes datagrams between one client and `server`, each after what `delay` says then. Returns its
/// own address.
pub async fn delaying_relay(
    server: SocketAddr,
    delay: impl Fn() -> Duration + Send + 'static,
) -> String {
    let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
    let address = socket.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (mut buffer, mut client) = (vec![0; 1 << 16], None);
        while let Ok((len, from)) = socket.recv_from(&mut buffer).await {
            if from != server {
                client = Some(from);
            }
            let to = if from == server { client } else { Some(server) };
            let (socket, datagram, delay) = (socket.clone(), buffer[..len].to_vec(), delay());
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                socket.send_to(&datagram, to?).await.ok()
            });
        }
    });
    address
}

/// A machine's process, which does not outlive the test.
struct Machine(Child, Site);

impl Machine {
    fn start(name: &str, hub: &str) -> Self {
        // The configured times say the opposite of one run, so only measurements can pass both.
        let site = Site::new(&format!(
            "coordinator = 'hub'\nstrategies.distribution = 'quic'\nlinks.down_after = '60s'\n\
             [machines]\nhub.address = '{hub}'\na.skills = ['gpu']\nb.skills = ['gpu']\n\
             [[rtt]]\nbetween = ['hub', 'a']\ntime = '1ms'"
        ));
        let mut command = Command::new(helper("whereabouts"));
        command.args(["--machine", name]).current_dir(site.path(""));
        Self(command.spawn().unwrap(), site)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The machine that ran the node, when `a` and `b` are this far from the hub each way.
async fn chosen(to_a: Duration, to_b: Duration) -> String {
    let address = free_address();
    let mut hub = Machine::start("hub", &address);
    let mut others = Vec::new();
    for (name, delay) in [("a", to_a), ("b", to_b)] {
        let relay = delaying_relay(address.parse().unwrap(), move || delay).await;
        others.push(Machine::start(name, &relay));
    }
    let exited = async {
        loop {
            match hub.0.try_wait().unwrap() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    assert!(tokio::time::timeout(DEADLINE, exited).await.unwrap().success());
    serde_json::from_slice(&std::fs::read(hub.1.path("machine.jsonl")).unwrap()).unwrap()
}

#[tokio::test]
async fn a_node_goes_to_the_nearer_machine_and_follows_swapped_delays() {
    assert_eq!(chosen(NEAR, FAR).await, "a");
    assert_eq!(chosen(FAR, NEAR).await, "b");
}

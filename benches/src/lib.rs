//! What the benchmarks and the soak share.

mod mosquitto;

use std::net::{TcpListener, UdpSocket};

pub use mosquitto::Mosquitto;

/// A loopback port that is free for TCP and UDP.
pub fn free_port() -> u16 {
    let is_free = |port: &u16| {
        let at = ("127.0.0.1", *port);
        TcpListener::bind(at).is_ok() && UdpSocket::bind(at).is_ok()
    };
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).find(is_free).expect("it is endless")
}

//! Results that go to a server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use rhea_system_tests::process::Signal;

use super::*;

/// The URL of a server that answers 400 to each request that holds `refused`.
fn server_that_refuses(refused: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/results", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let socket = listener.accept().unwrap().0;
        let (mut left, mut status) = (0, 200);
        for line in BufReader::new(&socket).lines().map_while(Result::ok) {
            if let Some(length) = line.strip_prefix("content-length: ") {
                (left, status) = (length.parse().unwrap(), 200);
            } else if line.starts_with('{') {
                left -= line.len() + 1;
                status = if line.contains(refused) { 400 } else { status };
                if left == 0 {
                    write!(&socket, "HTTP/1.1 {status} -\r\ncontent-length: 0\r\n\r\n").unwrap();
                }
            }
        }
    });
    url
}

#[test]
fn rejected_results_are_counted_and_fail_a_run_that_stored_none() {
    let site = Site::new().with("in.csv", THREE_ROWS);
    let run = |refused| site.run(&format!("{FLAGS} --output {}", server_that_refuses(refused)));
    run("5.5").assert(0, &["400", "the output rejected 1 of 2 results"]);
    run("mean").assert(1, &["400", "the output rejected 2 of 2 results"]);
}

#[test]
fn a_second_signal_exits_but_leaves_the_first_a_second_to_deliver() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::new().with("in.csv", THREE_ROWS);
    let mut sensors =
        site.start(&format!("{FLAGS} --output http://{}/results", silent.local_addr().unwrap()));
    let _request = silent.accept().unwrap();
    let first = Instant::now();
    sensors.signal(Signal::TERM);
    sensors.wait_for_stderr("stopping");
    sensors.signal(Signal::TERM);
    sensors.wait().assert(143, &[]);
    assert!(first.elapsed() >= Duration::from_secs(1));
}

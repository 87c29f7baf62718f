//! The HTTP sink, on InfluxDB and on a server that misbehaves on purpose.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rhea::prelude::*;
use rhea::{Endpoint, http};
use rhea_system_tests::parts::installed;
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::Process;
use rhea_system_tests::site::Site;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::{Live, assert_fails, eventually};

/// Writes a self-signed `NAME.pem` for 127.0.0.1, and `NAME.key`.
pub fn write_certificate(site: &Site, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(site.path(format!("{name}.pem")), made.cert.pem()).unwrap();
    std::fs::write(site.path(format!("{name}.key")), made.signing_key.serialize_pem()).unwrap();
}

struct Influx {
    command: Command,
    process: Option<Process>,
    address: String,
    _site: Site,
}

impl Influx {
    fn new() -> Option<Self> {
        let (mut command, site, address) =
            (Command::new(installed("influxd")?), Site::new(""), free_address());
        let configuration = rhea_system_tests::influx::configuration(&address);
        std::fs::write(site.path("influx.conf"), configuration).unwrap();
        command.args(["-config", "influx.conf"]).current_dir(site.path(""));
        let mut influx = Self { command, process: None, address, _site: site };
        influx.start();
        influx.query("CREATE DATABASE plant");
        Some(influx)
    }

    fn start(&mut self) {
        let process = self.process.insert(Process::start(&mut self.command));
        process.wait_until("InfluxDB", |_| TcpStream::connect(&self.address).is_ok());
    }

    /// The rows of the answer, with times in seconds.
    fn query(&self, query: &str) -> Value {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let (query, mut answer) = (query.replace(' ', "%20"), String::new());
        write!(stream, "POST /query?db=plant&epoch=s&q={query} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let answer: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        answer["results"][0]["series"][0]["values"].clone()
    }

    fn url(&self) -> String {
        format!("http://{}/write?db=plant", self.address)
    }
}

#[test]
fn killing_the_database_in_mid_run_loses_no_row() {
    let Some(mut influx) = Influx::new() else { return };
    let (sender, numbers) = Stream::<i64>::channel(10_000);
    let rows = numbers.map(|n| json!({"sensor": "a b,c=d", "n": n}));
    let rows = rows.event_time(|row| Timestamp::from_secs(row["n"].as_i64().unwrap()), secs(0));
    let endpoint: Endpoint = format!("{}#rows", influx.url()).parse().unwrap();
    let live = Live::start([rows.sink(endpoint.write()).name("out")]);
    (1..=3000).for_each(|n| sender.send_blocking(n).unwrap());
    eventually("the first rows", || !influx.query("SELECT count(n) FROM rows").is_null());
    influx.process = None;
    (3001..=6000).for_each(|n| sender.send_blocking(n).unwrap());
    drop(sender);
    influx.start();
    assert_eq!(live.wait().unwrap().node("out").map(|it| it.rejected + it.dropped), Some(0));
    let expected = Value::from_iter((1..=6000).map(|n| json!([n, n, "a b,c=d"])));
    assert!(influx.query("SELECT n,sensor FROM rows") == expected);
}

#[test]
fn a_row_of_the_wrong_type_is_rejected_and_the_others_are_stored() {
    let Some(influx) = Influx::new() else { return };
    let store = |rows: Vec<Value>| {
        let stored = Stream::from_iter(rows).sink(http::influx(influx.url(), "m")).name("out");
        Live::start([stored]).wait().unwrap().node("out").unwrap().rejected
    };
    assert_eq!(store(vec![json!(1)]), 0);
    assert_eq!(store(vec![json!(2.5), json!(true), json!(4), json!(null), json!(5)]), 2);
    assert_eq!(influx.query("SELECT count(value),sum(value) FROM m"), json!([[0, 4, 12.5]]));
    let elsewhere = http::influx(influx.url() + "2", "m");
    assert_fails(Stream::just(1).sink(elsewhere), "database not found");
}

/// Serves one request a connection over TLS, and keeps the bodies that `answer` gives 200 for.
fn serve(
    site: &Site,
    mut answer: impl FnMut(&str, &str) -> u16 + Send + 'static,
) -> (String, Arc<Mutex<String>>) {
    let chain = vec![CertificateDer::from_pem_file(site.path("own.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(site.path("own.key")).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that needs no cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = Arc::new(
        rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let (listener, kept) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(String::new())));
    let (url, bodies) =
        (format!("https://{}/in?key=hunter2", listener.local_addr().unwrap()), kept.clone());
    let mut exchange = move |tcp: TcpStream| -> std::io::Result<()> {
        let tls = rustls::ServerConnection::new(tls.clone()).unwrap();
        let (mut stream, mut head) =
            (BufReader::new(rustls::StreamOwned::new(tls, tcp)), String::new());
        while stream.read_line(&mut head)? > 2 {}
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let status = answer(&head, &body);
        if status == 200 {
            bodies.lock().unwrap().push_str(&body);
        }
        write!(
            stream.get_mut(),
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
        )?;
        stream.get_mut().flush()
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|tcp| drop(exchange(tcp))));
    (url, kept)
}

#[test]
fn json_lines_pass_a_busy_and_choosy_server_over_tls() {
    let site = Site::new("");
    write_certificate(&site, "own");
    write_certificate(&site, "other");
    let mut requests = 0;
    let (url, kept) = serve(&site, move |head, body| {
        requests += 1;
        match body.lines().count() {
            _ if !head.contains("authorization: Bearer right") => 401,
            _ if requests % 3 == 0 => 503,
            21.. => 413,
            _ if body.lines().any(|line| line == "13") => 400,
            _ => 200,
        }
    });
    let sink = |token: &str, authority: &str| {
        http::jsonl(&url)
            .ca_file(site.path(authority))
            .header("Authorization", format!("Bearer {token}"))
    };
    let numbers = Stream::from_iter(1..=100);
    let status = Live::start([numbers.sink(sink("right", "own.pem")).name("out")]).wait().unwrap();
    assert_eq!(status.node("out").unwrap().rejected, 1);
    assert_eq!(
        *kept.lock().unwrap(),
        String::from_iter((1..=100).filter(|n| *n != 13).map(|n| format!("{n}\n")))
    );
    assert_fails(Stream::just(1).sink(sink("hunter2", "own.pem")), "answered 401");
    assert_fails(
        Stream::just(1).sink(sink("right", "other.pem").give_up_after(secs(0))),
        "TLS with",
    );
}

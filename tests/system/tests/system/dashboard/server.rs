use std::io::Read;
use std::net::TcpStream;
use std::process::Command;

use rhea::Status;
use rhea_system_tests::parts::installed;
use rhea_system_tests::process::{Process, Signal};
use rhea_system_tests::watched::MARKUP;
use rhea_system_tests::web::{exchange, get};
use serde_json::Value;

use super::{TOKEN, command, serve, site};

#[test]
fn the_metrics_of_a_fleet_with_a_fault_pass_promtool() {
    let site = site(&["robot"]);
    let (mut server, address) = serve(&mut command(&site, "watched", &["--machine", "server"]));
    let robot = Process::start(&mut command(&site, "watched", &["--machine", "robot"]));
    let status = || get(&address, "/status").json::<Status>();
    server.wait_until("the robot's counters", |_| {
        let status = status();
        status.node(MARKUP).is_some_and(|node| node.items_out > 0)
            && status.machines.iter().all(|machine| !machine.rtt_ms.is_empty())
    });
    robot.signal(Signal::KILL);
    server.wait_until("a link down", |_| status().links[0].state == "down");

    let metrics = get(&address, "/metrics").body;
    let store = r#"flow="watched",machine="server",node="store""#;
    let stored = status().node("store").unwrap().items_in;
    for line in [
        format!(r#"rhea_node_items_in_total{{{store},op="for_each"}} {stored}"#),
        format!(r#"rhea_stalls{{{store},reason="link_down"}} 1"#),
        r#"rhea_machine_up{flow="watched",machine="robot"} 0"#.into(),
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in:\n{metrics}");
    }
    assert!(metrics.contains(r#"node="<script>document.title=\"run\\n\"</script>""#));
    let Some(promtool) = installed("promtool") else { return };
    let mut check = Process::start(Command::new(promtool).args(["check", "metrics"]));
    check.send(&metrics);
    check.wait().assert(0, &[]);
}

#[test]
fn a_token_guards_all_that_tells_of_the_flow_and_is_never_logged() {
    let site = site(&["robot"]);
    std::fs::write(site.path("token"), format!("{TOKEN}\n")).unwrap();
    let mut command = command(&site, "watched", &["--ui-token-file", "token"]);
    let (flow, address) = serve(command.env("RUST_LOG", "trace"));
    for path in ["/", "/status", "/metrics", "/plan", "/look?machine=robot&node=ticks&output=0"] {
        let with = |token: &str| {
            let headers = format!("Host: localhost\r\nAuthorization: Bearer {token}");
            exchange(&address, &format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n")).unwrap().code
        };
        let without = get(&address, path);
        assert_eq!([without.code, with("wrong"), with(TOKEN)], [401, 401, 200], "{path}");
        assert!(!without.body.contains("watched"));
    }
    flow.signal(Signal::TERM);
    assert!(!flow.wait().assert(0, &[]).stderr.contains(TOKEN));
}

#[test]
fn an_address_that_is_open_taken_or_wrong_runs_nothing() {
    let site = site(&["robot"]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    // That port is taken, so nothing would listen beyond loopback even if the check were gone.
    let [open, taken] = ["0.0.0.0", "127.0.0.1"].map(|host| format!("--ui={host}:{port}"));
    for (flags, why) in [
        (&[&*open][..], "has no token\nhelp: set RHEA_UI_TOKEN"),
        (&[&taken], "in use"),
        (&["--ui=127.0.0.1"], "cannot serve the dashboard at `127.0.0.1`"),
        (&["--ui=0", "--ui-token-file", "absent"], "cannot read the dashboard's token from absent"),
    ] {
        Process::start(&mut command(&site, "watched", flags)).wait().assert(2, &[why]);
        // The check before a deployment runs beside the old version, which has the port.
        let check = Process::start(command(&site, "watched", flags).arg("--check-state")).wait();
        let (code, said) = if why == "in use" { (0, "fits") } else { (2, why) };
        check.assert(code, &[said]);
    }
}

#[test]
fn requests_and_connections_are_bounded() {
    let site = site(&["robot"]);
    let (mut flow, address) = serve(&mut command(&site, "watched", &[]));
    let code = |request: &str| exchange(&address, request).map(|answer| answer.code).ok();
    let mut idle: Vec<_> = (0..65).map(|_| TcpStream::connect(&address).unwrap()).collect();
    // The last is closed for want of room, while the one before it is still open.
    assert_eq!(idle[64].read(&mut [0]).unwrap_or(0), 0);
    idle[63].set_nonblocking(true).unwrap();
    assert!(idle[63].read(&mut [0]).is_err_and(|it| it.kind() == std::io::ErrorKind::WouldBlock));
    drop(idle);
    flow.wait_until("room", |_| code("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n") == Some(200));

    assert_eq!(code("GET /status HTTP/1.1\r\nHost: rebound.test\r\n\r\n"), Some(403));
    assert_eq!(code("POST /status HTTP/1.1\r\nHost: localhost\r\n\r\n"), Some(405));
    // The server may reset the connection before its refusal is read.
    let huge = format!("GET / HTTP/1.1\r\nHost: localhost\r\nX: {}\r\n\r\n", "x".repeat(100_000));
    assert!(matches!(code(&huge), Some(431) | None));
    for (path, code) in [
        ("/../Cargo.toml", 404),
        ("/look?machine=robot&node=ticks&output=-1", 400),
        ("/look?machine=robot&node=absent&output=0", 404),
        ("/look?machine=absent&node=ticks&output=0", 404),
    ] {
        assert_eq!(get(&address, path).code, code, "{path}");
    }
}

#[test]
fn on_request_every_line_of_the_log_is_json_even_the_last_error() {
    let site = site(&["robot"]);
    let mut first = command(&site, "watched", &["--log-format", "json"]);
    let (flow, address) = serve(first.env("RUST_LOG", "rhea=loud"));
    let mut second = command(&site, "watched", &[&format!("--ui={address}")]);
    let refused = Process::start(second.env("RHEA_LOG_FORMAT", "json")).wait();
    let log = flow.stderr() + &refused.assert(2, &[]).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (level, start) in [("WARN", "RUST_LOG is"), ("INFO", "the dashb"), ("ERROR", "cannot")] {
        let line = lines.iter().find(|it| it["message"].as_str().unwrap().starts_with(start));
        assert!(
            line.is_some_and(|it| it["level"] == level && it["timestamp"].is_string()),
            "{log}"
        );
    }
}

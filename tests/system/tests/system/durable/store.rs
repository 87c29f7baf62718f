//! A store that cannot be used gives a clear error, and loses nothing.

use std::fs;
use std::process::Command;

use rhea_system_tests::parts::skip;
use rhea_system_tests::process::{Process, Signal};

use super::{Pair, numbers};

/// Runs both machines of `counter` until more is delivered, and checks all that is.
fn goes_on(pair: &Pair) {
    let (edge, mut server) = (pair.start("counter", "edge"), pair.start("counter", "server"));
    let more = pair.lines("local.jsonl") + 20;
    server.wait_until("more numbers", |_| pair.lines("remote.jsonl") >= more);
    edge.signal(Signal::TERM);
    edge.wait().assert(0, &[]);
    assert_eq!(pair.read("remote.jsonl"), numbers(pair.lines("local.jsonl")));
}

#[test]
fn a_second_process_is_refused_and_a_check_is_not() {
    let pair = Pair::over("quic");
    let (mut edge, server) = (pair.start("counter", "edge"), pair.start("counter", "server"));
    edge.wait_until("the first numbers", |_| pair.lines("remote.jsonl") > 0);
    let run = |flow: &str, variables: &[(&str, &str)]| {
        let mut flow = pair.flow(flow, "edge");
        Process::start(flow.env("MEGABYTES", "1").envs(variables.iter().copied())).wait()
    };
    for discard in ["", "all"] {
        let second = run("counter", &[("RHEA_DISCARD_STATE", discard), ("RHEA_CONTROL", "off")]);
        second.assert(2, &["edge/state.redb", "in use by another process"]);
    }
    let check = ("RHEA_CHECK_STATE", "1");
    run("counter", &[check, ("RHEA_VERSION", "next")]).assert(0, &["fits"]);
    run("megabytes", &[check]).assert(2, &["that of the flow `counter`"]);
    run("megabytes", &[check, ("RHEA_DISCARD_STATE", "all")]).assert(0, &[]);
    assert!(!edge.has_exited());
    drop((edge, server));
    let crashed = fs::read(pair.site.path("edge/state.redb")).unwrap();
    run("counter", &[check]).assert(0, &["fits"]);
    assert!(fs::read(pair.site.path("edge/state.redb")).unwrap() == crashed);
    goes_on(&pair);
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let pair = Pair::over("quic");
    goes_on(&pair);
    let path = pair.site.path("edge/state.redb");
    let (intact, output) = (fs::read(&path).unwrap(), pair.read("local.jsonl"));
    let is_refused = |why| {
        let before = fs::read(&path).unwrap();
        pair.start("counter", "edge").wait().assert(2, &["edge/state.redb", why, "help:"]);
        assert!(fs::read(&path).unwrap() == before && pair.read("local.jsonl") == output);
        fs::write(&path, &intact).unwrap();
    };
    let mut damaged = intact.clone();
    damaged[4096..].iter_mut().step_by(97).for_each(|byte| *byte ^= 0x10);
    fs::write(&path, damaged).unwrap();
    is_refused("is damaged");

    let database = redb::Database::open(&path).unwrap();
    let transaction = database.begin_write().unwrap();
    let about = redb::TableDefinition::<&str, u32>::new("about");
    transaction.open_table(about).unwrap().insert("format", 2).unwrap();
    transaction.commit().unwrap();
    drop(database);
    is_refused("is in format 2");
    goes_on(&pair);
}

#[test]
fn a_full_disk_fails_the_flow_which_goes_on_once_there_is_room() {
    const MEGABYTES: usize = 60;
    let probe = ["--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/tmp"];
    if !Command::new("unshare").args(probe).output().is_ok_and(|it| it.status.success()) {
        return skip("a small disk needs `unshare` and mount namespaces").unwrap_or_default();
    }
    let pair = Pair::over("quic");
    let start = |mut flow: Command| Process::start(flow.env("MEGABYTES", MEGABYTES.to_string()));
    let (mut edge, server) =
        (start(pair.flow("megabytes", "edge")), start(pair.flow("megabytes", "server")));
    edge.wait_until("its plan", |_| pair.site.path("waiting").exists());
    drop(server);
    edge.signal(Signal::TERM);
    edge.wait();

    // The store is carried onto a disk of 20 MB, and back when the flow has ended.
    let script = r#"mkdir small && mount -t tmpfs -o size=20m tmpfs small && cp edge/* small &&
        mount --bind small edge || exit 77
        (exec -a megabytes "$0"); code=$?
        umount edge && cp small/state.redb edge && exit $code"#;
    let mut confined = Command::new("unshare");
    confined.args([
        "--map-root-user",
        "--mount",
        "bash",
        "-c",
        script,
        env!("CARGO_BIN_EXE_applications"),
    ]);
    fs::write(pair.site.path("go"), "").unwrap();
    let exit = start(pair.on("edge", confined)).wait();
    exit.assert(1, &["edge/state.redb", "No space left on device", "free some space"]);
    assert!((5..MEGABYTES).contains(&pair.lines("local.jsonl")));

    let both = ["edge", "server"].map(|machine| start(pair.flow("megabytes", machine)));
    both.into_iter().for_each(|process| _ = process.wait().assert(0, &[]));
    assert_eq!(
        (pair.read("local.jsonl"), pair.read("remote.jsonl")),
        (numbers(MEGABYTES), numbers(MEGABYTES))
    );
}

//! The `timely` evaluation, with its threads and its machines inside this process.

use std::collections::BTreeMap;
use std::net::TcpListener;

use rhea::adapter::End;
use rhea::config::Config;
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::{ExplainFormat, RunError, Running, Status, Terminal};

fn on_threads(threads: usize) -> Config {
    let machine = format!("[machines.a]\nskills = ['compute']\nthreads = {threads}");
    rhea::config::parse(&format!("strategies.evaluation = 'timely'\n{machine}")).unwrap()
}

fn flow(sink: Terminal, config: Config) -> Flow {
    Flow::new("pool", [sink]).config(config)
}

async fn ended(running: Running) -> Result<Status, RunError> {
    tokio::time::timeout(minutes(2), running.wait()).await.expect("it hangs")
}

async fn until(mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(millis(5)).await;
        }
    };
    tokio::time::timeout(minutes(2), wait).await.expect("waited in vain");
}

fn running_sums(numbers: &Stream<u64>, keys: u64) -> Stream<(u64, u64)> {
    let spread = numbers.key_by(move |n| n % keys).partitioned("compute");
    spread.scan(0, |sum, n| sum + n).pairs()
}

fn by_key(pairs: impl IntoIterator<Item = (u64, u64)>) -> BTreeMap<u64, Vec<u64>> {
    let mut results = BTreeMap::<_, Vec<_>>::new();
    pairs.into_iter().for_each(|(key, value)| results.entry(key).or_default().push(value));
    results
}

#[tokio::test]
async fn every_worker_of_every_machine_has_a_share_and_each_key_its_order() {
    let config = "coordinator = 'edge'\nstrategies.evaluation = 'timely'\n[machines.edge]\n\
                  [machines.a]\nskills = ['compute']\nthreads = 1\n\
                  [machines.b]\nskills = ['compute']\nthreads = 2";
    let (sums, sink) = (running_sums(&Stream::from_iter(0..20_000), 100), Recorder::new());
    let pooled = flow(sums.sink(sink.clone()), rhea::config::parse(config).unwrap());
    let explained = pooled.explain(ExplainFormat::Text).unwrap();
    assert!(explained.contains("on the pool of a (1 worker), b (2 workers)"), "{explained}");
    let status = ended(pooled.clone().start().await.unwrap()).await.unwrap();
    let expected = by_key(sums.to_vec().unwrap());
    assert_eq!(by_key(sink.items()), expected);
    let scan = status.node("scan").unwrap();
    assert_eq!((scan.items_in, scan.items_out, scan.workers.len()), (20_000, 20_000, 3));
    assert!(scan.workers.iter().all(|worker| worker.items_in > 2_000), "{scan:?}");

    // A simulation has no threads, so there the head runs the stretch alone.
    let mut fleet = Simulation::new(0);
    ["edge", "a", "b"].iter().for_each(|machine| fleet.start(machine, &pooled).unwrap());
    assert!(fleet.run_to_end(secs(20)));
    assert_eq!(by_key(sink.items().split_off(20_000)), expected);
}

#[tokio::test]
async fn a_stuck_sink_holds_an_endless_source_back_and_a_stop_loses_nothing() {
    for keys in [1, 1_000] {
        let sink = Recorder::new();
        sink.freeze();
        let stored = running_sums(&Stream::naturals(), keys).sink(sink.clone());
        let mut config = on_threads(2);
        (config.limits.batch_items, config.limits.stop_deadline) = (64, minutes(1));
        let running = flow(stored, config).start().await.unwrap();
        let source = || running.status().node("naturals").cloned().unwrap_or_default();
        until(|| source().wait.is_some() || source().items_out > 400 * 64).await;
        let read = source().items_out;
        assert!(read <= 400 * 64, "{read} items were read");
        running.stop();
        sink.thaw();
        let status = ended(running).await.unwrap();
        assert_eq!(sink.count() as u64, status.node("naturals").unwrap().items_out);
        assert_eq!(sink.end(), Some(End::Stop));
    }
}

#[tokio::test]
async fn a_stop_that_misses_its_deadline_fails() {
    let (sink, mut config) = (Recorder::new(), on_threads(2));
    sink.freeze();
    config.limits.stop_deadline = millis(200);
    let running =
        flow(running_sums(&Stream::naturals(), 9).sink(sink), config).start().await.unwrap();
    until(|| running.status().nodes.last().is_some_and(|sink| sink.items_in > 0)).await;
    running.stop();
    let failure = ended(running).await.unwrap_err();
    assert!(failure.error().cause().starts_with("the stop did not finish in time"), "{failure}");
}

#[tokio::test]
async fn items_stay_unencoded_between_threads() {
    let local = Stream::from_iter(0..5_000u64).key_by(|n| n % 9).map(rhea::Local);
    let sink = Recorder::new();
    let stored = local.partitioned("compute").values().sink(sink.clone());
    ended(flow(stored, on_threads(4)).start().await.unwrap()).await.unwrap();
    assert_eq!(sink.count(), 5_000);
}

#[tokio::test]
async fn a_panic_in_a_worker_names_its_node_and_can_be_handled() {
    let spread = Stream::naturals().key_by(|n| n % 9).partitioned("compute");
    let checked = spread.map(|n| if n == 3_000 { panic!("as planned") } else { n }).name("check");
    let failing = flow(checked.values().for_each(drop), on_threads(2));
    let failure = ended(failing.start().await.unwrap()).await.unwrap_err();
    assert_eq!(failure.error().node(), Some("check"));
    let sink = Recorder::new();
    let handled = checked.values().on_error_return(u64::MAX).sink(sink.clone());
    ended(flow(handled, on_threads(2)).start().await.unwrap()).await.unwrap();
    assert_eq!(sink.items().iter().filter(|n| **n < 3_000).count(), 3_000);
    assert_eq!(sink.items().last(), Some(&u64::MAX));
}

#[tokio::test]
async fn a_port_that_is_taken_fails_the_run_by_name() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let free = std::net::UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = format!(
        "coordinator = 'a'\nlinks.down_after = '50ms'\n\
         [strategies]\nevaluation = 'timely'\ndistribution = 'quic'\n\
         [machines.a]\nskills = ['compute']\naddress = '{free}'\npool_address = '{}'\n\
         [machines.b]\nskills = ['compute']\npool_address = '127.0.0.1:1'",
        taken.local_addr().unwrap()
    );
    let mut args = rhea::Args::default();
    args.machine = Some("a".into());
    let sink = running_sums(&Stream::naturals(), 2).for_each(drop);
    let alone = flow(sink, rhea::config::parse(&config).unwrap()).args(args);
    let failure = ended(alone.start().await.unwrap()).await.unwrap_err().to_string();
    assert!(failure.contains("machine `a` cannot listen for its pool"), "{failure}");
}

//! Several machines inside one process all end, however soon one of them does.

use rhea::adapter::Sink;
use rhea::prelude::*;
use rhea::simulation::Recorder;
use rhea::{Error, Result};

struct Unopenable;

impl Sink<u64> for Unopenable {
    type Writer = Recorder<u64>;

    fn open(&self) -> Result<Self::Writer> {
        Err(Error::new("no such disk"))
    }
}

/// A machine can fail before it has met the others only now and then, so this tries many times.
#[tokio::test(flavor = "multi_thread")]
async fn a_failure_at_the_very_start_ends_every_machine() {
    let config = rhea::config::parse("coordinator = 'b'\n[machines.a]\n[machines.b]\n[machines.c]");
    let config = config.unwrap();
    for (from, to) in [("a", "b"), ("b", "a"), ("c", "a")].into_iter().cycle().take(300) {
        let sink = Stream::naturals().on(from).sink(Unopenable).on(to);
        let running = Flow::new("doomed", [sink]).config(config.clone()).start().await.unwrap();
        let ended = tokio::time::timeout(minutes(1), running.wait()).await.expect("it hangs");
        assert_eq!(ended.unwrap_err().error().cause(), "no such disk");
    }
}

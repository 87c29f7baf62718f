//! The requests that a service call has stored in format 1 stay readable.

use std::collections::BTreeMap;
use std::future::{pending, ready};

use futures::FutureExt;
use rhea_core::codec::Codec;
use rhea_core::state::Saved;
use rhea_core::testing::Harness;
use rhea_core::{Stream, hours};

use super::calls;
use crate::msgs::Dialect;
use crate::msgs::std_msgs::Bool;
use crate::msgs::std_srvs::SetBool;

/// The state of each node, in postcard.
const FIXTURE: &str = "src/ros/calls-1.state";
const ASKED: [bool; 4] = [true, false, false, true];

/// The service answers with what it is asked, or never.
fn harness<const ANSWERS: bool>(asked: &[bool]) -> Harness<bool> {
    let requests = Stream::from_iter(asked.to_vec()).map(|data| Bool { data });
    let answers =
        calls::<SetBool>(&requests, "/echo".into(), hours(1), Dialect::Ros1, |_, _, _, _| {
            Ok(Box::new(|request| match ANSWERS {
                true => ready(Ok(vec![request[0], 0, 0, 0, 0].into())).boxed(),
                false => pending().boxed(),
            }))
        });
    Harness::new(&answers.map(|answer| answer.unwrap().success))
}

#[tokio::test]
async fn the_calls_that_waited_in_format_1_are_made() {
    let saved = Codec::Postcard.decode(&std::fs::read(FIXTURE).unwrap()).unwrap();
    let mut resumed = harness::<true>(&[]);
    resumed.restore(&saved).unwrap();
    assert_eq!(resumed.run_to_end().recording().into_completed(), ASKED);
}

#[tokio::test]
#[ignore = "writes the fixture, for a new format"]
async fn write_the_fixture() {
    let (mut saved, mut bytes) = (BTreeMap::<String, Saved>::new(), Vec::new());
    harness::<false>(&ASKED).run_to_end().save(&mut saved).unwrap();
    saved.retain(|node, _| node == "call");
    Codec::Postcard.encode(&saved, &mut bytes).unwrap();
    std::fs::write(FIXTURE, bytes).unwrap();
}

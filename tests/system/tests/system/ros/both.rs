//! What holds for either version.

use rhea_system_tests::process::Signal;

use super::Ros;

macro_rules! for_both_versions {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn ros1() {
                super::Ros::one().into_iter().for_each(super::$test);
            }

            #[test]
            fn ros2() {
                super::Ros::two().into_iter().for_each(super::$test);
            }
        }
    )*};
}

for_both_versions!(
    text_scans_and_images_pass_both_ways_intact,
    a_signal_halts_the_robot,
    a_panic_halts_the_robot,
    a_latched_message_reaches_a_later_subscriber,
    a_wrong_type_is_named_and_the_right_one_still_heard,
    a_service_answers_each_request,
);

fn text_scans_and_images_pass_both_ways_intact(ros: Ros) {
    let mut flow = ros.flow("relay");
    ros.peer(&["exchange"]).wait_for_stdout("intact");
    flow.wait_until("every message", |flow| flow.stdout().lines().count() == 2060);
    for line in ["grüß 1999\n", "49 to 8: [12.25, inf]\n", "base 640x480 247\n"] {
        assert!(flow.stdout().contains(line), "{line}");
    }
    assert!(!flow.stderr().contains("drops"), "{}", flow.stderr());
}

fn a_signal_halts_the_robot(ros: Ros) {
    let (mut base, flow) = (ros.ready_peer(&["drive"]), ros.flow("drive"));
    base.wait_for_stdout("0.5\n");
    flow.signal(Signal::TERM);
    flow.wait().assert(0, &[]);
    base.wait_until("a halt", |base| base.stdout().ends_with("0.5\n0.0\n"));
}

fn a_panic_halts_the_robot(ros: Ros) {
    let mut base = ros.ready_peer(&["drive"]);
    ros.flow("panic").wait().assert(1, &["the planner is lost"]);
    base.wait_until("a halt", |base| base.stdout().ends_with("0.5\n0.0\n"));
}

fn a_latched_message_reaches_a_later_subscriber(ros: Ros) {
    let _flow = ros.flow("latch");
    // Once the first has it, the second can only get it from the latch.
    for _ in 0..2 {
        ros.peer(&["listen", "/news", "latched"]).wait_for_stdout("hello");
    }
}

fn a_wrong_type_is_named_and_the_right_one_still_heard(ros: Ros) {
    let (mut flow, _wrong) = (ros.flow("listen"), ros.peer(&["talk", "wrong"]));
    flow.wait_for_stderr("Int32`, not `std_msgs/String`");
    assert_eq!(flow.stdout(), "");
    let _right = ros.peer(&["talk", "reliable"]);
    flow.wait_for_stdout("hello");
}

fn a_service_answers_each_request(ros: Ros) {
    let _lamp = ros.ready_peer(&["serve"]);
    assert_eq!(ros.flow("call").wait().assert(0, &[]).stdout, "true on\nfalse off\n");
    let unanswered = "the service `/none` did not answer within 300ms\n".repeat(2);
    assert_eq!(ros.flow("call-nobody").wait().assert(0, &["rejected"]).stdout, unanswered);
}

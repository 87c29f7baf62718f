//! What holds for either version.

use rhea_system_tests::process::Signal;
use rhea_system_tests::shared::shared;
use serde_json::{Value, json};

use super::Ros;
use crate::mcap::read_by_python;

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
    the_command_lists_echoes_and_publishes,
    what_is_recorded_is_read_by_python_and_replayed,
    a_type_of_the_users_own_passes_by_its_definition,
    a_recording_of_the_other_version_is_converted,
    sensors_reads_one_topic_and_writes_another,
    a_topic_that_nobody_publishes_is_named,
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

fn the_command_lists_echoes_and_publishes(ros: Ros) {
    let _talker = ros.peer(&["talk", "best-effort"]);
    let echoed = ros.rhea(&["topic", "echo", "ROS:/chatter", "--count", "2"]).wait();
    assert_eq!(echoed.assert(0, &[]).stdout, "{\"data\":\"hello\"}\n".repeat(2));
    let listed = ros.rhea(&["topic", "list", "ROS:"]).wait().stdout;
    assert!(listed.contains("/chatter\tstd_msgs/"), "{listed}");

    let mut listener = ros.ready_peer(&["listen", "/news", "reliable"]);
    let mut publisher = ros.rhea(&["topic", "pub", "ROS:/news", "--wait", "2m"]);
    publisher.send("{\"data\": \"one\"}\n{\"data\": 2}\n{\"data\": \"three\"}\n");
    publisher.wait().assert(1, &["field `data`: expected text, not 2"]);
    listener.wait_for_stdout("one\nthree\n");
}

fn what_is_recorded_is_read_by_python_and_replayed(ros: Ros) {
    let talker = ros.peer(&["talk", "reliable"]);
    let recorded = ros.rhea(&["record", "ROS:/chatter", "-o", "run.mcap", "--count", "3"]).wait();
    assert_eq!(recorded.assert(0, &[]).stdout, "/chatter\t3\n3 messages recorded, 0 lost\n");
    drop(talker);
    let read = read_by_python(&ros.home.path().join("run.mcap")).unwrap();
    assert_eq!(Vec::from_iter(read.into_iter().map(|it| it.2)), vec![json!({"data": "hello"}); 3]);

    let mut listener = ros.ready_peer(&["listen", "/old/chatter", "reliable"]);
    let replay = ["replay", "run.mcap", "--to", "ROS:/old/", "--delay", "0s", "--wait", "2m"];
    ros.rhea(&replay).wait().assert(0, &[]);
    listener.wait_for_stdout(&"hello\n".repeat(3));
}

fn a_type_of_the_users_own_passes_by_its_definition(ros: Ros) {
    std::fs::write(ros.home.path().join("Wheel.msg"), "bool[] flags\nint32 n\n").unwrap();
    // Only a ROS 1 publisher sends its definition.
    let echo = ["topic", "echo", "ROS:/wheel", "--count", "1", "--msg", "Wheel.msg"];
    let echo = ros.rhea(&echo[..if ros.version == "1" { 5 } else { 7 }]);
    let publish =
        ["topic", "pub", "ROS:/wheel", "--type", "mine/Wheel", "--msg", ".", "--wait", "2m"];
    let (mut publisher, line) = (ros.rhea(&publish), "{\"flags\":[true,false,true],\"n\":7}\n");
    publisher.send(line);
    publisher.wait().assert(0, &[]);
    assert_eq!(echo.wait().assert(0, &[]).stdout, line);
}

fn a_recording_of_the_other_version_is_converted(ros: Ros) {
    let other = if ros.version == "1" { 2 } else { 1 };
    let Some(file) = shared(&format!("data/mcap/ros{other}-tilt-laser.mcap")) else { return };
    let (echo, scans) = (
        ros.rhea(&["topic", "echo", "ROS:/scan", "--count", "178"]),
        format!("{}#/scan", file.display()),
    );
    let replay =
        ["replay", &scans, "--to", "ROS:/scan", "--speed", "max", "--delay", "0s", "--wait", "2m"];
    ros.rhea(&replay).wait().assert(0, &[]);
    let without_seq = |lines: &str| {
        Vec::from_iter(lines.lines().map(|line| {
            let mut scan: Value = serde_json::from_str(line).unwrap();
            scan["header"].as_object_mut().unwrap().remove("seq");
            scan
        }))
    };
    let heard = without_seq(&echo.wait().assert(0, &[]).stdout);
    assert!(
        heard.len() == 178
            && heard == without_seq(&ros.rhea(&["topic", "echo", &scans]).wait().stdout)
    );
}

fn sensors_reads_one_topic_and_writes_another(ros: Ros) {
    let mut listener = ros.ready_peer(&["listen", "/means", "reliable"]);
    let flags = "--input ROS:/air --output ROS:/means --time header.stamp --key header.frame_id \
                 --value temperature --window 10s";
    let flags = Vec::from_iter(flags.split(' '));
    let _sensors = ros.program(env!("CARGO_BIN_EXE_sensors"), &flags);
    let mut publisher = ros.rhea(&[
        "topic",
        "pub",
        "ROS:/air",
        "--type",
        "sensor_msgs/Temperature",
        "--wait",
        "2m",
    ]);
    // A window with each reading, since the listener may be found late.
    let mut sec = 0;
    listener.wait_until("a result", |listener| {
        sec += 10;
        let header = json!({"stamp": {"sec": sec}, "frame_id": "lab"});
        publisher.send(&format!("{}\n", json!({"header": header, "temperature": 21.5})));
        listener.stdout().contains('\n')
    });
    let result: Value = serde_json::from_str(listener.stdout().lines().next().unwrap()).unwrap();
    assert_eq!((&result["key"], &result["mean"]), (&json!("lab"), &json!(21.5)));
}

fn a_topic_that_nobody_publishes_is_named(ros: Ros) {
    ros.rhea(&["topic", "echo", "ROS:/chattr"]).wait_for_stderr("nobody publishes `/chattr` yet");
}

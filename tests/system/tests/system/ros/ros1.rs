use rhea::msgs::{Definitions, MessageType};

use super::Ros;

#[test]
fn each_built_in_type_has_the_sum_that_ros_gives_it() {
    let Some(ros) = Ros::without_master() else { return };
    let mut compared = 0;
    for line in ros.peer(&["sums"]).wait().assert(0, &[]).stdout.lines() {
        let (name, theirs) = line.split_once(' ').unwrap();
        if let Ok(ours) = rhea::ros1::md5sum(&MessageType::new(name, Definitions::new())) {
            assert_eq!(ours, theirs, "{name}");
            compared += 1;
        }
    }
    assert_eq!(compared, 67);
}

#[test]
fn an_absent_master_is_named_once_and_found_when_it_comes() {
    let Some(mut ros) = Ros::without_master() else { return };
    let mut flow = ros.flow("listen");
    let complaint = format!("cannot reach the ROS master at http://127.0.0.1:{}", ros.port);
    flow.wait_for_stderr(&complaint);
    ros.start_master();
    let _talker = ros.peer(&["talk"]);
    flow.wait_for_stdout("hello");
    assert!(flow.stderr().matches(&complaint).count() <= 2, "{}", flow.stderr());
}

#[test]
fn a_subscriber_of_another_type_is_refused_by_name() {
    let Some(ros) = Ros::one() else { return };
    let _listener = ros.peer(&["listen", "/cmd_vel"]);
    ros.flow("drive").wait_for_stderr("wants `std_msgs/String`");
}

#[test]
fn the_command_gives_up_on_an_absent_master() {
    let Some(ros) = Ros::without_master() else { return };
    for verb in ["list", "echo", "pub"] {
        let mut command = ros.rhea(&["topic", verb, "ros1:/chatter", "--timeout", "100ms"]);
        if verb == "pub" {
            command.send("{}\n");
        }
        command.wait().assert(1, &["error: cannot reach the ROS master"]);
    }
}

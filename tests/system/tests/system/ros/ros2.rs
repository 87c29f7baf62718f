use rhea_system_tests::process::Process;

use super::Ros;

#[test]
fn a_best_effort_publisher_that_comes_later_is_heard_and_its_losses_counted() {
    let Some(ros) = Ros::two() else { return };
    let mut flow = Process::start(ros.flow_command("listen").env("RHEA_ROS_NODE", "/left/ear"));
    ros.peer(&["graph"]).wait_for_stdout("/left ear 1 0\n");
    let _talker = ros.peer(&["talk", "best-effort"]);
    flow.wait_for_stdout("hello");
    ros.network.as_ref().unwrap().lose(50);
    flow.wait_for_stderr("messages of `/chatter` were lost on the way");
}

#[test]
fn a_message_that_was_latched_earlier_is_heard_once() {
    let Some(ros) = Ros::two() else { return };
    let _talker = ros.ready_peer(&["talk", "latched"]);
    let mut flow = ros.flow("listen");
    flow.wait_for_stdout("hello");
    flow.signal(rhea_system_tests::process::Signal::TERM);
    assert_eq!(flow.wait().assert(0, &[]).stdout, "hello\n");
}

#[test]
fn a_demand_that_is_not_met_names_the_topic_and_the_policy() {
    let Some(ros) = Ros::two() else { return };
    for (role, offer, policy) in [
        ("demand-reliable", "best-effort", "reliability"),
        ("demand-latched", "reliable", "durability"),
    ] {
        let (mut flow, talker) = (ros.flow(role), ros.peer(&["talk", offer]));
        flow.wait_for_stderr(&format!(
            "`/chatter` cannot be heard, since the QoS clashes in {policy}"
        ));
        drop(talker);
        assert_eq!(flow.stdout(), "");
    }
    let _listener = ros.peer(&["listen", "/news", "reliable"]);
    ros.flow("best-effort")
        .wait_for_stderr("`/news` gets nothing, since the QoS clashes in reliability");
}

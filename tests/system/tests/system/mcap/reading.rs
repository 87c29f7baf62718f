use rhea::msgs::sensor_msgs::{CameraInfo, Image, Imu, LaserScan, NavSatFix};
use rhea::msgs::tf2_msgs::TFMessage;
use rhea::msgs::{Packet, nav_msgs::Odometry};
use rhea::prelude::*;
use rhea::{Data, mcap};
use rhea_system_tests::shared::shared;
use serde_json::Value;

use super::read_by_python;

fn all<T: Data>(name: &str, topic: &str) -> Option<Vec<T>> {
    Some(mcap::read::<T>(shared(&format!("data/mcap/{name}.mcap"))?, topic).to_vec().unwrap())
}

/// Python has fixed arrays of bytes, and in ROS 2 those of other small types, as bytes too.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(k, a)| b.get(k).is_some_and(|b| is_same(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Array(a), Value::String(_)) => {
            let image = serde_json::from_value(serde_json::json!(a))
                .map(|data| Image { data, ..Image::default() });
            image.is_ok_and(|image| serde_json::json!(image)["data"] == *theirs)
        }
        _ => ours == theirs,
    }
}

#[test]
fn every_message_of_every_recording_reads_as_python_reads_it() {
    let Some(folder) = shared("data/mcap") else { return };
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 8);
    for file in files {
        let ours = mcap::Reader::new(&file).items::<Value>().to_vec().unwrap();
        let listed: u64 = mcap::channels(&file).unwrap().iter().map(|(_, count)| count).sum();
        assert_eq!(ours.len() as u64, listed, "{file:?}");
        let Some(theirs) = read_by_python(&file) else { continue };
        assert_eq!(ours.len(), theirs.len(), "{file:?}");
        for (ours, (topic, _, theirs)) in ours.iter().zip(&theirs) {
            assert!(is_same(ours, theirs), "{file:?} {topic}\n{ours}\n{theirs}");
        }
    }
}

#[test]
fn one_run_reads_the_same_from_ros1_and_ros2() {
    fn check<T: Data + std::fmt::Debug>(topic: &str, count: usize) {
        let both = all::<T>("ros1-tilt-laser", topic).zip(all::<T>("ros2-tilt-laser", topic));
        let Some((old, new)) = both else { return };
        assert_eq!(old.len(), count);
        assert!(format!("{old:?}") == format!("{new:?}"), "{topic}");
    }
    check::<LaserScan>("/scan", 178);
    check::<Imu>("/imu_data", 356);
    check::<TFMessage>("/tf", 711);
    check::<NavSatFix>("/position_gps", 356);
}

#[test]
fn cameras_and_odometry_read_as_their_types() {
    let Some(infos) = all::<CameraInfo>("ros1-camera", "/raspicam_node/camera_info") else {
        return;
    };
    assert_eq!((infos.len(), infos[0].k[8]), (15, 1.0));
    let images = all::<Image>("ros2-walkers", "/camera/image_raw").unwrap();
    assert_eq!((images.len(), images[0].data.len()), (6, 192 * 144 * 3));
    assert_eq!(all::<Odometry>("ros2-nav2-turtlebot", "/odom").unwrap().len(), 2639);
}

#[test]
fn a_wrong_topic_type_or_file_is_named() {
    let Some(file) = shared("data/mcap/ros2-talker.mcap") else { return };
    let error = |file, topic| mcap::read::<Imu>(file, topic).to_vec().unwrap_err().to_string();
    assert!(error(file.clone(), "/imu").contains("has no topic `/imu`\nhelp: it has: "));
    assert!(error(file, "/topic").contains("carries `std_msgs/msg/String`, not `sensor_msgs/Imu`"));
    assert!(error(shared("data/README.md").unwrap(), "/a").contains("is not an MCAP recording"));
    let json = shared("data/mcap/json-compressed-image.mcap").unwrap();
    assert!(error(json, "/camera_calibration").contains("no message of"));
}

#[test]
fn pace_follows_the_recorded_times_from_the_start_of_the_file() {
    let Some(file) = shared("data/mcap/ros2-walkers.mcap") else { return };
    let frames = mcap::Reader::new(file).topic("/camera/image_raw").speed(2.0).items::<Packet>();
    let began = std::time::Instant::now();
    assert_eq!(frames.to_vec().unwrap().len(), 6);
    assert!(began.elapsed() >= millis(1250), "2.5 s were played in {:?}", began.elapsed());
}

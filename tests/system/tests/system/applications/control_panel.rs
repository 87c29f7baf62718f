use image::RgbImage;
use rhea::msgs::geometry_msgs::TransformStamped;
use rhea::msgs::sensor_msgs::{BatteryState, Image, LaserScan};
use rhea::msgs::std_msgs::Header;
use rhea::msgs::tf2_msgs::TFMessage;
use rhea::prelude::*;
use rhea::testing::{collect, items};
use rhea_system_tests::shared::shared;

use super::camera::{self, Frame, Picture};
use super::faces::Faces;
use super::panel::{Robot, draw_laser, tiles};
use super::{recorded, run};

fn texts(robot: Robot) -> Vec<String> {
    items(&tiles(robot, None).map(|tile| String::from_utf8(tile.contents.into()).unwrap()))
}

#[test]
fn the_astronaut_has_a_face_and_the_street_has_none() {
    let files = ["data/camera/astronaut.png", "data/camera/walkers/00.jpg"].map(shared);
    let [Some(portrait), Some(street)] = files else { return };
    let [portrait, street] = [portrait, street].map(|file| image::open(file).unwrap().into_rgb8());
    let pictures =
        [portrait, street, RgbImage::new(3, 90)].map(|it| Picture::new(Timestamp::EPOCH, it));
    let faces = collect(pictures, |it| it.apply(Faces::new(None)).map(|(_, faces)| faces));
    assert_eq!(Vec::from_iter(faces.iter().map(Vec::len)), [1, 0, 0], "{faces:?}");
    let [left, top, width, height] = faces[0][0];
    // Her eyes and her mouth.
    for (x, y) in [(204, 101), (246, 104), (224, 146)] {
        assert!((left..left + width).contains(&x) && (top..top + height).contains(&y), "{faces:?}");
    }
    assert!(width < 150, "{faces:?}");
}

#[test]
fn a_return_is_drawn_where_the_camera_sees_it() {
    // 2 m ahead and 0.5 m to the left; then behind, unknown, and no return.
    let scan = LaserScan {
        angle_min: 0.25f32.atan(),
        angle_increment: std::f32::consts::PI,
        range_max: 10.0,
        ranges: vec![2f32.hypot(0.5), 2.0, f32::NAN, 2.0, f32::INFINITY],
        ..LaserScan::default()
    };
    let mut image = RgbImage::new(400, 300);
    assert_eq!(draw_laser(&mut image, &scan), 1);
    assert_eq!(image[(113, 201)].0, [190, 0, 65]);
}

#[test]
fn a_real_laser_is_drawn_over_a_real_camera_alike_from_either_ros() {
    let captions = |name| {
        let camera = camera::frames(&recorded("ros2-walkers", "/camera/image_raw")?);
        let scan = camera::play(&recorded(name, "/scan")?);
        let robot = Robot { camera: Some(camera), scan: Some(scan), ..Robot::default() };
        Some(items(&tiles(robot, None).map(|tile| tile.caption)))
    };
    let Some(ros1) = captions("ros1-tilt-laser") else { return };
    let points = |caption: &String| caption.rsplit(' ').nth(2).unwrap().parse::<usize>().unwrap();
    for captions in [ros1, captions("ros2-tilt-laser").unwrap()] {
        assert_eq!(captions.len(), 6);
        assert!(captions[1..].iter().all(|caption| points(caption) > 50), "{captions:?}");
    }
}

#[test]
fn the_tree_of_a_real_robot_joins_its_static_and_moving_frames() {
    let topics = ["/tf", "/tf_static"].map(|topic| recorded("ros2-nav2-turtlebot", topic));
    let [Some(moving), Some(fixed)] = topics else { return };
    let tf = camera::play::<TFMessage>(&moving).merge(camera::play(&fixed));
    let trees = texts(Robot { tf: Some(tf), ..Robot::default() });
    let tree = trees.last().unwrap();
    assert!(trees.len() < 10, "it is redrawn only when it changes");
    assert!(tree.starts_with("map\n  odom\n    base_link\n"), "{tree}");
    assert!(tree.lines().skip(3).all(|line| line.starts_with("      ")), "{tree}");
    assert!(tree.contains(" rplidar_link\n") && tree.contains(" left_wheel\n"), "{tree}");
}

#[test]
fn a_forest_with_a_cycle_is_written_whole() {
    let edges = [("/a", "b"), ("b", "/a"), ("root", "y"), ("root", "x"), ("x", "z")];
    let transforms = edges.map(|(parent, child)| TransformStamped {
        header: Header::new(Timestamp::EPOCH, parent),
        child_frame_id: child.into(),
        ..TransformStamped::default()
    });
    let tf = Some(Stream::just(TFMessage { transforms: transforms.into() }));
    assert_eq!(texts(Robot { tf, ..Robot::default() }), ["root\n  x\n    z\n  y\nb\n  a\n    b\n"]);
}

#[test]
fn near_is_bright_and_unknown_depth_is_black() {
    let millimetres = [1000u16, 4000, 0].map(u16::to_le_bytes).concat();
    let metres = [1.0, 4.0, f32::NAN].map(f32::to_le_bytes).concat();
    for (encoding, data) in [("16UC1", millimetres), ("32FC1", metres)] {
        let (step, encoding, data) = (data.len() as u32, encoding.into(), data.into());
        let frame =
            Frame::Raw(Image { width: 3, height: 1, step, encoding, data, ..Image::default() });
        let image = frame.decode().unwrap().to_image();
        assert_eq!([0, 1, 2].map(|x| image[(x, 0)][0]), [227, 143, 0]);
    }
}

#[test]
fn the_battery_is_redrawn_when_its_percentage_changes() {
    let levels = Stream::from_iter([0.501, 0.499, f32::NAN]);
    let battery = Some(levels.map(|percentage| BatteryState { percentage, ..Default::default() }));
    let bars = texts(Robot { battery, ..Robot::default() });
    assert_eq!(bars, ["[##########          ] 50%\n", "[                    ] unknown\n"]);
}

#[test]
fn with_no_arguments_it_shows_a_simulated_robot() {
    let (exit, directory) = run("control_panel", &[]);
    let file = |name| directory.path().join("pictures").join(name);
    assert!(exit.assert(0, &[]).stdout.contains("faces at [["), "{}", exit.stdout);
    for name in ["camera.jpg", "depth.jpg"] {
        assert_eq!(image::open(file(name)).unwrap().width(), 320);
    }
    let text = |name| std::fs::read_to_string(file(name)).unwrap();
    assert_eq!(text("tf.txt"), "map\n  odom\n    base\n      camera\n      laser\n");
    assert!(text("battery.txt").ends_with("79%\n"));
}

#[test]
fn a_missing_model_is_named() {
    let (exit, _) = run("control_panel", &["--face-model", "absent.bin"]);
    exit.assert(1, &["`absent.bin`", "help: give --face-model"]);
}

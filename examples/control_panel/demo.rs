//! With no input: a simulated robot, with somebody walking between it and a wall.

use image::{Rgb, RgbImage};
use rhea::msgs::geometry_msgs::TransformStamped;
use rhea::msgs::sensor_msgs::{BatteryState, Image, LaserScan};
use rhea::msgs::std_msgs::Header;
use rhea::msgs::tf2_msgs::TFMessage;
use rhea::prelude::*;

use super::camera::{self, Frame};
use super::panel::Robot;

const WIDTH: u32 = 320;
const HEIGHT: u32 = 240;

pub fn robot(is_endless: bool) -> Robot {
    let ticks = Stream::interval(millis(250)).take_while(move |tick| is_endless || *tick < 12);
    let visitor = ticks.map(|tick| 90.0 + 12.0 * (tick % 24).min(24 - tick % 24) as f32);
    Robot {
        camera: Some(visitor.map(view)),
        scan: Some(visitor.map(scan)),
        depth: Some(visitor.map(depth)),
        tf: Some(Stream::just(frames())),
        battery: Some(ticks.map(|tick| BatteryState {
            percentage: 0.9 - 0.01 * (tick % 90) as f32,
            ..BatteryState::default()
        })),
    }
}

/// How far ahead the thing at a pixel is, in metres, with the visitor at the column `visitor`.
fn distance(visitor: f32, x: f32, y: f32) -> f32 {
    let is_head = ((x - visitor) / 32.0).hypot((y - 80.0) / 42.0) < 1.0;
    if is_head || (y > 120.0 && (x - visitor).abs() < 55.0) { 1.2 } else { 4.0 }
}

fn view(visitor: f32) -> Frame {
    // Brows, eyes, nose and mouth as soft shadows: x and y from the head's centre, radii, depth.
    const SHADOWS: [[f32; 5]; 5] = [
        [13.0, -15.0, 9.0, 2.5, 0.5],
        [13.0, -7.0, 7.0, 3.5, 0.75],
        [7.0, 4.0, 3.0, 9.0, 0.15],
        [0.0, 11.0, 7.0, 2.5, 0.45],
        [0.0, 21.0, 12.0, 2.5, 0.6],
    ];
    let mut image = RgbImage::from_fn(WIDTH, HEIGHT, |x, y| {
        let (dx, dy) = ((x as f32 - visitor).abs(), y as f32 - 80.0);
        if distance(visitor, x as f32, y as f32) > 2.0 {
            return Rgb([110, 120, 130]);
        }
        let shadows = SHADOWS.iter().map(|[x, y, wide, high, depth]| {
            1.0 - depth * (-((dx - x) / wide).powi(2) - ((dy - y) / high).powi(2)).exp()
        });
        let light = shadows.product::<f32>() * (1.0 - 0.3 * (dx / 32.0).powi(2));
        Rgb([235.0, 190.0, 160.0].map(|skin| (skin * light) as u8))
    });
    camera::fill(&mut image, [visitor as i32 - 55, 121, 111, 119], [70, 130, 110]);
    Frame::of(image)
}

fn depth(visitor: f32) -> Frame {
    let pixels =
        (0..WIDTH * HEIGHT).map(|n| distance(visitor, (n % WIDTH) as f32, (n / WIDTH) as f32));
    let (encoding, data) = ("32FC1".into(), pixels.flat_map(f32::to_le_bytes).collect());
    let (width, height, step) = (WIDTH, HEIGHT, WIDTH * 4);
    Frame::Raw(Image { width, height, step, encoding, data, ..Image::default() })
}

fn scan(visitor: f32) -> LaserScan {
    let (angle_min, angle_increment) = (-0.6, 0.015);
    let angles = (0..81).map(|beam| angle_min + beam as f32 * angle_increment);
    let range = |angle: f32| distance(visitor, 160.0 - 277.0 * angle.tan(), 200.0) / angle.cos();
    let ranges = angles.map(range).collect();
    LaserScan { angle_min, angle_increment, range_max: 10.0, ranges, ..LaserScan::default() }
}

fn frames() -> TFMessage {
    let edges = [("map", "odom"), ("odom", "base"), ("base", "camera"), ("base", "laser")];
    let transforms = edges.map(|(parent, child)| TransformStamped {
        header: Header::new(Timestamp::EPOCH, parent),
        child_frame_id: child.into(),
        ..TransformStamped::default()
    });
    TFMessage { transforms: transforms.into() }
}

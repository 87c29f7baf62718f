//! From a robot's topics to the tiles of its panel.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use image::RgbImage;
use rhea::msgs::sensor_msgs::{BatteryState, LaserScan};
use rhea::msgs::tf2_msgs::TFMessage;
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

use super::camera::{self, Decode, Frame};
use super::faces::Faces;

const REFRESH: Duration = Duration::from_millis(200);
/// The camera's focal length in widths of its picture, which makes its view 60° wide.
const FOCAL_LENGTH: f32 = 0.866;
/// How far the laser is below the camera, in metres. Both look straight ahead.
const LASER_BELOW: f32 = 0.3;
const MAX_FRAMES: usize = 1000;

/// The topics that a robot has.
#[derive(Default)]
pub struct Robot {
    pub camera: Option<Stream<Frame>>,
    pub scan: Option<Stream<LaserScan>>,
    pub depth: Option<Stream<Frame>>,
    pub tf: Option<Stream<TFMessage>>,
    pub battery: Option<Stream<BatteryState>>,
}

/// The new contents of one part of the panel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tile {
    pub file: String,
    pub caption: String,
    pub contents: Bytes,
}

fn tile(file: &str, caption: String, contents: impl Into<Bytes>) -> Tile {
    Tile { file: file.into(), caption, contents: contents.into() }
}

pub fn tiles(robot: Robot, face_model: Option<PathBuf>) -> Stream<Tile> {
    // The camera does not wait for the laser.
    let scans = robot.scan.unwrap_or_else(Stream::empty).start_with(LaserScan::default());
    let view = robot.camera.map(|frames| {
        let pictures = frames.throttle(REFRESH).latest_when_busy().apply(Decode);
        let faces = pictures.apply(Faces::new(face_model)).name("faces").hint_cost(millis(50));
        faces.with_latest_from(scans).map(|((picture, faces), scan)| {
            let mut image = picture.to_image();
            let points = draw_laser(&mut image, &scan);
            faces.iter().for_each(|face| camera::outline(&mut image, *face, [0, 255, 0]));
            let caption = format!("faces at {faces:?}, {points} laser points");
            tile("camera.jpg", caption, camera::jpeg(&image))
        })
    });
    let depth = robot.depth.map(|frames| {
        frames.throttle(REFRESH).latest_when_busy().apply(Decode).map(|picture| {
            let image = picture.to_image();
            tile("depth.jpg", format!("{}×{}", image.width(), image.height()), camera::jpeg(&image))
        })
    });
    let tree =
        robot.tf.map(|tf| tf.scan(Parents::new(), adopt).distinct_until_changed().try_map(tree));
    let battery =
        robot.battery.map(|battery| battery.map(percent).distinct_until_changed().map(bar));
    Stream::merge_all([view, depth, tree, battery].into_iter().flatten())
}

/// Marks where the camera sees each return, from red at 0 m to blue at 8 m, and counts those.
pub fn draw_laser(image: &mut RgbImage, scan: &LaserScan) -> usize {
    let (width, height) = (image.width() as f32, image.height() as f32);
    let (focal, mut count) = (FOCAL_LENGTH * width, 0);
    for (beam, range) in scan.ranges.iter().enumerate() {
        let angle = scan.angle_min + beam as f32 * scan.angle_increment;
        let (ahead, left) = (range * angle.cos(), range * angle.sin());
        let (x, y) =
            (width / 2.0 - focal * left / ahead, height / 2.0 + focal * LASER_BELOW / ahead);
        let is_return = (scan.range_min..scan.range_max).contains(range);
        if is_return && ahead > 0.0 && (0.0..width).contains(&x) && y < height {
            let far = (range * 32.0) as u8;
            camera::fill(image, [x as i32 - 1, y as i32 - 1, 3, 3], [255 - far, 0, far]);
            count += 1;
        }
    }
    count
}

/// The parent of each frame of coordinates.
type Parents = BTreeMap<String, String>;

fn adopt(mut parents: Parents, message: TFMessage) -> Parents {
    // ROS 1 wrote names with and without a first slash.
    let name = |frame: &str| frame.trim_start_matches('/').to_owned();
    let edges = message.transforms.iter();
    parents.extend(edges.map(|edge| (name(&edge.child_frame_id), name(&edge.header.frame_id))));
    parents
}

fn tree(mut parents: Parents) -> Result<Tile, String> {
    if parents.len() > MAX_FRAMES {
        return Err(format!("the tf tree has more than {MAX_FRAMES} frames"));
    }
    let (caption, mut text) = (format!("{} transforms", parents.len()), String::new());
    // Edges are taken as they are written, so a cycle ends at the frame where it began.
    while let Some(any) = parents.values().next() {
        let root = parents.values().find(|parent| !parents.contains_key(*parent)).unwrap_or(any);
        let mut unwritten = vec![(0, root.clone())];
        while let Some((depth, frame)) = unwritten.pop() {
            text += &format!("{}{}\n", "  ".repeat(depth), frame.escape_debug());
            let children = Vec::from_iter(parents.extract_if(.., |_, parent| *parent == frame));
            unwritten.extend(children.into_iter().rev().map(|(child, _)| (depth + 1, child)));
        }
    }
    Ok(tile("tf.txt", caption, text))
}

/// `None` where the battery does not measure it.
fn percent(battery: BatteryState) -> Option<usize> {
    (0.0..=1.0).contains(&battery.percentage).then(|| (battery.percentage * 100.0).round() as usize)
}

fn bar(percent: Option<usize>) -> Tile {
    let caption = percent.map_or("unknown".into(), |percent| format!("{percent}%"));
    let text = format!("[{:<20}] {caption}\n", "#".repeat(percent.unwrap_or(0) / 5));
    tile("battery.txt", caption, text)
}

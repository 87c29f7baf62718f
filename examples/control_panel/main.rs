//! What a robot sees and how it is: its camera with faces and laser, depth, frames and battery.

#[path = "../camera/mod.rs"]
mod camera;
mod demo;
mod faces;
mod panel;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rhea::prelude::*;
use rhea::{Endpoint, ui};

use self::camera::{frames, play};
use self::panel::{Robot, Tile};

/// Shows the panel in the dashboard (--ui), and keeps a file up to date for each part of it, on the
/// machine with the skill `display`. With no endpoint, it shows a simulated robot for a few seconds,
/// or with --ui until stopped.
#[derive(Parser)]
#[command(name = "control_panel")]
struct Options {
    /// sensor_msgs/Image, or CompressedImage if the topic ends in `compressed`
    #[arg(long, value_name = "ENDPOINT")]
    camera: Option<Endpoint>,
    /// sensor_msgs/LaserScan, drawn over the camera
    #[arg(long, value_name = "ENDPOINT", requires = "camera")]
    scan: Option<Endpoint>,
    /// sensor_msgs/Image, in 16UC1 or 32FC1
    #[arg(long, value_name = "ENDPOINT")]
    depth: Option<Endpoint>,
    /// tf2_msgs/TFMessage; give it again for /tf_static
    #[arg(long, value_name = "ENDPOINT")]
    tf: Vec<Endpoint>,
    /// sensor_msgs/BatteryState
    #[arg(long, value_name = "ENDPOINT")]
    battery: Option<Endpoint>,
    /// SeetaFace's seeta_fd_frontal_v1.0.bin [default: the one that cargo fetched with rustface]
    #[arg(long, value_name = "FILE")]
    face_model: Option<PathBuf>,
    /// Where the panel's files go
    #[arg(long, value_name = "DIRECTORY", default_value = "pictures")]
    pictures: PathBuf,
    #[command(flatten)]
    rhea: rhea::Args,
}

pub(crate) fn main() -> ExitCode {
    let Options { camera, scan, depth, tf, battery, face_model, pictures, rhea } = Options::parse();
    let robot = if camera.is_none() && depth.is_none() && tf.is_empty() && battery.is_none() {
        demo::robot(rhea.ui.is_some())
    } else {
        Robot {
            camera: camera.as_ref().map(frames),
            scan: scan.map(|scan| play(&scan).needs("camera")),
            depth: depth.as_ref().map(frames),
            tf: tf.iter().map(|tf| play(tf).needs("camera")).reduce(|all, tf| all.merge(tf)),
            battery: battery.map(|battery| play(&battery).needs("camera")),
        }
    };
    let mut views = Vec::from_iter(robot.tf.iter().map(|tf| tf.sink(ui::tree("Frames"))));
    views.extend(robot.battery.iter().map(|battery| {
        battery.map(|it| it.percentage * 100.0).sink(ui::gauge("Battery", 0.0..=100.0).unit("%"))
    }));
    let cameras = [(&robot.camera, "camera.jpg", "Camera"), (&robot.depth, "depth.jpg", "Depth")];
    let cameras = cameras.map(|(frames, file, title)| frames.as_ref().map(|_| (file, title)));
    let tiles = panel::tiles(robot, face_model);
    for (file, title) in cameras.into_iter().flatten() {
        let pictures = tiles.filter_map(move |tile| (tile.file == file).then_some(tile.contents));
        views.push(pictures.sink(ui::image(title)));
    }
    let directory = files::each(pictures, "{}", |tile: &Tile| [tile.file.clone()]);
    let sinks = [
        tiles.sink(directory.contents(|tile| tile.contents.clone())).needs("display"),
        tiles.map(|tile| format!("{}: {}", tile.file, tile.caption)).print().needs("display"),
    ];
    Flow::new("control_panel", sinks.into_iter().chain(views)).args(rhea).main()
}

//! Keeps the frames in which something has moved, and raises an alarm when the camera is silent.

#[path = "../camera/mod.rs"]
mod camera;
mod demo;
mod motion;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use rhea::prelude::*;
use rhea::{Endpoint, ui};

use self::demo::yard;
use self::motion::{Shot, watch};

/// Watches a camera on the machine with the skill `camera`, and reports on the one with `display`.
/// Without --camera, it watches a simulated yard for a few seconds, or with --ui until stopped.
#[derive(Parser)]
#[command(name = "surveillance")]
struct Options {
    /// sensor_msgs/Image, or CompressedImage if the topic ends in `compressed`
    #[arg(long, value_name = "ENDPOINT")]
    camera: Option<Endpoint>,
    /// Raise the alarm after this long with no frame
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    silence: Duration,
    /// Where the frames with motion go
    #[arg(long, value_name = "DIRECTORY", default_value = "pictures")]
    pictures: PathBuf,
    #[command(flatten)]
    rhea: rhea::Args,
}

pub(crate) fn main() -> ExitCode {
    let options = Options::parse();
    let silence = options.silence;
    let frames = match (&options.camera, &options.rhea.ui) {
        (Some(camera), _) => camera::frames(camera),
        (None, None) => yard(silence),
        (None, Some(_)) => Stream::from_iter(0u64..).concat_map(move |_| yard(silence)),
    };
    let (shots, events) = watch(&frames, silence);
    let pictures = files::each(&options.pictures, "{}", |shot: &Shot| [shot.file.clone()]);
    let sinks = [
        shots.sink(pictures.contents(|shot| shot.jpeg.clone())).name("pictures").needs("display"),
        events.sink(files::jsonl("-")).name("events").needs("display"),
        shots.map(|shot| shot.jpeg).sink(ui::image("Latest motion")),
        shots.map(|shot| shot.area[2] * shot.area[3]).sink(ui::plot("Area in motion").unit("px")),
    ];
    Flow::new("surveillance", sinks).args(options.rhea).main()
}

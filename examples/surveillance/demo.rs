//! With no input: a simulated camera.

use std::time::Duration;

use image::{Rgb, RgbImage};
use rhea::prelude::*;

use super::camera::{self, Frame};

/// A noisy camera at 20 Hz. After a second somebody walks in, and after three the camera dies.
pub fn yard(silence: Duration) -> Stream<Frame> {
    let frames = Stream::interval(millis(50)).take(60).map(|tick| {
        let mut noise = fastrand::Rng::with_seed(tick);
        let mut image = RgbImage::from_fn(160, 120, |_, y| {
            Rgb(if y < 50 { [150, 190, 230] } else { [130, 160, 110] }.map(|c| c + noise.u8(..20)))
        });
        let x = (tick as i32 - 22) * 3;
        camera::fill(&mut image, [x, 55, 14, 45], [30, 30, 70]);
        camera::fill(&mut image, [x + 3, 45, 8, 10], [60, 40, 30]);
        Frame::of(image)
    });
    frames.concat(Stream::timer(silence + secs(1)).filter_map(|_| None))
}

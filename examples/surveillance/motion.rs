//! Finds what differs from the first frame.

use std::time::Duration;

use bytes::Bytes;
use image::RgbImage;
use rhea::prelude::*;
use serde::{Deserialize, Serialize};

use super::camera::{self, Area, Decode, Frame, Picture};

/// By how much of 255 a colour must differ.
const THRESHOLD: u8 = 80;

/// A frame with its motion outlined.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shot {
    pub file: String,
    pub time: Timestamp,
    pub area: Area,
    pub jpeg: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Motion { file: String, time: Timestamp, area: Area },
    Alarm(String),
}

pub fn watch(frames: &Stream<Frame>, silence: Duration) -> (Stream<Shot>, Stream<Event>) {
    let pictures = frames.sample(millis(100)).apply(Decode).name("decode");
    let shots = pictures
        .scan(None, |before: Option<(Picture, Picture)>, now| {
            Some((before.map_or_else(|| now.clone(), |(reference, _)| reference), now))
        })
        .enumerate()
        .filter_map(|(number, pair)| {
            let (reference, now) = pair?;
            let mut image = now.to_image();
            let area = difference(&reference.to_image(), &image)?;
            camera::outline(&mut image, area, [255, 0, 0]);
            // The number keeps frames apart where a camera does not stamp them.
            let file = format!("motion-{}-{number:06}.jpg", now.time.as_millis());
            Some(Shot { file, time: now.time, area, jpeg: camera::jpeg(&image) })
        })
        .name("motion");

    // Behind the decoder and the link, so that a fault of either raises the alarm too.
    let silent = pictures.map(|_| ()).on_silence(silence).needs("display");
    let alarms = silent.map(move |()| Event::Alarm(format!("no frame for {silence:?}")));
    let motions = shots.map(|Shot { file, time, area, .. }| Event::Motion { file, time, area });
    (shots, motions.merge(alarms.needs("display")).needs("display"))
}

/// The area around all that differs. A difference must fill 3×3 pixels, which noise does not.
pub fn difference(reference: &RgbImage, image: &RgbImage) -> Option<Area> {
    let (width, height) = (image.width() as i32, image.height() as i32);
    if reference.dimensions() != image.dimensions() {
        return Some([0, 0, width, height]);
    }
    let differs: Vec<bool> = (reference.chunks(3).zip(image.chunks(3)))
        .map(|(old, new)| (0..3).any(|colour| old[colour].abs_diff(new[colour]) > THRESHOLD))
        .collect();
    let fills = |x, y| (0..9).all(|n| differs[((y + n / 3) * width + x + n % 3) as usize]);
    let [left, top, right, bottom] = (0..height - 2)
        .flat_map(|y| (0..width - 2).map(move |x| (x, y)))
        .filter(|&(x, y)| fills(x, y))
        .map(|(x, y)| [x, y, x + 3, y + 3])
        .reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])?;
    Some([left, top, right - left, bottom - top])
}

//! From a camera's messages to pixels, for `surveillance` and `control_panel`.

use bytes::Bytes;
use image::codecs::jpeg::JpegEncoder;
use image::{ImageBuffer, Rgb, RgbImage};
use rhea::msgs::sensor_msgs::{CompressedImage, Image};
use rhea::operator::{Operator, Output};
use rhea::prelude::*;
use rhea::ui::Pixels;
use rhea::{Data, Endpoint, mcap};
use serde::{Deserialize, Serialize};

/// A message of a camera, not yet decoded.
#[derive(Clone, Serialize, Deserialize)]
pub enum Frame {
    Raw(Image),
    Compressed(CompressedImage),
}

/// A decoded frame. A clone shares its pixels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Picture {
    pub time: Timestamp,
    width: u32,
    height: u32,
    pixels: Bytes,
}

impl Picture {
    pub fn new(time: Timestamp, image: RgbImage) -> Self {
        Self { time, width: image.width(), height: image.height(), pixels: image.into_raw().into() }
    }

    pub fn to_image(&self) -> RgbImage {
        ImageBuffer::from_raw(self.width, self.height, self.pixels.to_vec())
            .expect("a picture is made of a whole image")
    }
}

impl Frame {
    /// What a simulated camera sends.
    pub fn of(image: RgbImage) -> Self {
        let (width, height) = image.dimensions();
        let (encoding, data) = ("rgb8".into(), image.into_raw().into());
        Self::Raw(Image { width, height, encoding, step: width * 3, data, ..Image::default() })
    }

    pub fn decode(&self) -> Result<Picture, String> {
        let (header, image) = match self {
            Self::Raw(raw) => (&raw.header, unpack(raw)?),
            Self::Compressed(CompressedImage { header, data, .. }) => {
                (header, image::load_from_memory(data).map_err(|why| why.to_string())?.into_rgb8())
            }
        };
        match image.dimensions() {
            (1..=16384, 1..=16384) => Ok(Picture::new(header.stamp.timestamp(), image)),
            (width, height) => Err(format!("{width}×{height} is not from 1 to 16384 a side")),
        }
    }
}

/// Reads a topic. A recording plays as it happened, since these flows go by the clock.
pub fn play<T: Data>(endpoint: &Endpoint) -> Stream<T> {
    match endpoint {
        Endpoint::Mcap { path, topic: Some(topic) } => {
            mcap::Reader::new(path).topic(topic).speed(1.0).items().into()
        }
        _ => endpoint.read().into(),
    }
}

/// Reads a camera on the machine with the skill `camera`. As in ROS, the topic's name tells whether
/// its frames are compressed.
pub fn frames(endpoint: &Endpoint) -> Stream<Frame> {
    if endpoint.topic().is_some_and(|topic| topic.ends_with("compressed")) {
        play(endpoint).needs("camera").map(Frame::Compressed)
    } else {
        play(endpoint).needs("camera").map(Frame::Raw)
    }
}

/// Decodes each frame. One that cannot be decoded is counted as rejected.
#[derive(Clone)]
pub struct Decode;

impl Operator<Frame> for Decode {
    type Out = Picture;

    fn on_item(&mut self, frame: Frame, out: &mut Output<'_, Picture>) -> rhea::Result<()> {
        match frame.decode() {
            Ok(picture) => out.push(picture),
            Err(why) => out.tally().count_rejected(format_args!("a frame: {why}")),
        }
        Ok(())
    }
}

/// Reads colour as it is, and depth as grey.
fn unpack(raw: &Image) -> Result<RgbImage, String> {
    let pixels = Pixels::try_from(raw).map_err(|why| why.to_string())?;
    Ok(RgbImage::from_raw(raw.width, raw.height, pixels.rgb().to_vec()).expect("they are whole"))
}

/// Left, top, width and height, in pixels. It may reach outside its picture.
pub type Area = [i32; 4];

pub fn fill(image: &mut RgbImage, [left, top, width, height]: Area, colour: [u8; 3]) {
    for y in top.max(0)..(top + height).min(image.height() as i32) {
        for x in left.max(0)..(left + width).min(image.width() as i32) {
            image.put_pixel(x as u32, y as u32, Rgb(colour));
        }
    }
}

pub fn outline(image: &mut RgbImage, [x, y, width, height]: Area, colour: [u8; 3]) {
    let (right, bottom) = (x + width - 2, y + height - 2);
    for side in [[x, y, width, 2], [x, bottom, width, 2], [x, y, 2, height], [right, y, 2, height]]
    {
        fill(image, side, colour);
    }
}

pub fn jpeg(image: &RgbImage) -> Bytes {
    let mut bytes = Vec::new();
    let encoded = JpegEncoder::new_with_quality(&mut bytes, 90).encode_image(image);
    encoded.expect("a picture's size fits a JPEG");
    bytes.into()
}

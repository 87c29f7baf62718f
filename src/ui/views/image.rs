//! `ui::image`: the latest picture.

use std::sync::{Arc, Mutex, OnceLock};

use ::image::codecs::jpeg::JpegEncoder;
use ::image::{DynamicImage, ImageFormat, RgbImage};
use bytes::Bytes;
use rhea_core::ops::Sink;
use rhea_core::sync::lock;
use rhea_core::{Data, Error, Result, Timestamp};
use serde_json::json;

use super::{Pixels, Showing, View, line};

pub(super) const OP: &str = "ui_image";
/// A larger file is made smaller before it is sent.
pub(super) const LARGEST_FILE: usize = 512 << 10;

/// Shows the latest [`Viewable`] item. It is converted only when a page asks for it.
pub fn image(title: impl Into<String>) -> Image {
    Image { title: title.into() }
}

/// The sink that [`image()`] makes.
#[derive(Clone, Debug)]
#[must_use = "give it to `Stream::sink`"]
pub struct Image {
    title: String,
}

/// What a [`Viewable`] item looks like.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Picture {
    /// A JPEG or PNG file.
    File(Bytes),
    /// Plain pixels.
    Pixels(Pixels),
}

/// The bytes of a JPEG or PNG file, [`Pixels`], or a ROS `Image` or `CompressedImage`. Implement it
/// to show a type of your own.
pub trait Viewable {
    /// Its picture. This runs aside from the flow, and an error is shown in the picture's place.
    fn picture(&self) -> Result<Picture>;
}

impl Viewable for Bytes {
    fn picture(&self) -> Result<Picture> {
        Ok(Picture::File(self.clone()))
    }
}

impl Viewable for Vec<u8> {
    fn picture(&self) -> Result<Picture> {
        Ok(Picture::File(self.clone().into()))
    }
}

impl Viewable for Pixels {
    fn picture(&self) -> Result<Picture> {
        Ok(Picture::Pixels(self.clone()))
    }
}

#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
impl Viewable for crate::msgs::sensor_msgs::Image {
    fn picture(&self) -> Result<Picture> {
        self.try_into().map(Picture::Pixels)
    }
}

#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
impl Viewable for crate::msgs::sensor_msgs::CompressedImage {
    fn picture(&self) -> Result<Picture> {
        self.data.picture()
    }
}

/// The latest item, and its file once a page has asked for that.
#[derive(Clone)]
pub struct Latest<T> {
    title: String,
    item: Option<Arc<(Mutex<T>, LazyFile)>>,
}

type LazyFile = OnceLock<Result<Bytes>>;

impl<T: Data + Viewable> Sink<T> for Image {
    type Writer = Showing<Latest<T>>;

    fn op(&self) -> &'static str {
        OP
    }

    fn open(&self) -> Result<Self::Writer> {
        Ok(Showing::new(Latest { title: self.title.clone(), item: None }))
    }
}

impl<T: Data + Viewable> View<T> for Latest<T> {
    fn absorb(&mut self, items: &mut Vec<T>, _: Timestamp) {
        if let Some(item) = items.pop() {
            self.item = Some(Arc::new((Mutex::new(item), OnceLock::new())));
        }
    }

    fn render(self) -> Bytes {
        let file = self.item.as_deref().map(|(item, file)| {
            file.get_or_init(|| lock(item).picture().and_then(small_file)).clone()
        });
        match file.transpose() {
            Ok(file) => {
                [line(json!({"title": self.title})), file.unwrap_or_default()].concat().into()
            }
            Err(error) => line(json!({"title": self.title, "error": error.cause()})),
        }
    }
}

fn small_file(picture: Picture) -> Result<Bytes> {
    let mut image: DynamicImage = match picture {
        Picture::File(file) => match ::image::guess_format(&file) {
            Ok(ImageFormat::Jpeg | ImageFormat::Png) if file.len() <= LARGEST_FILE => {
                return Ok(file);
            }
            Ok(ImageFormat::Jpeg | ImageFormat::Png) => {
                ::image::load_from_memory(&file).map_err(Error::new)?.into_rgb8().into()
            }
            _ => return Err(Error::new("the item is neither a JPEG nor a PNG file")),
        },
        Picture::Pixels(pixels) => {
            let (width, height) = pixels.size();
            let image = RgbImage::from_raw(width, height, pixels.rgb().to_vec());
            let image = image.filter(|image| !image.is_empty());
            image.ok_or_else(|| Error::new("the picture has no pixels"))?.into()
        }
    };
    let mut side = 1280;
    loop {
        if image.width().max(image.height()) > side {
            image = image.thumbnail(side, side);
        }
        let mut file = Vec::new();
        JpegEncoder::new_with_quality(&mut file, 80).encode_image(&image).map_err(Error::new)?;
        if file.len() <= LARGEST_FILE {
            return Ok(file.into());
        }
        side /= 2;
    }
}

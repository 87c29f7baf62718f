//! A picture that is not compressed.

use bytes::Bytes;
use rhea_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A picture as rows of red, green and blue bytes. A clone shares them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pixels {
    width: u32,
    height: u32,
    rgb: Bytes,
}

impl Pixels {
    /// A picture of this size.
    ///
    /// # Errors
    /// Unless `rgb` has three bytes for each pixel.
    pub fn new(width: u32, height: u32, rgb: impl Into<Bytes>) -> Result<Self> {
        let rgb = rgb.into();
        if rgb.len() as u128 != u128::from(width) * u128::from(height) * 3 {
            return Err(Error::new(format!("{} bytes are not {width}×{height} in RGB", rgb.len())));
        }
        Ok(Self { width, height, rgb })
    }

    /// Its width and height.
    pub fn size(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    /// Its bytes, from the top left.
    pub fn rgb(&self) -> &Bytes {
        &self.rgb
    }
}

/// Reads colour as it is, and depth as grey: bright when near, darkest from 8 m, black if unknown.
#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
impl TryFrom<&crate::msgs::sensor_msgs::Image> for Pixels {
    type Error = Error;

    fn try_from(raw: &crate::msgs::sensor_msgs::Image) -> Result<Self> {
        fn shade(metres: f32) -> [u8; 3] {
            let is_known = metres.is_finite() && metres > 0.0;
            [if is_known { (255.0 - 223.0 * (metres / 8.0).min(1.0)) as u8 } else { 0 }; 3]
        }
        type Read = fn(&[u8]) -> [u8; 3];
        let (size, read): (usize, Read) = match (raw.encoding.as_str(), raw.is_bigendian) {
            ("rgb8", _) => (3, |p| [p[0], p[1], p[2]]),
            ("bgr8", _) => (3, |p| [p[2], p[1], p[0]]),
            ("rgba8", _) => (4, |p| [p[0], p[1], p[2]]),
            ("bgra8", _) => (4, |p| [p[2], p[1], p[0]]),
            ("mono8", _) => (1, |p| [p[0]; 3]),
            ("16UC1", 0) => (2, |p| shade(f32::from(u16::from_le_bytes([p[0], p[1]])) / 1000.0)),
            ("32FC1", 0) => (4, |p| shade(f32::from_le_bytes([p[0], p[1], p[2], p[3]]))),
            (other, _) => {
                return Err(Error::new(format!(
                    "`{other}` is not rgb8, bgr8, rgba8, bgra8, mono8, or little-endian 16UC1 or 32FC1"
                )));
            }
        };
        let (width, height, step, len) = (raw.width, raw.height, raw.step, raw.data.len());
        let (row, whole) = (u64::from(width) * size as u64, u64::from(step) * u64::from(height));
        if u64::from(step) < row || (len as u64) < whole {
            let cause = format!("{len} bytes in rows of {step} are not {width}×{height}");
            return Err(Error::new(cause));
        }
        let rows = raw.data.chunks(step.max(1) as usize).take(height as usize);
        let pixels = rows.flat_map(|bytes| bytes[..row as usize].chunks(size));
        Self::new(width, height, pixels.flat_map(read).collect::<Vec<u8>>())
    }
}

//! Plain values.

use super::Time;

messages! {
    /// When and in which frame a message holds. ROS 1's `seq` is left out.
    Header = "std_msgs/Header" {
        stamp: Time,
        frame_id: std::string::String,
    }
    /// A signal with no value.
    Empty = "std_msgs/Empty" {
    }
    /// One `bool`.
    Bool = "std_msgs/Bool" {
        data: bool,
    }
    /// One `int8`.
    Int8 = "std_msgs/Int8" {
        data: i8,
    }
    /// One `int16`.
    Int16 = "std_msgs/Int16" {
        data: i16,
    }
    /// One `int32`.
    Int32 = "std_msgs/Int32" {
        data: i32,
    }
    /// One `int64`.
    Int64 = "std_msgs/Int64" {
        data: i64,
    }
    /// One `uint8`.
    UInt8 = "std_msgs/UInt8" {
        data: u8,
    }
    /// One `uint16`.
    UInt16 = "std_msgs/UInt16" {
        data: u16,
    }
    /// One `uint32`.
    UInt32 = "std_msgs/UInt32" {
        data: u32,
    }
    /// One `uint64`.
    UInt64 = "std_msgs/UInt64" {
        data: u64,
    }
    /// One `float32`.
    Float32 = "std_msgs/Float32" {
        data: f32,
    }
    /// One `float64`.
    Float64 = "std_msgs/Float64" {
        data: f64,
    }
    /// One `string`.
    String = "std_msgs/String" {
        data: std::string::String,
    }
    /// A colour, each part from 0 to 1.
    ColorRGBA = "std_msgs/ColorRGBA" {
        r: f32,
        g: f32,
        b: f32,
        a: f32,
    }
    /// One axis of an array.
    MultiArrayDimension = "std_msgs/MultiArrayDimension" {
        label: std::string::String,
        size: u32,
        stride: u32,
    }
    /// The axes of an array.
    MultiArrayLayout = "std_msgs/MultiArrayLayout" {
        dim: Vec<MultiArrayDimension>,
        data_offset: u32,
    }
    /// An array of `float32`.
    Float32MultiArray = "std_msgs/Float32MultiArray" {
        layout: MultiArrayLayout,
        data: Vec<f32>,
    }
    /// An array of `float64`.
    Float64MultiArray = "std_msgs/Float64MultiArray" {
        layout: MultiArrayLayout,
        data: Vec<f64>,
    }
    /// An array of `int32`.
    Int32MultiArray = "std_msgs/Int32MultiArray" {
        layout: MultiArrayLayout,
        data: Vec<i32>,
    }
}

impl Header {
    /// The header of something that held at `time` in the frame `frame_id`.
    pub fn new(time: rhea_core::Timestamp, frame_id: &str) -> Self {
        Self { stamp: time.into(), frame_id: frame_id.into() }
    }
}

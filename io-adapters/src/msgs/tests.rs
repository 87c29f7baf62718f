use std::sync::Arc;

use rhea_core::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::geometry_msgs::{Pose, Twist};
use super::sensor_msgs::{CameraInfo, Image, LaserScan};
use super::std_msgs::Header;
use super::*;

const BOTH: [Encoding; 2] = [Encoding::Cdr, Encoding::Ros1];

fn defined(text: &str) -> MessageType {
    MessageType::new("test/Sample", Definitions::new().text("test/Sample", text))
}

#[test]
fn bools_take_a_byte_each_and_only_a_sequence_has_a_length() {
    let value = json!({"flags": [true, false, true], "n": 7});
    for (definition, encoding, bytes) in [
        (
            "bool[] flags\nint32 n",
            Encoding::Cdr,
            &b"\0\x01\0\0\x03\0\0\0\x01\0\x01\0\x07\0\0\0"[..],
        ),
        ("bool[3] flags\nint32 n", Encoding::Cdr, b"\0\x01\0\0\x01\0\x01\0\x07\0\0\0"),
        ("bool[] flags\nint32 n", Encoding::Ros1, b"\x03\0\0\0\x01\0\x01\x07\0\0\0"),
    ] {
        assert_eq!(defined(definition).encode(encoding, &value).unwrap(), bytes);
        assert_eq!(defined(definition).decode::<Value>(encoding, bytes).unwrap(), value);
    }
}

#[test]
fn cdr_is_read_in_either_byte_order_and_aligns_only_what_is_there() {
    let sample = defined("int16 a\nfloat64[] none\nstring s");
    let big = b"\0\0\0\0\xff\xfe\0\0\0\0\0\0\0\0\0\x03hi\0";
    let value: Value = sample.decode(Encoding::Cdr, big).unwrap();
    assert_eq!(value, json!({"a": -2, "none": [], "s": "hi"}));
    let little = b"\0\x01\0\0\xfe\xff\0\0\0\0\0\0\x03\0\0\0hi\0";
    assert_eq!(sample.encode(Encoding::Cdr, &value).unwrap(), little);
}

#[test]
fn one_header_serves_both_versions() {
    let header = Header::new(Timestamp::from_nanos(2_000_000_003), "a");
    let encoded = |encoding| Header::message_type().encode(encoding, &header).unwrap();
    assert_eq!(encoded(Encoding::Ros1), b"\0\0\0\0\x02\0\0\0\x03\0\0\0\x01\0\0\0a");
    assert_eq!(encoded(Encoding::Cdr), b"\0\x01\0\0\x02\0\0\0\x03\0\0\0\x02\0\0\0a\0");
}

#[test]
fn camera_info_has_capitals_in_ros1() {
    let info = CameraInfo { d: vec![0.5], k: [2.0; 9], ..CameraInfo::default() };
    let known = CameraInfo::message_type();
    let bytes = known.encode(Encoding::Ros1, &info).unwrap();
    assert_eq!(known.decode::<Value>(Encoding::Ros1, &bytes).unwrap()["D"], json!([0.5]));
    assert_eq!(known.decode::<CameraInfo>(Encoding::Ros1, &bytes).unwrap(), info);
}

#[test]
fn json_keeps_bytes_and_numbers_that_are_not_finite() {
    let ranges = vec![f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 0.1];
    let scan = LaserScan { ranges, ..LaserScan::default() };
    let image = Image { data: vec![0, 255, 7].into(), ..Image::default() };
    for encoding in BOTH {
        let scan = LaserScan::message_type().encode(encoding, &scan).unwrap();
        let image = Image::message_type().encode(encoding, &image).unwrap();
        for (known, bytes) in [(LaserScan::message_type(), scan), (Image::message_type(), image)] {
            let value: Value = known.decode(encoding, &bytes).unwrap();
            assert_eq!(known.encode(encoding, &value).unwrap(), bytes, "{value}");
        }
    }
    let text = serde_json::to_string(&image).unwrap();
    assert!(text.contains(r#""data":"AP8H""#), "{text}");
    assert_eq!(serde_json::from_str::<Image>(&text).unwrap(), image);
}

#[test]
fn a_struct_may_reorder_and_leave_out_fields() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Part {
        at: Timestamp,
        small: u8,
    }
    let sample = defined("uint8 small\nstring name \"unnamed\"\nEmpty e\ntime at\nMSG: test/Empty");
    let part = Part { at: Timestamp::from_millis(1500), small: 3 };
    for encoding in BOTH {
        let bytes = sample.encode(encoding, &part).unwrap();
        assert_eq!(sample.decode::<Part>(encoding, &bytes).unwrap(), part);
        let at = json!({"sec": 1, "nanosec": 500_000_000});
        let whole = json!({"small": 3, "name": "unnamed", "e": {}, "at": at});
        assert_eq!(sample.decode::<Value>(encoding, &bytes).unwrap(), whole);
        let pose = Pose::message_type().encode(encoding, &json!({})).unwrap();
        assert_eq!(Pose::message_type().decode::<Pose>(encoding, &pose).unwrap(), Pose::default());
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_its_field() {
    let sample = defined("uint8 n\nint8[2] pair\nstring<=2 s\ngeometry_msgs/Twist t");
    for (value, cause) in [
        (json!({"n": 256}), "field `n`: expected a uint8, not 256"),
        (json!({"n": 1.5}), "field `n`: expected a uint8, not 1.5"),
        (json!({"pair": [1]}), "field `pair`: it needs 2 values, not 1"),
        (json!({"s": "abc"}), "field `s`: its length is 3, and may be at most 2"),
        (json!({"t": {"linear": {"x": "1"}}}), "field `t.linear.x`: expected a float64, not text"),
        (json!({"t": {"linar": {}}}), "field `t`: `geometry_msgs/Twist` has no field `linar`"),
        (json!(null), "expected the fields of a `test/Sample`, not null"),
    ] {
        let error = sample.encode(Encoding::Cdr, &value).unwrap_err().to_string();
        assert!(error.starts_with(cause), "{error}");
    }
}

#[test]
fn false_lengths_and_definitions_are_refused() {
    let refusal = |definition: &str, bytes: &[u8]| {
        defined(definition).decode::<Value>(Encoding::Ros1, bytes).unwrap_err().to_string()
    };
    for definition in ["string s", "uint8[] b", "float64[] f", "std_msgs/Empty[] e"] {
        assert!(refusal(definition, &[255; 4]).contains("a length of 4294967295"));
    }
    let empties = "Many[] m\nMSG: test/Many\nstd_msgs/Empty[60000] e";
    assert!(refusal(empties, &[0, 200, 0, 0]).contains("too many empty values"));
    assert!(refusal("Sample again", &[]).contains("more than 32 deep"));
    assert!(refusal("uint8[99999999999] b", &[]).contains("more than 16777216 values"));
    assert!(refusal("../x/Y y", &[]).contains("not the name of a message type"));
    assert!(refusal("Wheel w", &[]).contains("`test/Wheel` is not known"));
    assert!(refusal("int32 a\nint32", &[]).contains("line 2"));
    assert!(refusal("uint8 a", &[1, 2]).contains("1 bytes longer"));
}

#[test]
fn damaged_messages_never_panic() {
    let scan = LaserScan { ranges: vec![1.0; 3], ..LaserScan::default() };
    let (known, mut random) = (LaserScan::message_type(), fastrand::Rng::with_seed(7));
    for encoding in BOTH {
        let whole = known.encode(encoding, &scan).unwrap();
        for length in 0..whole.len() {
            assert!(known.decode::<LaserScan>(encoding, &whole[..length]).is_err(), "{length}");
            let mut bytes = whole.clone();
            bytes[length] = random.u8(..);
            let typed = known.decode::<LaserScan>(encoding, &bytes);
            assert_eq!(typed.is_ok(), known.decode::<Value>(encoding, &bytes).is_ok(), "seed 7");
        }
    }
}

#[test]
fn definitions_are_found_under_a_path_and_do_not_hide_the_built_in_ones() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("test/msg");
    std::fs::create_dir_all(&folder).unwrap();
    let text = "# Turns.\nuint8 A = 1 # One\nPoint own\ngeometry_msgs/Point usual";
    std::fs::write(folder.join("Wheel.msg"), text).unwrap();
    std::fs::write(folder.join("Point.msg"), "int8 x -4").unwrap();
    for path in [root.path(), &root.path().join("test"), &folder] {
        let known = MessageType::new("test/msg/Wheel", Definitions::new().path(path));
        let bytes = known.encode(Encoding::Ros1, &json!({})).unwrap();
        assert_eq!((bytes.len(), bytes[0] as i8), (25, -4));
    }
}

#[test]
fn a_packet_of_ros1_is_converted_for_ros2() {
    let text =
        "Header header\nfloat32 rpm\nMSG: std_msgs/Header\nuint32 seq\ntime stamp\nstring frame_id";
    let layout = defined(text).layout(layout::Dialect::Ros1).unwrap();
    let bytes = b"\x09\0\0\0\x02\0\0\0\x03\0\0\0\x01\0\0\0a\0\0\x80\x3f";
    let packet =
        Packet::new(Arc::new(Channel::of("/a", &layout)), Timestamp::from_secs(1), &bytes[..]);
    let mut encoder = Encoder::new(Typing::default(), None, Some(Encoding::Cdr));
    let converted = encoder.encode(&packet).unwrap().unwrap();
    assert_eq!(converted.channel.type_name, "test/msg/Sample");
    assert_eq!(converted.data, &b"\0\x01\0\0\x02\0\0\0\x03\0\0\0\x02\0\0\0a\0\0\0\0\0\x80\x3f"[..]);
    let wrong = Decoder::new(Typing::default().of::<Twist>()).decode::<Twist>(&converted);
    assert_eq!(
        wrong.unwrap_err().cause(),
        "`/a` carries `test/msg/Sample`, not `geometry_msgs/Twist`"
    );
}

//! JSON that loses no number.
//!
//! `serde_json` writes NaN and the infinities as `null`, which would fail a link or, inside an
//! `Option`, change an item in silence. Here they are the strings `"NaN"`, `"inf"` and `"-inf"`.

mod read;
mod write;

use rhea_core::strategy::{ReadValue, Serializer, erased_serde};
use rhea_core::{Error, Result};

/// `json`: readable on the wire, and the slowest. The keys of a map must be text or numbers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json;

impl Serializer for Json {
    fn encode(&self, value: &dyn erased_serde::Serialize, out: &mut Vec<u8>) -> Result<()> {
        serde_json::to_writer(out, &write::Exact(value)).map_err(|cause| {
            Error::new(cause)
                .help("set `serializer = \"msgpack\"`, which carries more kinds of value")
        })
    }

    fn decode(&self, bytes: &[u8], read: &mut ReadValue<'_>) -> Result<()> {
        let mut json = serde_json::Deserializer::from_slice(bytes);
        read(&mut <dyn erased_serde::Deserializer>::erase(read::Exact(&mut json)))?;
        json.end().map_err(Error::new)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use rhea_core::codec::Codec;
    use serde::{Deserialize, Serialize};

    use super::Json;

    #[derive(Debug, Serialize, Deserialize)]
    enum Shape {
        Unit,
        One(f32),
        Two(f64, u128),
        Named { value: Option<f64>, text: String },
    }

    #[test]
    fn numbers_that_json_lacks_survive_at_any_depth() {
        let shapes = vec![
            Shape::Unit,
            Shape::One(f32::NEG_INFINITY),
            Shape::One(0.1),
            Shape::Two(f64::INFINITY, u128::MAX),
            Shape::Two(-0.0, 0),
            Shape::Named { value: Some(f64::NAN), text: "NaN".into() },
            Shape::Named { value: None, text: String::new() },
        ];
        let value = (BTreeMap::from([(7u8, shapes)]), 0.1 + 0.2, bytes::Bytes::from_static(b"ab"));
        let (codec, mut bytes) = (Codec::Erased(Arc::new(Json)), Vec::new());
        codec.encode(&value, &mut bytes).unwrap();
        serde_json::from_slice::<serde_json::Value>(&bytes).expect("it is plain JSON");
        let read: (BTreeMap<u8, Vec<Shape>>, f64, bytes::Bytes) = codec.decode(&bytes).unwrap();
        assert_eq!(format!("{read:?}"), format!("{value:?}"));
    }
}

//! Passes CDR through DDS as bytes.

use std::convert::Infallible;

use bytes::Bytes;
use rustdds::RepresentationIdentifier as Representation;
use rustdds::no_key::{self, Decode, DefaultDecoder, DeserializerAdapter, SerializerAdapter};

pub(super) type Reader = no_key::SimpleDataReader<Bytes, Raw>;
pub(super) type Writer = no_key::DataWriter<Bytes, Raw>;

/// Our messages start with this many bytes of header, which DDS takes off and puts on.
pub(super) const HEADER: usize = 4;

#[derive(Clone)]
pub(super) struct Raw;

impl DeserializerAdapter<Bytes> for Raw {
    type Error = Infallible;
    type Decoded = Bytes;

    fn supported_encodings() -> &'static [Representation] {
        &[Representation::CDR_LE, Representation::CDR_BE]
    }

    fn transform_decoded(decoded: Bytes) -> Bytes {
        decoded
    }
}

impl DefaultDecoder<Bytes> for Raw {
    type Decoder = Self;
    const DECODER: Self = Self;
}

impl Decode<'_, Bytes> for Raw {
    type Error = Infallible;

    fn decode_bytes(self, body: &[u8], encoding: Representation) -> Result<Bytes, Infallible> {
        Ok([&encoding.to_bytes(), &[0, 0], body].concat().into())
    }
}

impl SerializerAdapter<Bytes> for Raw {
    type Error = std::io::Error;

    fn output_encoding() -> Representation {
        Representation::CDR_LE
    }

    fn to_bytes(message: &Bytes) -> std::io::Result<Bytes> {
        match message[..] {
            [0, 1, _, _, ..] => Ok(message.slice(HEADER..)),
            _ => Err(std::io::Error::other("it is not little-endian CDR")),
        }
    }
}

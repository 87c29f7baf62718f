//! The built-in serializers. `msgpack` and `postcard` are compiled into core's
//! [`Codec`](rhea_core::codec::Codec) for speed; `json` is here.

mod json;

pub use json::Json;

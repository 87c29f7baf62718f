//! From an item to a topic and a payload.

use std::sync::Arc;

use bytes::Bytes;
use rhea_core::Data;
use serde::Serialize;

use crate::Payload;
use crate::template::Template;

type Encode<T> = Arc<dyn Fn(&T, Payload) -> Result<Bytes, String> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Envelope<T> {
    pub topic: Template<T>,
    pub format: Payload,
    encode: Encode<T>,
}

impl<T: Data> Envelope<T> {
    pub fn new(topic: Template<T>) -> Self {
        let encode = Arc::new(|item: &T, format: Payload| format.encode(item));
        Self { topic, format: Payload::default(), encode }
    }

    pub fn set_body<U: Serialize + 'static>(
        &mut self,
        body: impl Fn(&T) -> U + Send + Sync + 'static,
    ) {
        self.encode = Arc::new(move |item, format| format.encode(&body(item)));
    }

    pub fn payload(&self, item: &T) -> Result<Bytes, String> {
        (self.encode)(item, self.format)
    }
}

//! The common message types. Their definitions are in `../builtin`.

use std::ops::{Deref, DerefMut};

use rhea_core::Timestamp;
use serde::{Deserialize, Serialize};

/// Serde knows each by its ROS name, so that an endpoint can tell its type from any `T: Data`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident = $ros:literal {
        $($(#[$with:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename = $ros)]
        #[allow(missing_docs)]
        pub struct $name {
            $($(#[$with])* pub $field: $type,)*
        }

        impl crate::msgs::Message for $name {
            const NAME: &str = $ros;
            const DEFINITION: Option<&str> = None;
        }
    )*};
}

pub mod geometry_msgs;
pub mod nav_msgs;
pub mod sensor_msgs;
pub mod std_msgs;
pub mod std_srvs;
pub mod tf2_msgs;

const NANOS: i64 = 1_000_000_000;

/// A time in a message. ROS 1's `secs` and `nsecs` have these names too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time {
    /// Since the Unix epoch, or since a simulation began.
    pub sec: i64,
    /// Past that second.
    pub nanosec: u32,
}

impl Time {
    /// The same time, as `event_time` takes it.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_nanos(self.sec.saturating_mul(NANOS).saturating_add(self.nanosec.into()))
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        let nanos = time.as_nanos();
        Self { sec: nanos.div_euclid(NANOS), nanosec: nanos.rem_euclid(NANOS) as u32 }
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        time.timestamp()
    }
}

/// A length of time in a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Duration {
    /// Whole seconds, rounded down.
    pub sec: i32,
    /// Past those.
    pub nanosec: u32,
}

/// A 6 × 6 matrix, row by row. It dereferences to its array, which is too long for serde.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariance(pub [f64; 36]);

impl Default for Covariance {
    fn default() -> Self {
        Self([0.0; 36])
    }
}

impl Deref for Covariance {
    type Target = [f64; 36];
    fn deref(&self) -> &[f64; 36] {
        &self.0
    }
}

impl DerefMut for Covariance {
    fn deref_mut(&mut self) -> &mut [f64; 36] {
        &mut self.0
    }
}

impl Serialize for Covariance {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0)
    }
}

impl<'de> Deserialize<'de> for Covariance {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let values = Vec::deserialize(from)?;
        let wrong = serde::de::Error::invalid_length;
        values[..].try_into().map(Self).map_err(|_| wrong(values.len(), &"36 numbers"))
    }
}

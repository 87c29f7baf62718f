//! A machine's name as a value in a stream.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::skill_at;

const MAX_BYTES: usize = 128;

/// Fails, with a cause and a help, unless `name` can be a machine's.
pub fn check_name(name: &str) -> Result<(), (String, String)> {
    let is_text = (1..=MAX_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    if is_text && skill_at(name).is_none() {
        return Ok(());
    }
    let help =
        format!("use 1 to {MAX_BYTES} bytes of printable text that does not begin with `each:`");
    Err((format!("{name:?} cannot be a machine's name"), help))
}

/// The name of a machine. It dereferences to `str`, is cheap to clone, and can be a key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachineName(Arc<str>);

impl From<&str> for MachineName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for MachineName {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for MachineName {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == **other
    }
}

impl fmt::Display for MachineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for MachineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl Serialize for MachineName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for MachineName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| Self(name.into()))
    }
}

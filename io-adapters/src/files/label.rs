//! The name of a sensor, which every reading carries and which is looked up for each.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// No UTF-8 text has this byte.
const PADDING: u8 = 0xff;

/// Text that is cheap to clone, compare and hash. Up to 24 bytes of it need no allocation.
#[derive(Clone, PartialEq, Eq)]
pub struct Label(Text);

/// Equal texts have the same variant.
#[derive(Clone, PartialEq, Eq)]
enum Text {
    /// Padded to whole words, which stay in registers. Bytes would be moved through memory.
    Short([NonZeroU64; 3]),
    Long(Arc<str>),
}

impl Label {
    fn bytes(&self) -> &[u8] {
        match &self.0 {
            Text::Short(words) => {
                let padded: &[u8] = bytemuck::cast_slice(words);
                &padded[..padded.partition_point(|&byte| byte != PADDING)]
            }
            Text::Long(text) => text.as_bytes(),
        }
    }
}

/// `None` if the text is too long, or has a whole word of NULs.
#[inline]
fn words_of(text: &[u8]) -> Option<[NonZeroU64; 3]> {
    let word = |from: usize| {
        let rest = text.get(from..).unwrap_or_default();
        let padded = || rest.iter().rfold(u64::MAX, |word, &byte| (word << 8) | u64::from(byte));
        let word = rest.first_chunk().map_or_else(padded, |whole| u64::from_le_bytes(*whole));
        NonZeroU64::new(word.to_le())
    };
    if text.len() > 24 { None } else { Some([word(0)?, word(8)?, word(16)?]) }
}

impl From<&str> for Label {
    #[inline]
    fn from(text: &str) -> Self {
        Self(words_of(text.as_bytes()).map_or_else(|| Text::Long(text.into()), Text::Short))
    }
}

impl Default for Label {
    fn default() -> Self {
        "".into()
    }
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Text::Short(_) => str::from_utf8(self.bytes()).expect("it was made from text"),
            Text::Long(text) => text,
        }
    }
}

impl AsRef<str> for Label {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Hash for Label {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Text::Short(words) => words.iter().for_each(|word| state.write_u64(word.get())),
            Text::Long(text) => text.hash(state),
        }
    }
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(other.bytes())
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Label").field(&&**self).finish()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(AnyText)
    }
}

struct AnyText;

impl Visitor<'_> for AnyText {
    type Value = Label;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Label, E> {
        Ok(text.into())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Label, E> {
        let text = str::from_utf8(bytes);
        text.map(Label::from).map_err(|_| E::invalid_value(Unexpected::Bytes(bytes), &self))
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::*;

    #[test]
    fn labels_behave_as_their_texts_do() {
        let seed = 7;
        let (mut rng, hasher) = (fastrand::Rng::with_seed(seed), RandomState::new());
        let pieces = ["a", "b", "\0", "\0\0\0\0\0\0\0\0", "ÿ", "温", "12345678"];
        let mut text = || String::from_iter((0..rng.usize(..7)).filter_map(|_| rng.choice(pieces)));
        for _ in 0..5000 {
            let (a, b) = (text(), text());
            let (first, second) = (Label::from(&*a), Label::from(&*b));
            assert_eq!((&*first, first.cmp(&second)), (&*a, a.cmp(&b)), "seed {seed}");
            assert_eq!(first == second, a == b, "seed {seed}");
            assert_eq!(hasher.hash_one(&first) == hasher.hash_one(&second), a == b, "seed {seed}");
            let json = serde_json::to_string(&first).unwrap();
            assert_eq!(json, serde_json::to_string(&a).unwrap());
            assert_eq!(serde_json::from_str::<Label>(&json).unwrap(), first);
        }
        assert_eq!(size_of::<Label>(), 24);
    }
}

//! Values that cannot leave their process, and the stretches that keep them in it.

use std::any::type_name;
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::graph::Port;
use crate::{Data, Handle, Stream};

/// Makes an item of a value that cannot be serialised, such as a handle on a GPU buffer.
///
/// Use it inside [`Stream::together`]. If it does reach a link or saved state, that fails with the
/// name of its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Local<T>(pub T);

impl<T> Deref for Local<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Local<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

fn cannot_travel<T>() -> String {
    format!(
        "a `Local<{}>` cannot be serialised\nhelp: make and use it inside one `.together(..)`",
        type_name::<T>()
    )
}

impl<T> Serialize for Local<T> {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(ser::Error::custom(cannot_travel::<T>()))
    }
}

impl<'de, T> Deserialize<'de> for Local<T> {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(cannot_travel::<T>()))
    }
}

impl<T: Data> Stream<T> {
    /// Keeps the nodes that `build` puts between this stream and its result, a stream or a sink, in
    /// one fragment. Their items are never serialised, so they may be [`Local`].
    /// ```
    /// # use rhea_core::{Local, testing::collect};
    /// let lengths = collect([1, 2], |s| {
    ///     s.together(|s| s.map(|n| Local(std::iter::repeat_n('x', n))).map(|xs| xs.len()))
    /// });
    /// assert_eq!(lengths, [1, 2]);
    /// ```
    pub fn together<R: Handle>(&self, build: impl FnOnce(Self) -> R) -> R {
        let result = build(self.clone());
        group(self.port(), result.node_port());
        result
    }
}

fn group(start: &Port, end: &Port) {
    let mut reached = BTreeSet::from([start.identity()]);
    for port in Port::walk([end]) {
        if port.inputs().iter().any(|input| reached.contains(&input.identity())) {
            reached.insert(port.identity());
            port.node().constraints.group = Some(end.identity());
        }
    }
}

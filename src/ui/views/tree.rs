//! `ui::tree`: who is whose parent, as among a robot's frames of coordinates.

use std::collections::BTreeMap;

use bytes::Bytes;
use rhea_core::ops::Sink;
use rhea_core::{Data, Result, Timestamp};
use serde_json::json;

use super::{Showing, View, line, shortened};

pub(super) const OP: &str = "ui_tree";
pub(super) const MOST_BRANCHES: usize = 1000;

/// Shows the tree that all the [`Branches`] so far make up. A child has its latest parent, and the
/// first 1,000 children are shown.
pub fn tree(title: impl Into<String>) -> Tree {
    Tree { title: title.into(), parents: BTreeMap::new(), left_out: 0 }
}

/// The sink that [`tree`] makes.
#[derive(Clone, Debug)]
#[must_use = "give it to `Stream::sink`"]
pub struct Tree {
    title: String,
    parents: BTreeMap<String, String>,
    left_out: u64,
}

/// A pair of a parent and a child, a list of such, or a ROS `TFMessage`.
pub trait Branches {
    /// Calls `add` with each parent and its child.
    fn branches(&self, add: &mut dyn FnMut(&str, &str));
}

impl Branches for (String, String) {
    fn branches(&self, add: &mut dyn FnMut(&str, &str)) {
        add(&self.0, &self.1);
    }
}

impl<B: Branches> Branches for Vec<B> {
    fn branches(&self, add: &mut dyn FnMut(&str, &str)) {
        self.iter().for_each(|branch| branch.branches(add));
    }
}

#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
impl Branches for crate::msgs::tf2_msgs::TFMessage {
    fn branches(&self, add: &mut dyn FnMut(&str, &str)) {
        for edge in &self.transforms {
            // ROS 1 wrote names with and without a first slash.
            let [parent, child] = [&edge.header.frame_id, &edge.child_frame_id];
            add(parent.trim_start_matches('/'), child.trim_start_matches('/'));
        }
    }
}

impl<T: Data + Branches> Sink<T> for Tree {
    type Writer = Showing<Self>;

    fn op(&self) -> &'static str {
        OP
    }

    fn open(&self) -> Result<Self::Writer> {
        Ok(Showing::new(self.clone()))
    }
}

impl<T: Branches> View<T> for Tree {
    fn absorb(&mut self, items: &mut Vec<T>, _: Timestamp) {
        items.branches(&mut |parent, child| {
            let (parent, child) = (shortened(parent), shortened(child));
            let has_room = self.parents.len() < MOST_BRANCHES;
            match self.parents.get_mut(child) {
                Some(known) => parent.clone_into(known),
                None if has_room => drop(self.parents.insert(child.into(), parent.into())),
                None => self.left_out += 1,
            }
        });
    }

    fn render(self) -> Bytes {
        let Self { title, parents, left_out } = self;
        line(json!({"title": title, "parents": Vec::from_iter(parents), "left_out": left_out}))
    }
}

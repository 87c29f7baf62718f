#![expect(dead_code, reason = "the types are only described")]

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Schema;
use crate::Timestamp;
use crate::codec::Codec;

#[derive(Default, Serialize, Deserialize)]
struct Reading {
    at: Timestamp,
    sensor: String,
    celsius: f32,
}

/// The verdict, which must be that of the format itself wherever it is "fits".
fn verdict<Old, New>(by_name: bool) -> String
where
    Old: Default + Serialize + DeserializeOwned,
    New: DeserializeOwned,
{
    let codec = if by_name { Codec::MessagePack } else { Codec::Postcard };
    let mut bytes = Vec::new();
    codec.encode(&Old::default(), &mut bytes).unwrap();
    Schema::of::<New>().reads(&Schema::of::<Old>(), by_name).err().unwrap_or_else(|| {
        assert!(codec.decode::<New>(&bytes).is_ok());
        "fits".into()
    })
}

#[test]
fn a_field_may_be_added_with_a_default_and_taken_back() {
    #[derive(Default, Serialize, Deserialize)]
    struct Defaulted {
        at: Timestamp,
        #[serde(default)]
        battery: u8,
        sensor: String,
        celsius: f32,
        note: Option<String>,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct Demanding {
        at: Timestamp,
        sensor: String,
        celsius: f32,
        battery: u8,
    }
    assert_eq!(verdict::<Reading, Defaulted>(true), "fits");
    assert_eq!(verdict::<Defaulted, Reading>(true), "fits");
    assert_eq!(
        verdict::<(u8, Reading), (u8, Demanding)>(true),
        "`battery` is new, and has no `#[serde(default)]`"
    );
    assert_eq!(verdict::<Demanding, Reading>(true), "`battery` is gone");
    assert_eq!(verdict::<Reading, Reading>(false), "fits");
    assert!(verdict::<Reading, Defaulted>(false).starts_with("`battery` is new or has moved"));
}

#[test]
fn a_renamed_field_needs_an_alias_even_if_it_has_a_default() {
    #[derive(Deserialize)]
    struct Aliased {
        at: Timestamp,
        #[serde(alias = "sensor")]
        probe: String,
        celsius: f64,
    }
    #[derive(Deserialize)]
    struct Forgetful {
        at: Timestamp,
        #[serde(default)]
        probe: String,
        celsius: f32,
    }
    assert_eq!(verdict::<Reading, Aliased>(true), "fits");
    assert!(verdict::<Reading, Forgetful>(true).starts_with("`sensor` is gone, and if it is now"));
}

#[test]
fn a_changed_type_is_named_by_its_path() {
    #[derive(Default, Serialize, Deserialize)]
    enum Event<T> {
        #[default]
        Idle,
        Batch {
            by_room: BTreeMap<String, Vec<T>>,
        },
    }
    #[derive(Deserialize)]
    enum Busy {
        Batch { by_room: BTreeMap<String, Vec<u32>> },
    }
    assert_eq!(verdict::<Event<u16>, Event<i32>>(true), "fits");
    assert_eq!(verdict::<Quiet, Event<u32>>(true), "fits");
    assert_eq!(
        verdict::<Event<u32>, Event<u16>>(true),
        "`Batch.by_room` was `u32`, and is now `u16`"
    );
    assert_eq!(verdict::<Event<u32>, Busy>(true), "`Idle` is a variant no more");
    assert_eq!(verdict::<u8, u16>(false), "the value was `u8`, and is now `u16`");

    #[derive(Default, Serialize, Deserialize)]
    enum Quiet {
        #[default]
        Idle,
    }
}

#[test]
fn recursive_and_self_describing_types_fit_themselves() {
    #[derive(Default, Serialize, Deserialize)]
    enum Tree<T> {
        Fork(Box<Self>, Box<Self>),
        Leaf(T),
        #[default]
        Bare,
    }
    assert_eq!(verdict::<Tree<u8>, Tree<u8>>(true), "fits");
    assert_ne!(verdict::<Tree<u8>, Tree<String>>(true), "fits");
    assert_eq!(verdict::<Reading, serde_json::Value>(true), "fits");
}

#[test]
fn where_keys_are_hashed_their_fields_must_keep_their_places() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    struct Place {
        x: u8,
        y: u8,
    }
    #[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    struct Swapped {
        y: u8,
        x: u8,
    }
    let old = Schema::of::<BTreeMap<Place, Place>>();
    assert_eq!(Schema::of::<BTreeMap<Place, Swapped>>().reads_with_same_keys(&old), Ok(()));
    let new = Schema::of::<BTreeMap<Swapped, Place>>();
    assert_eq!(new.reads(&old, true), Ok(()));
    assert!(new.reads_with_same_keys(&old).is_err_and(|why| why.contains("has moved")));
}

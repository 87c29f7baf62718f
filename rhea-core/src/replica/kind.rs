//! What tells one type of variable from another.

use crate::Data;
use crate::crdt::{Crdt, short_name};
use crate::schema::Schema;

pub(super) struct Kind {
    /// How it merges. This and the schema are stored, so neither has a word of the compiler's.
    pub name: String,
    pub schema: Schema,
    /// The name with the Rust types of its items: for messages, and between running machines.
    pub full: String,
}

impl Kind {
    pub fn of_crdt<C: Crdt>(empty: &C) -> Self {
        let (name, rust) = (empty.kind(), short_name::<C>());
        // `Set<f64>` says all that `Set` does, but not all that `Set of 3` does.
        let is_implied = rust.split('<').next() == Some(&name);
        let full = if is_implied { rust } else { format!("{rust} ({name})") };
        Self { name, schema: Schema::of::<C>(), full }
    }

    /// That of an aggregate with keys `K` and partials `P`.
    pub fn of_partials<K: Data, P: Data>(aggregate: &str, windows: &str) -> Self {
        Self {
            name: format!("{aggregate}{windows}"),
            schema: Schema::of::<(K, P)>(),
            full: format!("{aggregate} of {}{windows}", short_name::<(K, P)>()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crdt::{BoundedLwwSet, Flag, OrMap};

    #[test]
    fn a_full_kind_has_the_types_of_items_and_no_module_paths() {
        assert_eq!(
            Kind::of_crdt(&OrMap::<String, Flag>::new()).full,
            "OrMap<String, Flag> (OrMap<Flag>)"
        );
        let newest = BoundedLwwSet::<(u8, [f64; 2])>::new(5);
        assert_eq!(
            Kind::of_crdt(&newest).full,
            "BoundedLwwSet<(u8, [f64; 2])> (BoundedLwwSet of 5)"
        );
    }
}

//! The functions and tests that a stream case can name.

use serde::Deserialize;

pub fn step(hash: i64, item: i64) -> i64 {
    (31 * i128::from(hash) + i128::from(item)).rem_euclid(1_000_003) as i64
}

/// Makes one number of a tuple or list.
pub fn mix(items: impl IntoIterator<Item = i64>) -> i64 {
    items.into_iter().fold(1, step)
}

#[derive(Clone, Copy, Deserialize)]
pub struct Unary(Arithmetic, i64);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Arithmetic {
    Add,
    Mul,
    Mod,
}

impl Unary {
    pub fn of(self, x: i64) -> i64 {
        match self {
            Self(Arithmetic::Add, k) => x + k,
            Self(Arithmetic::Mul, k) => x * k,
            Self(Arithmetic::Mod, k) => x.rem_euclid(k),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    Sum,
    Max,
    Step,
}

impl Binary {
    pub fn of(self, state: i64, item: i64) -> i64 {
        match self {
            Self::Sum => state + item,
            Self::Max => state.max(item),
            Self::Step => step(state, item),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Test(Relation, i64);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Relation {
    Lt,
    Ge,
    Eq,
    MultipleOf,
}

impl Test {
    pub fn holds(self, x: i64) -> bool {
        match self {
            Self(Relation::Lt, k) => x < k,
            Self(Relation::Ge, k) => x >= k,
            Self(Relation::Eq, k) => x == k,
            Self(Relation::MultipleOf, k) => x.rem_euclid(k) == 0,
        }
    }
}

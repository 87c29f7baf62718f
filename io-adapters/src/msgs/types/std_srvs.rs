//! The common services.

use serde::{Deserialize, Serialize};

use super::std_msgs::Bool;
use crate::msgs::Service;

/// Asks for something to be done, and learns nothing.
#[derive(Clone, Copy, Debug)]
pub struct Empty;

impl Service for Empty {
    const NAME: &str = "std_srvs/Empty";
    const DEFINITION: &str = "---";
    type Request = ();
    type Response = ();
}

/// Asks for something to be done.
#[derive(Clone, Copy, Debug)]
pub struct Trigger;

impl Service for Trigger {
    const NAME: &str = "std_srvs/Trigger";
    const DEFINITION: &str = "---\nbool success\nstring message";
    type Request = ();
    type Response = Outcome;
}

/// Turns something on or off.
#[derive(Clone, Copy, Debug)]
pub struct SetBool;

impl Service for SetBool {
    const NAME: &str = "std_srvs/SetBool";
    const DEFINITION: &str = "bool data\n---\nbool success\nstring message";
    type Request = Bool;
    type Response = Outcome;
}

/// The answer to a [`Trigger`] or a [`SetBool`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// Whether it was done.
    pub success: bool,
    /// More about it.
    pub message: String,
}

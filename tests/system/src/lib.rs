//! What the tests of separate processes share.

pub mod broker;
pub mod browser;
pub mod carrier;
pub mod computer;
pub mod influx;
pub mod moving;
pub mod network;
pub mod parts;
pub mod ports;
pub mod process;
pub mod python;
pub mod shared;
pub mod site;
pub mod watched;
pub mod web;

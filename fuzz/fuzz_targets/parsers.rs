//! Any bytes as frames for both ends of a link, as a control notice, as a message, and as gossip.
//!
//! Run it with `cargo +nightly fuzz run parsers`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rhea_core::cluster::fuzz::parse(input);
    rhea_core::replica::fuzz(input);
});

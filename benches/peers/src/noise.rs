//! The mixing behind the workloads' data and checksums. `benches/flink/Peer.java` has the same.

/// Turns a counter into something as irregular as a sensor's noise.
#[inline]
pub fn scramble(n: u64) -> u64 {
    let n = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (n ^ (n >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// Adds a result of two numbers to a checksum. Engines differ in the order of results, so that
/// does not count.
#[inline]
pub fn tally(checksum: u64, (first, second): (u64, u64)) -> u64 {
    checksum.wrapping_add(scramble(first.rotate_left(32) ^ second))
}

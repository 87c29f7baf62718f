//! What the tests of separate processes share.

//! Rhea's graph rewrites and placement.

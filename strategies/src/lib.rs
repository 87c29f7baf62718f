//! Rhea's built-in strategies.

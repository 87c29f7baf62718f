//! The `rhea` command, from a new project to a deployed fleet.

//! The benchmarks' workloads, by hand and on other engines.

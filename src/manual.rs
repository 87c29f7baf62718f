//! The pages of the manual, whose Rust blocks run as doctests.

#[cfg(feature = "files")]
#[doc = include_str!("../docs/files.md")]
struct FilesPage;

#[cfg(feature = "files")]
#[doc = include_str!("../docs/durability.md")]
struct DurabilityPage;

#[cfg(feature = "ui")]
#[doc = include_str!("../docs/dashboard.md")]
struct DashboardPage;

#[cfg(all(feature = "files", feature = "mqtt"))]
#[doc = include_str!("../docs/fleets.md")]
struct FleetsPage;

#[doc = include_str!("../docs/failover.md")]
struct FailoverPage;

#[doc = include_str!("../docs/scale-out.md")]
struct ScaleOutPage;

#[doc = include_str!("../docs/time.md")]
struct TimePage;

#[doc = include_str!("../docs/patterns.md")]
struct PatternsPage;

#[doc = include_str!("../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../docs/strategies.md")]
struct WritingAStrategy;

#[cfg(all(feature = "files", feature = "mqtt"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/replicated-state.md")]
struct ReplicatedStatePage;

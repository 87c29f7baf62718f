//! The pages of the manual, whose Rust blocks run as doctests. `cargo test --workspace` turns on
//! every feature that they use.

macro_rules! pages {
    ($($name:ident: $path:literal $(with $($feature:literal),+)?;)*) => {$(
        #[cfg(all($($(feature = $feature),+)?))]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md" with "files", "mqtt";
    dashboard: "../docs/dashboard.md" with "ui";
    durability: "../docs/durability.md" with "files";
    endpoints: "../docs/endpoints.md" with "files", "ros2";
    extending: "../docs/extending.md";
    failover: "../docs/failover.md";
    files: "../docs/files.md" with "files";
    fleets: "../docs/fleets.md" with "files", "mqtt";
    http: "../docs/http.md" with "http", "mqtt";
    mcap: "../docs/mcap.md" with "mcap";
    messages: "../docs/messages.md" with "ros2";
    mqtt: "../docs/mqtt.md" with "mqtt";
    patterns: "../docs/patterns.md";
    replicated_state: "../docs/replicated-state.md";
    ros: "../docs/ros.md" with "ros1", "ros2";
    scale_out: "../docs/scale-out.md";
    strategies: "../docs/strategies.md";
    time: "../docs/time.md";
    tutorial: "../docs/tutorial.md";
    zenoh: "../docs/zenoh.md" with "zenoh";
}

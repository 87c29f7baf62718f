//! A distributed dataflow engine for robots, sensors and servers.

//! How tests set up InfluxDB.

use crate::ports::free_address;

/// For a server at `address` that keeps its data in its working directory, and reports to nobody.
pub fn configuration(address: &str) -> String {
    format!(
        "reporting-enabled = false\nreporting-disabled = true\nbind-address = '{}'\n\
         [meta]\ndir = 'meta'\n[data]\ndir = 'data'\nwal-dir = 'wal'\n\
         [monitor]\nstore-enabled = false\n[http]\nbind-address = '{address}'\n",
        free_address()
    )
}

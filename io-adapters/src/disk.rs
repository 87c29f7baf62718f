//! Makes files survive a power cut.

use std::fs::File;
use std::path::Path;

/// Makes the name `path` last. Not every system can sync a directory, so a failure is no error.
pub(crate) fn sync_name(path: &Path) {
    if let Some(directory) = std::path::absolute(path).ok().as_deref().and_then(Path::parent) {
        drop(File::open(directory).and_then(|directory| directory.sync_all()));
    }
}

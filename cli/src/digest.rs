//! Names for contents.

use std::collections::BTreeSet;
use std::io::{self, Read};

use ring::digest::{Context, SHA256};

/// The SHA-256 of `content`, as `sha256sum` prints it.
pub(crate) fn sha256(mut content: impl Read) -> io::Result<String> {
    let (mut context, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 16]);
    while let length @ 1.. = content.read(&mut buffer)? {
        context.update(&buffer[..length]);
    }
    Ok(context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// A short name for a set of lines, whatever their order.
pub(crate) fn short(lines: impl IntoIterator<Item = String>) -> String {
    let text = Vec::from_iter(BTreeSet::from_iter(lines)).join("\n");
    sha256(text.as_bytes()).expect("memory can be read")[..12].into()
}

//! The names of nodes, topics and services.

use rhea_core::{Error, Result};

use super::variable;

/// `name` from the root. One with no first slash is under `ROS_NAMESPACE`.
pub(crate) fn resolve(name: &str) -> Result<String> {
    under(&variable("ROS_NAMESPACE").unwrap_or_default(), name)
}

fn under(namespace: &str, name: &str) -> Result<String> {
    let whole = match namespace.trim_matches('/') {
        _ if name.starts_with('/') => name.to_owned(),
        "" => format!("/{name}"),
        namespace => format!("/{namespace}/{name}"),
    };
    let is_word = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if whole.len() < 248 && whole[1..].split('/').all(is_word) {
        return Ok(whole);
    }
    Err(Error::new(format!("`{whole:.80}` is not a ROS name"))
        .help("use letters, digits and `_` between slashes, as in `/camera/image_raw`"))
}

/// Unique by default, since a ROS 1 master ends a node when another takes its name.
pub(crate) fn node_name() -> Result<String> {
    resolve(&variable("RHEA_ROS_NODE").unwrap_or_else(|| format!("rhea_{:08x}", fastrand::u32(..))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_relative_name_goes_under_the_namespace() {
        assert_eq!(under("/left/", "scan").unwrap(), "/left/scan");
        assert_eq!(under("left", "/scan").unwrap(), "/scan");
        for name in ["", "/", "/a//b", "/a b", "/a/#", "~a"] {
            assert!(under("", name).is_err(), "{name}");
        }
    }
}

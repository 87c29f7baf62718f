//! Users' names as one level of a topic, a key or a path, where they must stay text.

use std::borrow::Cow;

use rhea_core::strategy::{Identity, TransportError};

/// The longest name of a flow or a machine, in bytes once escaped. It fits a file name.
pub(crate) const MAX_NAME: usize = 240;

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Writes each byte other than letters, digits, `-` and `_` as `%XX`.
pub fn escape(name: &str) -> Cow<'_, str> {
    if name.bytes().all(is_plain) {
        return name.into();
    }
    let spell =
        |byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") };
    name.bytes().map(spell).collect::<String>().into()
}

/// The name that [`escape`] writes as `text`. No other spelling is accepted, or two spellings of
/// one name could slip past an access rule.
pub fn unescape(text: &str) -> Option<Cow<'_, str>> {
    if text.is_empty() || text.len() > MAX_NAME {
        return None;
    }
    if text.bytes().all(is_plain) {
        return Some(text.into());
    }
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok().filter(|name| escape(name) == text).map(Cow::from)
}

/// Refuses a name that is empty or too long. `kind` is "flow" or "machine".
pub fn check(kind: &str, name: &str) -> Result<(), TransportError> {
    if (1..=MAX_NAME).contains(&escape(name).len()) {
        return Ok(());
    }
    Err(TransportError::new(
        format!("the {kind} name `{name}` is empty or too long"),
        format!("use 1 to {MAX_NAME} letters, digits, `-` or `_`; any other byte counts as three"),
    ))
}

/// Checks every name that a transport will use.
pub(crate) fn check_all(identity: Identity<'_>) -> Result<(), TransportError> {
    check("flow", identity.flow)?;
    check("machine", identity.machine)?;
    identity.config.machines.keys().try_for_each(|name| check("machine", name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_and_holds_no_wildcard() {
        for name in ["edge-1", "a/b", "+", "#", "**", "$*", "@x", "..", "%41", "kök 3", "\0\n"] {
            let escaped = escape(name);
            assert!(escaped.bytes().all(|byte| is_plain(byte) || byte == b'%'), "{escaped}");
            assert_eq!(unescape(&escaped).as_deref(), Some(name));
        }
    }

    #[test]
    fn a_name_has_one_spelling() {
        for text in ["", "%41", "%2f", "%2", "%", "%+F", "%FF", "*", "a b", "%é"] {
            assert_eq!(unescape(text), None, "{text}");
        }
    }
}

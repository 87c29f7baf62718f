//! A topic or path with gaps, which each item fills.

use std::fmt::Write;
use std::sync::Arc;

use rhea_core::{Error, Result};

type Values<T> = Arc<dyn Fn(&T) -> Vec<String> + Send + Sync>;

/// Text with `{}` gaps. What fills one is percent-encoded wherever it could be taken for syntax,
/// so that it stays inside its level.
pub(crate) struct Template<T> {
    text: String,
    gaps: usize,
    values: Values<T>,
    /// The characters that mean something in this kind of name.
    syntax: &'static str,
    /// Whether its one value is the whole name, as it is.
    is_whole: bool,
}

impl<T> Clone for Template<T> {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), values: self.values.clone(), ..*self }
    }
}

impl<T> Template<T> {
    pub fn new<const N: usize>(
        text: String,
        syntax: &'static str,
        values: impl Fn(&T) -> [String; N] + Send + Sync + 'static,
    ) -> Self {
        Self {
            text,
            gaps: N,
            values: Arc::new(move |item| values(item).into()),
            syntax,
            is_whole: false,
        }
    }

    /// A name that each item gives whole.
    #[cfg(any(feature = "mqtt", feature = "zenoh"))]
    pub fn whole(name: impl Fn(&T) -> String + Send + Sync + 'static) -> Self {
        Self { is_whole: true, ..Self::new("{}".into(), "", move |item| [name(item)]) }
    }

    /// The text with a letter in each gap. Fails unless there is a value for each.
    pub fn example(&self) -> Result<String> {
        let (text, values, gaps) = (&self.text, self.gaps, self.text.matches("{}").count());
        if values > 0 && gaps != values {
            return Err(Error::new(format!("`{text}` has {gaps} gaps for {values} values"))
                .help("write one `{}` for each value"));
        }
        Ok(if values == 0 { text.clone() } else { text.replace("{}", "x") })
    }

    pub fn fill(&self, item: &T) -> String {
        if self.is_whole {
            return (self.values)(item).concat();
        }
        let (mut name, mut rest) = (String::with_capacity(self.text.len()), &*self.text);
        for value in (self.values)(item) {
            let (before, after) = rest.split_once("{}").unwrap_or((rest, ""));
            name.push_str(before);
            self.escape(&value, &mut name);
            rest = after;
        }
        name + rest
    }

    fn escape(&self, value: &str, name: &mut String) {
        if value.is_empty() {
            name.push('%');
        }
        for (at, c) in value.char_indices() {
            let is_hidden = at == 0 && c == '.';
            if c == '%' || is_unprintable(c) || is_hidden || self.syntax.contains(c) {
                for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                    write!(name, "%{byte:02X}").expect("a string takes any text");
                }
            } else {
                name.push(c);
            }
        }
    }
}

/// A control character or a non-character, for which a broker may hang up.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_inside_its_level() {
        let template = Template::new("a/{}/z".into(), "/+#", |value: &&str| [value.to_string()]);
        for (value, name) in [
            ("Kühlraum 7.1", "a/Kühlraum 7.1/z"),
            ("b/+/#", "a/b%2F%2B%2F%23/z"),
            ("..", "a/%2E./z"),
            ("%2F", "a/%252F/z"),
            ("\0\n\u{ffff}", "a/%00%0A%EF%BF%BF/z"),
            ("{}", "a/{}/z"),
            ("", "a/%/z"),
        ] {
            assert_eq!(template.fill(&value), name);
        }
    }

    #[test]
    fn gaps_and_values_must_match() {
        let template = Template::new("a/{}/{}".into(), "", |n: &u8| [n.to_string()]);
        assert_eq!(template.example().unwrap_err().cause(), "`a/{}/{}` has 2 gaps for 1 values");
    }
}

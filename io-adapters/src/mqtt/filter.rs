//! Topics, and the filters that match them.

use rhea_core::{Error, Result};

use crate::payload::brief;
use crate::template::is_unprintable;

/// What a value must not bring into a topic.
pub(super) const SYNTAX: &str = "/+#$";

fn refuse(text: &str, kind: &str, why: &str, help: &str) -> Result<()> {
    Err(Error::new(format!("`{}` is no MQTT {kind}: {why}", brief(text))).help(help))
}

fn check_text(text: &str, kind: &str) -> Result<()> {
    let why = match text.len() {
        0 => "it is empty",
        65_536.. => "it is over 65,535 bytes",
        _ if text.contains(is_unprintable) => "it holds a control character",
        _ => return Ok(()),
    };
    refuse(text, kind, why, "write one such as `plant/pump/rpm`")
}

pub(super) fn check_topic(topic: &str) -> Result<()> {
    if topic.contains(['+', '#']) {
        return refuse(topic, "topic", "it holds a wildcard", "publish to a topic without + or #");
    }
    check_text(topic, "topic")
}

/// A valid topic filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Filter {
    text: String,
    /// Where the pattern starts, behind any `$share/GROUP/`.
    start: usize,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        check_text(text, "filter")?;
        if !rumqttc::valid_filter(text) {
            let help = "use + for one whole level, and # as the last level for all below";
            refuse(text, "filter", "a wildcard is out of place", help)?;
        }
        let shared = text.strip_prefix("$share/").and_then(|rest| rest.split_once('/'));
        let start = shared.map_or(0, |(_, pattern)| text.len() - pattern.len());
        Ok(Self { text: text.into(), start })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn pattern(&self) -> &str {
        &self.text[self.start..]
    }

    pub fn matches(&self, topic: &str) -> bool {
        includes(self.pattern(), topic)
    }

    /// Whether a subscription to this brings all that one to `other` would.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || self.start + other.start == 0 && includes(self.pattern(), other.pattern())
    }

    /// Whether some topic matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.pattern(), other.pattern());
        if hides(a, b) || hides(b, a) {
            return false;
        }
        let (mut a, mut b) = (a.split('/'), b.split('/'));
        loop {
            match (a.next(), b.next()) {
                (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
                (Some(a), Some(b)) if a == b || a == "+" || b == "+" => {}
                _ => return false,
            }
        }
    }
}

/// A leading wildcard does not match the broker's own topics, such as `$SYS`.
fn hides(wide: &str, narrow: &str) -> bool {
    narrow.starts_with('$') && wide.starts_with(['+', '#'])
}

/// Whether `wide` matches every topic that `narrow` does.
fn includes(wide: &str, narrow: &str) -> bool {
    if hides(wide, narrow) {
        return false;
    }
    let (mut wide, mut narrow) = (wide.split('/'), narrow.split('/'));
    loop {
        match (wide.next(), narrow.next()) {
            (Some("#"), _) | (None, None) => return true,
            (Some(wide), Some(narrow)) if wide == narrow || wide == "+" && narrow != "#" => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(levels: &[&str], depth: usize) -> Vec<String> {
        let mut all = Vec::from_iter(levels.iter().map(|level| level.to_string()));
        if depth > 1 {
            let deeper = paths(levels, depth - 1);
            all.extend(levels.iter().flat_map(|a| deeper.iter().map(move |b| format!("{a}/{b}"))));
        }
        all
    }

    #[test]
    fn covering_and_overlap_agree_with_matching() {
        let topics = paths(&["a", "$s", "é"], 4);
        let filters = paths(&["a", "$s", "+", "#"], 3);
        let filters = Vec::from_iter(filters.iter().filter_map(|text| Filter::parse(text).ok()));
        for (a, b) in filters.iter().flat_map(|a| filters.iter().map(move |b| (a, b))) {
            let shared = topics.iter().any(|topic| a.matches(topic) && b.matches(topic));
            assert_eq!(a.overlaps(b), shared, "{a:?} {b:?}");
            let missed = topics.iter().any(|topic| b.matches(topic) && !a.matches(topic));
            assert!(!(a.covers(b) && missed), "{a:?} {b:?}");
        }
    }

    #[test]
    fn filters_match_as_the_standard_says() {
        for (filter, topic, matches) in [
            ("a/#", "a", true),
            ("a/+", "a", false),
            ("a/+", "a/", true),
            ("#", "$SYS/load", false),
            ("$SYS/#", "$SYS/load", true),
            ("$share/g/a/+", "a/b", true),
        ] {
            assert_eq!(Filter::parse(filter).unwrap().matches(topic), matches, "{filter} {topic}");
        }
        for filter in ["", "a/#/b", "a+", "a\0"] {
            assert!(Filter::parse(filter).is_err(), "{filter}");
        }
    }
}

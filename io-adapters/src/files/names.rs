//! Finds the column that a user means.

use super::fault::quoted;

/// The letters of a name, whatever its case and however its words are joined.
fn letters(name: &str) -> impl Iterator<Item = char> + '_ {
    name.chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-' | '#'))
        .flat_map(char::to_lowercase)
}

/// Whether two names differ at most as `time_ms` and `Time MS` do.
pub(super) fn alike(a: &str, b: &str) -> bool {
    a == b || (letters(a).eq(letters(b)) && letters(a).next().is_some())
}

/// Where `wanted` is among `names`: the exact matches, or failing those the ones alike.
pub(super) fn positions(wanted: &str, names: &[String]) -> Vec<usize> {
    let matching = |matches: fn(&str, &str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|&i| matches(&names[i], wanted)).collect()
    };
    let exact = matching(|a, b| a == b);
    if exact.is_empty() { matching(alike) } else { exact }
}

/// Lists `names` for a message.
pub(super) fn list(names: &[String]) -> String {
    const SHOWN: usize = 50;
    let named = names.iter().filter(|name| !name.is_empty());
    let shown: Vec<_> = named.take(SHOWN).map(|name| quoted(name)).collect();
    shown.join(", ") + if names.len() > SHOWN { ", …" } else { "" }
}

/// The name most like `wanted`, if one is close.
pub(super) fn nearest<'a>(wanted: &str, names: &'a [String]) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &String| {
        let name: String = name.to_lowercase().chars().take(200).collect();
        let starts_alike = if name.starts_with(&wanted) { 0.85 } else { 0.0 };
        strsim::jaro_winkler(&wanted, &name).max(starts_alike)
    };
    let scored = names.iter().rev().map(|name| (likeness(name), name.as_str()));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

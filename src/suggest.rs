//! The help for a name that is not one of the valid ones.

/// Suggests the valid name nearest to `name`, and lists them all.
pub(crate) fn nearest(name: &str, valid: &[&str]) -> String {
    let distance = |candidate: &&&str| strsim::damerau_levenshtein(&name.to_lowercase(), candidate);
    match valid.iter().min_by_key(distance) {
        Some(nearest) => format!("did you mean `{nearest}`? The choices are: {}", valid.join(", ")),
        None => "remove it: there is nothing to choose from".into(),
    }
}

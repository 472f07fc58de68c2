//! Finds the name that a misspelt one was meant to be.

/// `did you mean "NAME"?`, if one of `names` is close to `given`.
pub fn did_you_mean<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let distances = names.into_iter().map(|name| (strsim::damerau_levenshtein(given, name), name));
    let (distance, name) = distances.min()?;
    (distance <= given.len().div_ceil(3)).then(|| format!("did you mean \"{name}\"?"))
}

/// The second line of a message about a name that is not one of `names`.
pub fn alternatives(given: &str, names: &[&str]) -> String {
    let guess = did_you_mean(given, names.iter().copied()).map(|guess| guess + " ").unwrap_or_default();
    format!("\n  {guess}available: {}", if names.is_empty() { "none".to_owned() } else { names.join(", ") })
}

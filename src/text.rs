//! Helpers for the names, lists and numbers in messages and in written files.

/// `text` for a comment that ends with its line.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is not taken.
pub(crate) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).expect("the numbers never end")
}

/// `x` to `digits` significant digits.
pub(crate) fn significant(x: f64, digits: usize) -> f64 {
    format!("{x:.*e}", digits - 1).parse().unwrap_or(x)
}

/// The known name that `given` most likely misspells.
pub(crate) fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given: String = given.to_lowercase().chars().take(100).collect();
    let likeness = |name: &str| {
        let name: String = name.to_lowercase().chars().take(100).collect();
        let part = given.len().min(name.len()) > 3 && (name.contains(&given) || given.contains(&name));
        strsim::normalized_damerau_levenshtein(&given, &name) + if part { 0.4 } else { 0.0 }
    };
    let scored = known.into_iter().map(|name| (likeness(name), name));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The fix for an unknown name: the nearest known one, or else a list of them.
pub(crate) fn suggest<S: AsRef<str>>(given: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    match nearest(given, known.iter().map(AsRef::as_ref)) {
        Some(name) => format!("did you mean {name}?"),
        None if known.is_empty() => "the scenario defines none: add it, or remove this".into(),
        None => format!("use one of: {}", list(&known, 20)),
    }
}

/// Names with commas between, cut off after `most`.
pub(crate) fn list<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let shown: Vec<&str> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// `count` and the noun, in the plural if need be.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

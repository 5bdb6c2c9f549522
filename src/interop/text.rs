//! Users' names and words, made safe for the files that are written here.

/// `text` as a TOML string.
pub(super) fn toml_string(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

pub(super) fn toml_list(texts: &[String]) -> String {
    toml_edit::Array::from_iter(texts).to_string()
}

/// `name` as a TOML key, in quotes only where it needs them.
pub(super) fn toml_key(name: &str) -> String {
    toml_edit::Key::new(name).to_string()
}

/// `text` for a comment that ends with its line.
pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is not taken.
pub(super) fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).expect("the numbers never end")
}

/// `x` to `digits` significant digits.
pub(super) fn significant(x: f64, digits: usize) -> f64 {
    format!("{x:.*e}", digits - 1).parse().unwrap_or(x)
}

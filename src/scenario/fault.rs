//! Faults in a scenario, known by their path.

use crate::{text::suggest, units::BadValue};

/// What is wrong at one path. `Scenario::explain` adds the file and the line.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Fault {
    pub path: String,
    pub cause: String,
    pub fix: String,
    pub kind: FaultKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// No value could make this path right.
    UnknownKey,
    Value,
}

impl Fault {
    pub fn new(path: impl Into<String>, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { path: path.into(), cause: cause.into(), fix: fix.into(), kind: FaultKind::Value }
    }

    /// A reference to a `what` that the scenario does not have.
    pub fn unknown<S: AsRef<str>>(
        path: impl Into<String>,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        Self::new(path, format!("there is no {what} named {name:?}"), suggest(name, known))
    }

    /// Reads a `T`, putting serde's complaints into a user's words. `at` is the path of `input`.
    pub fn deserialize<'de, T: serde::Deserialize<'de>>(
        at: &str,
        input: impl serde::Deserializer<'de, Error = toml::de::Error>,
    ) -> Result<T, Self> {
        serde_path_to_error::deserialize(input).map_err(|error| {
            let keys = error.path().iter().map(|segment| match segment {
                serde_path_to_error::Segment::Seq { index } => index.to_string(),
                other => other.to_string(),
            });
            let keys: Vec<String> = (!at.is_empty()).then(|| at.to_owned()).into_iter().chain(keys).collect();
            Self::from_message(keys.join("."), error.inner().message())
        })
    }

    fn from_message(path: String, message: &str) -> Self {
        if let Some((cause, fix)) = message.rsplit_once(BadValue::SEPARATOR) {
            return Self::new(path, cause, fix);
        }
        let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
        let name = found.split_once('`').map_or("", |(_, rest)| rest.trim_end_matches('`'));
        let known = expected.split('`').skip(1).step_by(2);
        if found.starts_with("unknown field") {
            let fault = Self::new(path, format!("unknown key {name}"), suggest(name, known));
            Self { kind: FaultKind::UnknownKey, ..fault }
        } else if found.starts_with("unknown variant") {
            Self::new(path, format!("unknown value {name:?}"), suggest(name, known))
        } else if found.starts_with("missing field") {
            Self::new(path, format!("the key {name} is missing"), format!("add {name} = … here"))
        } else if expected == "string only" || found.starts_with("wanted exactly 1 element") {
            Self::new(path, "this is not a word", "write one of the allowed words, in quotes")
        } else {
            let wanted = match expected {
                "a sequence" => "a list in square brackets",
                "a boolean" => "true or false, without quotes",
                "a string" => "text in quotes",
                "u64" => "a whole number, 0 or more",
                _ if expected == "a map" || expected.starts_with("struct") => "a table with keys of its own",
                _ => expected,
            };
            let cause = found.replace("sequence", "list").replace(": map", ": table");
            Self::new(path, cause, format!("write {wanted}"))
        }
    }
}

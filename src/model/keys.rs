//! Rules on which keys of a table go together.

use crate::scenario::Fault;

/// The one key of `keys` that is given. `what` names the table in a sentence.
pub(super) fn one_of(path: &str, what: &str, keys: &[(&'static str, bool)]) -> Result<&'static str, Fault> {
    let all = keys.iter().map(|(key, _)| *key).collect::<Vec<_>>().join(", ");
    let mut given = keys.iter().filter(|(_, given)| *given).map(|(key, _)| *key);
    match (given.next(), given.next()) {
        (Some(key), None) => Ok(key),
        (None, _) => Err(Fault::new(path, format!("{what} needs one of: {all}"), "add one of those keys")),
        (Some(first), Some(second)) => Err(Fault::new(
            format!("{path}.{second}"),
            format!("{what} cannot have both {first} and {second}"),
            "remove one, or split the table in two",
        )),
    }
}

/// Refuses a key that would be ignored. Each comes with whether it is given, and the keys that it goes with.
pub(super) fn check_companions(path: &str, main: &str, keys: &[(&str, bool, &[&str])]) -> Result<(), Fault> {
    match keys.iter().find(|(_, given, with)| *given && !with.contains(&main)) {
        Some((key, _, with)) => Err(Fault::new(
            format!("{path}.{key}"),
            format!("{key} has no meaning with {main}"),
            format!("remove it: it goes with {}", with.join(" or ")),
        )),
        None => Ok(()),
    }
}

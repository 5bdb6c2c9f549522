//! Finds a fault's path in the text of the file.

use super::{Fault, FaultKind, path};
use std::ops::Range;
use toml::de::{DeTable, DeValue};

impl Fault {
    /// The bytes of `source` to point at: the value or key at the path, or else its nearest parent.
    pub(super) fn span_in(&self, source: &str) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(source).ok()?.into_inner());
        let keys: Vec<&str> = path::segments(&self.path).collect();
        let (mut here, mut rest, mut span) = (&root, &keys[..], None);
        while !rest.is_empty() {
            let step = match here {
                DeValue::Array(items) => {
                    rest[0].parse().ok().and_then(|i: usize| items.get(i)).map(|item| (1, item.span(), item))
                }
                // A key may itself be a path, and so stand for several segments.
                DeValue::Table(table) => (1..=rest.len()).rev().find_map(|taken| {
                    let (key, value) = table.get_key_value(rest[..taken].join(".").as_str())?;
                    Some((taken, key.span(), value))
                }),
                _ => None,
            };
            let Some((taken, key_span, value)) = step else { break };
            (here, rest) = (value.get_ref(), &rest[taken..]);
            let on_value = rest.is_empty() && self.kind == FaultKind::Value && !here.is_table();
            span = Some(if on_value { value.span() } else { key_span });
        }
        span
    }
}

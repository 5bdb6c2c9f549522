//! Arrival rates.

use super::{BadValue, Span, split_number, toml_value};
use std::str::FromStr;

/// Arrivals in a unit of time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rate(f64);

impl Rate {
    pub fn per_second(self) -> f64 {
        self.0
    }
}

impl FromStr for Rate {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let fix = r#"write a number above zero per s, min, h or d, such as "120/s" or "7200/min""#;
        let bad = |cause: &str| BadValue::new(format!("the rate {text:?} {cause}"), fix);
        let (count, rest) = split_number(text.trim()).ok_or_else(|| bad("is not a finite number above zero"))?;
        if rest.is_empty() && count == 0.0 {
            return Err(bad("is zero, so nothing would arrive"));
        }
        if rest.is_empty() {
            return Err(BadValue::new(format!("the rate {count} has no unit"), format!(r#"add one: "{count}/s""#)));
        }
        let unit = rest.strip_prefix('/').and_then(|unit| Span::unit(unit.trim_start()));
        let per_second = count / unit.ok_or_else(|| bad("has no known unit"))?.seconds();
        if per_second == 0.0 {
            return Err(bad("is zero, so nothing would arrive"));
        }
        if per_second > 1e9 {
            let cause = format!("the rate {text:?} is over the limit of one request a nanosecond");
            return Err(BadValue::new(cause, r#"use "1e9/s" or less"#));
        }
        Ok(Self(per_second))
    }
}

impl TryFrom<toml::Value> for Rate {
    type Error = BadValue;

    fn try_from(value: toml::Value) -> Result<Self, BadValue> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

toml_value!([] Rate, { "type": "string", "examples": ["120/s", "7200/min"] });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_each_unit_to_seconds() {
        for text in ["120/s", "7200/min", "7200/m", "432000 / h", "10368000/d"] {
            assert_eq!(text.parse(), Ok(Rate(120.0)), "{text}");
        }
        for text in ["120", "0/s", "-1/s", "inf/s", "5/week", "2e9/s"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}

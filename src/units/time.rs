//! Instants and spans of simulated time, in whole nanoseconds.

use super::{BadValue, split_number, toml_value};
use std::{fmt, ops, str::FromStr};

/// An instant, counted from the start of the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub u64);

/// A length of time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span(pub u64);

const SECOND: u64 = 1_000_000_000;

/// Each unit's nanoseconds and spellings, largest first. The first spelling is the printed one.
const UNITS: [(u64, &[&str]); 7] = [
    (86_400 * SECOND, &["d"]),
    (3_600 * SECOND, &["h"]),
    (60 * SECOND, &["m", "min"]),
    (SECOND, &["s", "sec"]),
    (1_000_000, &["ms"]),
    (1_000, &["us", "µs", "μs"]),
    (1, &["ns"]),
];

impl Time {
    pub const ZERO: Self = Self(0);
    /// About 36 years. The clock stops here, which leaves the event queue room for more than the time in one key.
    pub const HORIZON: Self = Self(1 << 60);
    pub const NEVER: Self = Self(u64::MAX);

    pub fn seconds(self) -> f64 {
        Span(self.0).seconds()
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    /// The longest run, and so the longest duration that a scenario may give.
    pub const YEAR: Self = Self(366 * 86_400 * SECOND);

    /// Rounds to the nearest nanosecond, and stops at the horizon.
    #[inline]
    pub fn from_nanos(nanos: f64) -> Self {
        // Adding 2^52 leaves the rounded number in a float's low bits, at a fifth of the cost of a cast.
        const SHIFT: f64 = (1_u64 << 52) as f64;
        if nanos.to_bits() < SHIFT.to_bits() {
            return Self((nanos + SHIFT).to_bits() - SHIFT.to_bits());
        }
        std::hint::cold_path();
        Self((nanos as u64).min(Time::HORIZON.0))
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self::from_nanos(seconds * 1e9)
    }

    #[inline]
    pub fn nanos(self) -> f64 {
        self.0 as i64 as f64
    }

    pub fn seconds(self) -> f64 {
        self.nanos() / 1e9
    }

    pub fn millis(self) -> f64 {
        self.nanos() / 1e6
    }

    pub(super) fn unit(name: &str) -> Option<Self> {
        UNITS.iter().find(|(_, names)| names.contains(&name)).map(|&(nanos, _)| Self(nanos))
    }
}

impl ops::Add<Span> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Span) -> Self {
        Self(self.0 + span.0).min(Self::HORIZON)
    }
}

impl ops::Sub for Time {
    type Output = Span;

    #[inline]
    fn sub(self, earlier: Self) -> Span {
        Span(self.0 - earlier.0)
    }
}

impl FromStr for Span {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let bad = |cause: &str| {
            let fix = r#"write a number and a unit (us, ms, s, m, h or d), such as "80ms", "1.5s" or "1h30m""#;
            BadValue::new(format!("the duration {text:?} {cause}"), fix)
        };
        let mut rest = text.trim();
        if rest.starts_with('-') {
            return Err(bad("is negative"));
        }
        if rest.parse::<f64>().is_ok_and(f64::is_finite) {
            let fix = format!(r#"add one: "{rest}s" for seconds, or "{rest}ms" for milliseconds"#);
            return Err(BadValue::new(format!("the duration {rest} has no unit"), fix));
        }
        let (mut total, mut last_unit) = (0, Self(u64::MAX));
        loop {
            let (number, after) = split_number(rest).ok_or_else(|| bad("cannot be read"))?;
            let end = after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len());
            let unit = Self::unit(&after[..end]).ok_or_else(|| bad("has no known unit"))?;
            if unit >= last_unit {
                return Err(bad("has its units out of order"));
            }
            let part = Self::from_nanos(number * unit.nanos());
            if part == Self::ZERO && number > 0.0 {
                return Err(bad("is shorter than a nanosecond"));
            }
            (total, last_unit, rest) = (total + part.0, unit, after[end..].trim_start());
            if total > Self::YEAR.0 {
                let cause = format!("the duration {text:?} is over the limit of a simulated year");
                return Err(BadValue::new(cause, r#"use "366d" or less"#));
            }
            if rest.is_empty() {
                return Ok(Self(total));
            }
        }
    }
}

impl TryFrom<toml::Value> for Span {
    type Error = BadValue;

    fn try_from(value: toml::Value) -> Result<Self, BadValue> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

toml_value!([] Span, { "type": "string", "examples": ["80ms", "1.5s", "10m"] });

/// As a scenario would write it, without rounding.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |nanos: u64| self.0 >= nanos && (nanos <= SECOND || self.0.is_multiple_of(nanos));
        match UNITS.iter().find(|(nanos, _)| fits(*nanos)) {
            Some((nanos, names)) => write!(f, "{}{}", self.nanos() / *nanos as f64, names[0]),
            None => f.write_str("0s"),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span(self.0).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling() {
        for (text, nanos) in [
            ("250us", 250_000),
            ("4052.244us", 4_052_244),
            ("1.5 s", 1_500_000_000),
            ("0.30000000000000004s", 300_000_000),
            ("1e-3s", 1_000_000),
            ("10m", 600 * SECOND),
            ("10min", 600 * SECOND),
            ("1h30m", 5_400 * SECOND),
            ("1.5d", 129_600 * SECOND),
            ("0s", 0),
        ] {
            assert_eq!(text.parse(), Ok(Span(nanos)), "{text}");
        }
    }

    #[test]
    fn names_the_cause_of_a_refusal() {
        for (text, cause) in [
            ("100", "no unit"),
            ("-3s", "negative"),
            ("1h30", "no known unit"),
            ("5 parsecs", "no known unit"),
            ("1s1h", "out of order"),
            ("nan", "cannot be read"),
            ("1e999s", "cannot be read"),
            ("", "cannot be read"),
            ("0.1ns", "shorter than"),
            ("367d", "simulated year"),
        ] {
            assert!(text.parse::<Span>().unwrap_err().cause.contains(cause), "{text}");
        }
    }
}

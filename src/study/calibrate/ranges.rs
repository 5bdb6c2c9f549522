//! The unknowns that `[calibrate.vary]` names.

use super::unknowns::{Setting, Start, Unknown, Unknowns};
use crate::{
    error::Result,
    scenario::{
        Fault, Key, Scenario, path,
        spec::{Calibrate, CalibrateRange},
    },
    sort::Sort,
    study::SettingUnit,
    text::significant,
    units::{Share, Span, Stream},
};
use toml::Value;

/// Each one adds a simulation to every step of the search, and two searches for its range.
const MAX_SETTINGS: usize = 12;

pub(super) struct Ranges {
    /// By path, so that their order in the file cannot matter.
    pub paths: Vec<(String, Kind)>,
    unknowns: Vec<Unknown>,
    /// The file's own values, or else the middle of each range.
    written: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Number,
    WholeNumber,
    Share,
    Duration,
}

/// Durations are in milliseconds.
fn read(value: &Value) -> Option<(f64, Kind)> {
    match value {
        Value::Integer(number) => Some((*number as f64, Kind::Number)),
        Value::Float(number) => number.is_finite().then_some((*number, Kind::Number)),
        Value::String(text) => (Share::try_from(value.clone()).ok().map(|share| (share.0, Kind::Share)))
            .or_else(|| text.parse::<Span>().ok().map(|span| (span.millis(), Kind::Duration))),
        _ => None,
    }
}

impl Kind {
    fn setting(self, path: &str, number: f64) -> Setting {
        let number = if self == Self::WholeNumber { number.round() } else { significant(number, 4) };
        let (value, unit) = match self {
            Self::Number => (number.into(), SettingUnit::Plain),
            Self::WholeNumber => ((number as i64).into(), SettingUnit::Plain),
            Self::Share => (number.into(), SettingUnit::Share),
            Self::Duration => (Span::from_nanos(number * 1e6).to_string().into(), SettingUnit::Millis),
        };
        Setting { path: path.into(), value, number, unit }
    }
}

impl Ranges {
    /// Empty without `[calibrate.vary]`.
    pub fn read(scenario: &Scenario) -> Result<Self> {
        let explain = |fault| scenario.explain(fault);
        let table = scenario.get(Key::Calibrate).map(|table| Fault::deserialize("calibrate", table.clone()));
        let Calibrate { vary, .. } = table.transpose().map_err(explain)?.unwrap_or_default();
        let mut entries = path::entries(&vary);
        if entries.len() > MAX_SETTINGS {
            let cause = format!("{} settings are over the limit of {MAX_SETTINGS}", entries.len());
            return Err(explain(Fault::new("calibrate.vary", cause, "keep those that the measurements can show")));
        }
        entries.order_by(|a, b| a.0.cmp(&b.0));
        let mut ranges = Self { paths: Vec::new(), unknowns: Vec::new(), written: Vec::new() };
        for (path, range) in entries {
            let at = format!("calibrate.vary.{path}");
            let range = Fault::deserialize(&at, range.clone()).map_err(explain)?;
            let (low, high, mut kind) = ends(&at, &range).map_err(explain)?;
            let with = |value: Value| scenario.varied([&(path.clone(), value)]);
            with(range.to.clone())?.reject_unknown_keys()?;
            // Only the key knows whether `from = 0, to = 1` is for a count.
            if range.to.is_integer() && with(high.into())?.spec().is_err() && with(range.to.clone())?.spec().is_ok() {
                kind = Kind::WholeNumber;
            }
            for (key, end) in [("from", range.from), ("to", range.to)] {
                // A fault elsewhere has a message of its own.
                if let Some(fault) = with(end)?.spec().err().filter(|fault| fault.path == path) {
                    return Err(explain(Fault::new(format!("{at}.{key}"), fault.cause, fault.fix)));
                }
            }
            let step = ((high - low) / 100.0).max(if kind == Kind::WholeNumber { 1.0 } else { 0.0 });
            let written = scenario.get_path(&path).and_then(read).map_or(low.midpoint(high), |(number, _)| number);
            ranges.written.push(written.clamp(low, high));
            ranges.unknowns.push(Unknown { low, high, step, is_optional: false });
            ranges.paths.push((path, kind));
        }
        Ok(ranges)
    }
}

fn ends(at: &str, range: &CalibrateRange) -> Result<(f64, f64, Kind), Fault> {
    let end = |key: &str, value: &Value| {
        let fix = r#"write a number, a share such as "20%" or a duration such as "5ms""#;
        read(value).ok_or_else(|| Fault::new(format!("{at}.{key}"), format!("{value} cannot be varied"), fix))
    };
    let ((low, low_kind), (high, kind)) = (end("from", &range.from)?, end("to", &range.to)?);
    if (low_kind == Kind::Duration) != (kind == Kind::Duration) {
        return Err(Fault::new(at, "only one end of the range is a duration", "give both ends a unit"));
    }
    if high <= low {
        return Err(Fault::new(format!("{at}.to"), "the range does not end above its beginning", "raise to"));
    }
    Ok((low, high, kind))
}

impl Unknowns for Ranges {
    fn all(&self) -> &[Unknown] {
        &self.unknowns
    }

    /// Low values come first, because past saturation all values look alike.
    fn starts(&self) -> Vec<Start> {
        let at = |share: &dyn Fn(&str) -> f64| {
            let each = self.paths.iter().zip(&self.unknowns);
            each.map(|((path, _), unknown)| unknown.low + share(path) * (unknown.high - unknown.low)).collect()
        };
        let random = (0..3).map(|n| at(&|path| Stream::new(0, n, path).unit()));
        [self.written.clone(), at(&|_| 0.1)].into_iter().chain(random).map(Start::from).collect()
    }

    fn settings(&self, point: &[f64]) -> Vec<Setting> {
        self.paths.iter().zip(point).map(|((path, kind), &number)| kind.setting(path, number)).collect()
    }
}

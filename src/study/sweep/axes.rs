//! The `[sweep]` table: each path and its values.

use crate::{
    scenario::{Fault, Key, Scenario, path},
    study::{Axis, json::to_json_value},
    units::{Rate, Share, Span},
};
use serde::Deserialize;
use toml::{Table, Value};

pub(super) const MAX_POINTS: usize = 1_000_000;

/// An axis, and its values as overrides.
pub(super) struct SweptPath {
    pub axis: Axis,
    pub values: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    from: Value,
    to: Value,
    step: Option<Value>,
}

pub(super) fn too_many(path: &str, count: f64) -> Fault {
    let cause = format!("{count:.0} points are over the limit of a million in one sweep");
    Fault::new(path, cause, "use a larger step, or fewer paths")
}

/// In the file's order.
pub(super) fn read(scenario: &Scenario) -> Result<Vec<SweptPath>, Fault> {
    let table: Table = scenario
        .get(Key::Sweep)
        .map(|table| Fault::deserialize("sweep", table.clone()))
        .transpose()?
        .unwrap_or_default();
    let (mut axes, mut points) = (Vec::new(), 1.0);
    for (path, written) in path::entries(&table) {
        let at = format!("sweep.{path}");
        let values = match written {
            Value::Array(values) if !values.is_empty() => values.clone(),
            Value::Table(_) => expand(&at, Fault::deserialize(&at, written.clone())?)?,
            _ => {
                return Err(Fault::new(
                    at,
                    "this gives no values to sweep",
                    "write a list, [8, 16], or a range, { from = 8, to = 32 }",
                ));
            }
        };
        points *= values.len() as f64;
        if points > MAX_POINTS as f64 {
            return Err(too_many(&at, points));
        }
        let positions: Option<Vec<(f64, &str)>> = values.iter().map(position).collect();
        let positions = positions.filter(|positions| positions.iter().all(|(_, unit)| *unit == positions[0].1));
        let axis = Axis {
            path,
            values: values.iter().map(to_json_value).collect(),
            unit: positions.as_ref().map_or("", |positions| positions[0].1),
            positions: positions.map(|positions| positions.into_iter().map(|(at, _)| at).collect()),
        };
        axes.push(SweptPath { axis, values });
    }
    Ok(axes)
}

/// A value's place on a number line, and that line's unit.
fn position(value: &Value) -> Option<(f64, &'static str)> {
    match value {
        Value::Integer(number) => Some((*number as f64, "")),
        Value::Float(number) => number.is_finite().then_some((*number, "")),
        Value::String(text) => {
            let duration = text.parse().ok().map(|span: Span| (span.millis(), "ms"));
            let rate = || text.parse().ok().map(|rate: Rate| (rate.per_second(), "/s"));
            duration.or_else(rate).or_else(|| Share::try_from(value.clone()).ok().map(|share| (share.0, "")))
        }
        _ => None,
    }
}

fn expand(at: &str, Range { from, to, step }: Range) -> Result<Vec<Value>, Fault> {
    let fault = |key: &str, cause: &str, fix: &str| Fault::new(format!("{at}.{key}"), cause, fix);
    let unlike = |key: &str| {
        fault(
            key,
            "this is not a finite value of the range's kind",
            "give from, to and step as numbers, as durations or as rates",
        )
    };
    let (first, unit) = position(&from).ok_or_else(|| unlike("from"))?;
    let read = |key: &str, value: &Value| {
        position(value).filter(|(_, own)| *own == unit).map(|(at, _)| at).ok_or_else(|| unlike(key))
    };
    let last = read("to", &to)?;
    let stride = match &step {
        Some(step) => read("step", step)?,
        None if unit == "ms" => {
            return Err(Fault::new(at, "a range of durations needs a step", r#"add one, such as step = "10ms""#));
        }
        None => 1.0,
    };
    if stride <= 0.0 {
        return Err(fault("step", "a step must be above zero", "write the distance between values"));
    }
    if last < first {
        return Err(fault("to", "the range ends before it begins", "swap from and to"));
    }
    let count = ((last - first) / stride + 1e-9).floor() + 1.0;
    if count > MAX_POINTS as f64 {
        return Err(too_many(at, count));
    }
    let is_whole = [&from, step.as_ref().unwrap_or(&from)].iter().all(|value| value.is_integer());
    let value = |index: usize| {
        // Twelve digits, so that 0.1 + 0.2 is 0.3.
        let exact = first + stride * index as f64;
        let number: f64 = format!("{exact:.11e}").parse().unwrap_or(exact);
        match unit {
            "ms" => Value::String(Span::from_nanos(number * 1e6).to_string()),
            "/s" => Value::String(format!("{number}/s")),
            _ if is_whole => Value::Integer(exact as i64),
            _ => Value::Float(number),
        }
    };
    Ok((0..count as usize).map(value).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(range: &str) -> Result<String, Fault> {
        let axes = read(&Scenario::parse(&format!("[sweep]\n'a.b' = {range}")).unwrap())?;
        Ok(serde_json::to_string(&axes[0].axis.values).unwrap())
    }

    #[test]
    fn a_range_includes_both_ends_in_its_own_kind() {
        assert_eq!(values("{ from = 8, to = 16, step = 4 }").unwrap(), "[8,12,16]");
        assert_eq!(values("{ from = 1, to = 3 }").unwrap(), "[1,2,3]");
        assert_eq!(values("{ from = 0.1, to = 0.3, step = 0.1 }").unwrap(), "[0.1,0.2,0.3]");
        assert_eq!(values("{ from = '500ms', to = '1.5s', step = '0.5s' }").unwrap(), r#"["500ms","1s","1.5s"]"#);
        assert_eq!(values("{ from = '60/min', to = '2/s' }").unwrap(), r#"["1/s","2/s"]"#);
    }

    #[test]
    fn a_range_without_an_end_is_refused() {
        for range in [
            "{ from = 1, to = 2, step = 0 }",
            "{ from = 1, to = inf }",
            "{ from = 2, to = 1 }",
            "{ from = 0, to = 1e15 }",
            "[]",
            "3",
        ] {
            assert!(values(range).is_err(), "{range}");
        }
    }
}

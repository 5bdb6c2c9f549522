//! What the measurements cannot tell, as warnings.

use super::outlook::Outlook;
use crate::{
    measure::Estimate,
    study::{Compared, measured::worst_miss},
    text::{list, significant},
    warning::{Code, Warning},
};

/// Where the capacity's range reaches further than this share from its best value, that is worth a warning.
const CLOSE: f64 = 0.1;
/// Where its ends are further apart than this factor, the capacity is not known at all.
const UNKNOWN: f64 = 1.5;
/// Two resources that are both known to be about as full need no further measurement.
const SAME_UTILIZATION: f64 = 0.15;

pub(super) fn poor_fit<'a>(compared: impl IntoIterator<Item = &'a Compared>, has_resources: bool) -> Option<Warning> {
    let misses: Vec<String> =
        compared.into_iter().filter_map(|it| worst_miss(&it.measurement.name, &it.figures)).collect();
    let advice = if has_resources {
        "Check the limits in the scenario, and that each measurement is of a steady load on the same system."
    } else {
        "The scenario has no cores and no pool, so only threads can make requests wait. Add them, and calibrate again."
    };
    let message = format!("No values reproduce the measurements. The best are off in {}. {advice}", list(&misses, 4));
    (!misses.is_empty()).then(|| Warning::new(Code::PoorFit, message))
}

/// Where fits that are about as good blame different resources.
pub(super) fn which_resource(outlooks: &[Outlook], rate: f64) -> Option<Warning> {
    let first = outlooks.iter().find_map(|outlook| outlook.bottleneck.as_ref())?;
    let second = outlooks.iter().filter_map(|outlook| outlook.bottleneck.as_ref()).find(|other| *other != first)?;
    let extremes = |name: &String| {
        let all = || outlooks.iter().filter_map(|outlook| outlook.usage.get(name).copied());
        let by_utilization = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
        Some((name.clone(), all().min_by(by_utilization)?, all().max_by(by_utilization)?))
    };
    let candidates = [first, second].into_iter().filter_map(extremes);
    let (name, least, most) = candidates.max_by(|a, b| (a.2.0 - a.1.0).total_cmp(&(b.2.0 - b.1.0)))?;
    let message = format!(
        "The measurements cannot tell whether {first} or {second} runs out first, so they cannot say what more of either \
         would give. One figure would settle it: the mean of {name} in use at {} requests a second, which is now anywhere \
         from {} to {}. Add it to that measurement's busy.",
        significant(rate, 3),
        significant(least.1, 2),
        significant(most.1, 2)
    );
    (most.0 - least.0 > SAME_UTILIZATION).then(|| Warning::new(Code::Unidentified, message))
}

pub(super) fn is_known(capacity: Estimate) -> bool {
    capacity.low.zip(capacity.high).is_some_and(|(low, high)| high < UNKNOWN * low)
}

/// `capacity` has no upper end where some fit never saturates.
pub(super) fn how_much(capacity: Estimate, has_resources: bool) -> Option<Warning> {
    let (value, low) = capacity.value.zip(capacity.low)?;
    if low >= (1.0 - CLOSE) * value && capacity.high.is_some_and(|high| high <= (1.0 + CLOSE) * value) && has_resources
    {
        return None;
    }
    let upwards = capacity.high.map_or("upwards".into(), |high| format!("to {}", significant(high, 3)));
    let message = if has_resources {
        format!(
            "The measurements cannot tell {}where the system saturates: any rate from {} requests a second {upwards} fits \
             about as well. Add the cores and pool slots in use as busy, or measure at about {} a second.",
            if is_known(capacity) { "closely " } else { "" },
            significant(low, 3),
            significant(0.9 * low.max(value.min(2.0 * low)), 2)
        )
    } else {
        "The scenario has no cores and no pool in use, so the calibration cannot tell where the system saturates. Add \
         them, and calibrate again."
            .into()
    };
    Some(Warning::new(Code::Unidentified, message))
}

/// Where a setting of `[calibrate.vary]` fits about as well over most of its range.
pub(super) fn which_value(paths: &[&String]) -> Option<Warning> {
    let message = format!(
        "The measurements say little about {}: over half of the range fits about as well. Measure it directly, or add a \
         measurement in which it matters.",
        list(paths, 4)
    );
    (!paths.is_empty()).then(|| Warning::new(Code::Unidentified, message))
}

//! What the measurements cannot tell, as warnings.

use super::outlook::{Outlook, Usage};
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
/// A range of utilization that is too wide to size by.
const LOOSE_UTILIZATION: f64 = 0.25;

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
    let candidates = [first, second].into_iter().filter_map(|name| extremes(outlooks, name));
    let width = |(_, least, most): &(_, Usage, Usage)| most.utilization - least.utilization;
    let (name, least, most) = candidates.max_by(|a, b| width(a).total_cmp(&width(b)))?;
    let message = format!(
        "The measurements cannot tell whether {first} or {second} runs out first, so they cannot say what more of either \
         would give. One figure would settle it: the mean of {name} in use at {} requests a second, which may be anywhere \
         from {} to {}. Add it to that measurement's busy.",
        significant(rate, 3),
        significant(least.busy, 2),
        significant(most.busy, 2)
    );
    (most.utilization - least.utilization > SAME_UTILIZATION && least.busy < (1.0 - SAME_UTILIZATION) * most.busy)
        .then(|| Warning::new(Code::Unidentified, message))
}

/// Where the use of a CPU or a pool hardly shows in the measurements, as with any that is not the bottleneck.
pub(super) fn how_busy(outlooks: &[Outlook]) -> Option<Warning> {
    let all = outlooks[0].usage.keys().filter_map(|name| extremes(outlooks, name));
    let loose = all
        .filter(|(_, least, most)| {
            most.utilization - least.utilization > LOOSE_UTILIZATION
                && least.busy < (1.0 - LOOSE_UTILIZATION) * most.busy
        })
        .map(|(name, least, most)| {
            format!("{name} (from {} to {})", significant(least.busy, 2), significant(most.busy, 2))
        });
    let loose: Vec<String> = loose.collect();
    let message = format!(
        "The measurements do not show how much of {} is in use at the highest load. Do not make it smaller, or the \
         others larger, on this model's word. Add its mean use to a measurement's busy, and calibrate again.",
        list(&loose, 4)
    );
    (!loose.is_empty()).then(|| Warning::new(Code::UnknownDemand, message))
}

/// A resource with its lowest and its highest usage.
fn extremes<'a>(outlooks: &[Outlook], name: &'a String) -> Option<(&'a String, Usage, Usage)> {
    let all = || outlooks.iter().filter_map(|outlook| outlook.usage.get(name).copied());
    let by_utilization = |a: &Usage, b: &Usage| a.utilization.total_cmp(&b.utilization);
    Some((name, all().min_by(by_utilization)?, all().max_by(by_utilization)?))
}

pub(super) fn is_known(capacity: Estimate) -> bool {
    capacity.low.zip(capacity.high).is_some_and(|(low, high)| high < UNKNOWN * low)
}

/// `capacity` has no upper end where some fit never saturates.
pub(super) fn how_much(capacity: Estimate, has_resources: bool, has_busy: bool) -> Option<Warning> {
    let (value, low) = capacity.value.zip(capacity.low)?;
    if low >= (1.0 - CLOSE) * value && capacity.high.is_some_and(|high| high <= (1.0 + CLOSE) * value) && has_resources
    {
        return None;
    }
    let upwards = capacity.high.map_or("upwards".into(), |high| format!("to {}", significant(high, 3)));
    let message = if has_resources {
        format!(
            "The measurements cannot tell {}where the system saturates: any rate from {} requests a second {upwards} fits \
             about as well. {} at about {} a second.",
            if is_known(capacity) { "closely " } else { "" },
            significant(low, 3),
            if has_busy {
                "Measure"
            } else {
                "Write the mean cores and pool slots in use into a measurement, such as busy = { db = 1.1 }. Or measure"
            },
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

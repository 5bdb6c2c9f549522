//! The model against its measurements: each one's conditions as a scenario, and its figures as predicted.

mod noise;
mod stage;
mod steady;

pub(super) use noise::Noise;
pub(super) use stage::Stage;

use super::{Prediction, Runner};
use crate::{
    error::Result,
    model::{Load, Measurement, Model},
    scenario::{Key, Scenario},
    text::list,
    warning::{Code, Warning},
};

/// How near a run's load must be to a measurement's.
const SAME_LOAD: f64 = 1.1;

/// Whether a run has the measurement's settings, and its load at some time.
fn covers(scenario: &Scenario, model: &Model, measurement: &Measurement) -> bool {
    let (low, high) = match measurement.load {
        Load::PerSecond(_) => model.rate_range(0.0),
        Load::Users(..) => (model.users() as f64, model.users() as f64),
    };
    (low / SAME_LOAD..=high * SAME_LOAD).contains(&measurement.load.amount())
        && measurement.set.iter().all(|(path, value)| scenario.has_value(path, value))
}

/// For a study of many loads or settings, to which every measurement matters.
pub(crate) fn check_all(runner: &Runner, scenario: &Scenario) -> Result<Vec<Warning>> {
    // A scenario that is wrong as it stands may be meant for a sweep or a variant, which then reports it.
    match scenario.get(Key::Measurements).and_then(|_| Model::build(scenario).ok()) {
        Some(model) => check(runner, scenario, &model, &|_| true),
        None => Ok(Vec::new()),
    }
}

/// For one run. `model` is that of `scenario`.
pub(super) fn check_run(runner: &Runner, scenario: &Scenario, model: &Model) -> Result<Vec<Warning>> {
    check(runner, scenario, model, &|measurement| covers(scenario, model, measurement))
}

/// Simulates each measurement, and warns of those that the model does not reproduce.
fn check(
    runner: &Runner,
    scenario: &Scenario,
    model: &Model,
    is_covered: &dyn Fn(&Measurement) -> bool,
) -> Result<Vec<Warning>> {
    let (mut warnings, mut here, mut elsewhere) = (Vec::new(), Vec::new(), Vec::new());
    for measurement in model.evidence.measurements.iter().filter(|it| !it.metrics.is_empty() || !it.busy.is_empty()) {
        let misses = if is_covered(measurement) { &mut here } else { &mut elsewhere };
        match Stage::new(scenario, measurement).and_then(|stage| stage.predict(runner, &[])) {
            Ok(predictions) => misses.extend(worst_miss(&measurement.name, &predictions)),
            Err(error) => {
                runner.check_cancelled()?;
                let message = format!("measurements.{} could not be simulated: {}", measurement.name, error.cause());
                warnings.push(Warning::new(Code::UncheckedMeasurement, message));
            }
        }
    }
    let advice = match model.plan.demand {
        1.0 => "Calibrate it before you trust it.".into(),
        demand => format!(
            r#"If run.demand = {demand} is only a what-if, give each measurement set = {{ "run.demand" = 1 }}."#
        ),
    };
    let found = [(Code::ModelDiffers, here, ""), (Code::DiffersElsewhere, elsewhere, " under other loads or settings")];
    warnings.extend(found.into_iter().find(|(_, misses, _)| !misses.is_empty()).map(|(code, misses, place)| {
        Warning::new(
            code,
            format!("The model is over 20% away from what was measured{place}: {}. {advice}", list(&misses, 4)),
        )
    }));
    Ok(warnings)
}

/// "p95 at busy_hour (260 ms against a measured 389 ms)".
pub(super) fn worst_miss(measurement: &str, predictions: &[Prediction]) -> Option<String> {
    let misses = predictions.iter().filter(|prediction| prediction.differs);
    let worst = misses.max_by(|a, b| a.distance().total_cmp(&b.distance()))?;
    let predicted = worst.predicted.value.map_or("missing".into(), |value| worst.figure.words(value));
    let (label, measured) = (worst.figure.label(), worst.figure.words(worst.measured));
    Some(format!("{label} at {measurement} ({predicted} against a measured {measured})"))
}

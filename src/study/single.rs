//! One scenario as it is written, checked against the measurements that it covers.

use super::{Run, Runner, measured, runnable, runner::Log};
use crate::{error::Result, measure::Summary, model::Model, scenario::Scenario, warning::Warning};

pub(crate) fn summarize(runner: &Runner, scenario: &Scenario) -> Result<Summary> {
    let model = runnable(scenario)?;
    let mut summary = runner.summarize(&model)?;
    summary.warnings.extend(against_measurements(runner, scenario, &model)?);
    Ok(summary)
}

/// `model` is that of `scenario`.
pub(crate) fn run(runner: &Runner, scenario: &Scenario, model: &Model, log: Option<Log>) -> Result<Run> {
    let mut run = runner.run(model, log)?;
    run.summary.warnings.extend(against_measurements(runner, scenario, model)?);
    Ok(run)
}

fn against_measurements(runner: &Runner, scenario: &Scenario, model: &Model) -> Result<Vec<Warning>> {
    let covered = model.evidence.measurements.iter().filter(|it| measured::covers(scenario, model, it));
    measured::check(runner, scenario, covered)
}

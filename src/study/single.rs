//! One scenario as it is written, checked against its measurements.

use super::{Run, Runner, measured, runnable, runner::Log};
use crate::{error::Result, measure::Summary, model::Model, scenario::Scenario};

pub(crate) fn summarize(runner: &Runner, scenario: &Scenario) -> Result<Summary> {
    let model = runnable(scenario)?;
    let mut summary = runner.summarize(&model)?;
    summary.warnings.extend(measured::check_run(runner, scenario, &model)?);
    Ok(summary)
}

/// `model` is that of `scenario`.
pub(crate) fn run(runner: &Runner, scenario: &Scenario, model: &Model, log: Option<Log>) -> Result<Run> {
    let mut run = runner.run(model, log)?;
    run.summary.warnings.extend(measured::check_run(runner, scenario, model)?);
    Ok(run)
}

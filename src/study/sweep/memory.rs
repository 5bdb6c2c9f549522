//! A whole sweep at once, for a caller that keeps its points in memory.

use super::{overview::OverviewBuilder, plan::Sweep};
use crate::{
    error::Result,
    scenario::Scenario,
    study::{Point, Runner, measured},
    warning::Warning,
};
use rayon::prelude::*;

/// The points in order, and the warnings of the whole sweep.
pub(crate) fn in_memory(runner: &Runner, scenario: &Scenario) -> Result<(Vec<Point>, Vec<Warning>)> {
    let sweep = Sweep::plan(scenario)?;
    let indexes = Vec::from_iter(0..sweep.len());
    sweep.check(&indexes)?;
    let points: Vec<Point> = indexes.par_iter().with_max_len(1).map(|&index| sweep.run_point(runner, index)).collect();
    let mut overview = OverviewBuilder::new(&sweep);
    points.iter().enumerate().for_each(|(index, point)| overview.add(index, point.clone()));
    Ok((points, [overview.warnings(), measured::check_all(runner, scenario)?].concat()))
}

//! Variants on identical requests.

use super::{Comparison, Differences, Run, Runner, measured, runnable, runner};
use crate::{
    error::{Remedy, Result},
    measure::Pooled,
    model::Model,
    scenario::{Fault, Scenario},
};
use indexmap::IndexMap;

pub(crate) fn compare(runner: &Runner, scenario: &Scenario) -> Result<Comparison> {
    let variants = scenario.variants()?;
    if variants.len() < 2 {
        let fix = "add tables such as [variants.now], which may be empty, and [variants.bigger]";
        return Err(scenario
            .explain(Fault::new("variants", "a comparison needs at least two", fix))
            .or_else_try(Remedy::CompareSharing));
    }
    compare_variants(runner, &variants)?.checked(runner, scenario)
}

impl Comparison {
    /// Adds to every variant what the measurements say against the model that they have in common.
    pub(super) fn checked(mut self, runner: &Runner, scenario: &Scenario) -> Result<Self> {
        let warnings = measured::check_all(runner, scenario)?;
        let summaries = self.variants.values_mut().chain(self.runs.iter_mut().map(|run| &mut run.summary));
        summaries.for_each(|summary| summary.warnings.extend_from_slice(&warnings));
        Ok(self)
    }
}

/// The first is the baseline.
pub(super) fn compare_variants(runner: &Runner, variants: &[(String, Scenario)]) -> Result<Comparison> {
    let models = variants.iter().map(|(_, scenario)| runnable(scenario)).collect::<Result<Vec<Model>>>()?;
    runner::check_total(&models)?;
    let mut results = models.iter().map(|model| runner.replicate(model, true)).collect::<Result<Vec<Pooled>>>()?;
    // Pairing needs each replication on both sides.
    let most = results.iter().map(Pooled::replications).max().unwrap_or(0);
    for (model, pooled) in models.iter().zip(&mut results).filter(|(model, _)| model.plan.precision.is_some()) {
        runner.extend(model, pooled, most, true)?;
    }
    let names = || variants.iter().map(|(name, _)| name.clone());
    let runs: Vec<Run> = models
        .iter()
        .zip(&results)
        .map(|(model, pooled)| Run::new(model, pooled, runner::summary(model, pooled)))
        .collect();
    let differences = models.iter().zip(&results).map(|(model, pooled)| {
        let (total, [requests, traffic]) = pooled.minus(model, (&results[0], &models[0]));
        Differences { total, requests, traffic }
    });
    let capacities = models.iter().map(|model| model.queues.iter().map(|queue| queue.capacity.0.map(u64::from)).sum());
    let has_queues = models.iter().any(|model| !model.queues.is_empty());
    Ok(Comparison {
        baseline: variants[0].0.clone(),
        variants: names().zip(runs.iter().map(|run| run.summary.clone())).collect(),
        differences: names().zip(differences).skip(1).collect(),
        waiting_places: if has_queues { names().zip(capacities).collect() } else { IndexMap::new() },
        stresses: Vec::new(),
        runs,
        sharing: false,
    })
}

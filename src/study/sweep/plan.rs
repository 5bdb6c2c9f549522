//! Every combination of the swept values, for each variant.

use super::{
    axes::{self, MAX_POINTS, SweptPath},
    journal::{Journal, Store},
};
use crate::{
    error::Result,
    model::Model,
    scenario::{Fault, Scenario},
    study::{Axis, BASE, Point, Runner, runnable, runner::check_requests},
};
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// The points of a sweep by number: by variant, then by each axis in turn, the last one changing fastest.
pub(crate) struct Sweep {
    variants: Vec<(String, Scenario)>,
    paths: Vec<SweptPath>,
    per_variant: usize,
}

impl Sweep {
    pub fn plan(scenario: &Scenario) -> Result<Self> {
        let paths = axes::read(scenario).map_err(|fault| scenario.explain(fault))?;
        let mut variants = scenario.variants()?;
        if paths.is_empty() && variants.is_empty() {
            let fix = r#"add [sweep] with a line such as "servers.web.max_threads" = { from = 8, to = 32, step = 4 }"#;
            return Err(scenario.explain(Fault::new("sweep", "there is nothing to sweep", fix)));
        }
        if variants.is_empty() {
            variants.push((BASE.into(), scenario.clone()));
        }
        let sweep = Self { per_variant: paths.iter().map(|path| path.values.len()).product(), variants, paths };
        if sweep.len() > MAX_POINTS {
            return Err(scenario.explain(axes::too_many("sweep", sweep.len() as f64)));
        }
        for variant in 0..sweep.variants.len() {
            sweep.scenario_at(variant * sweep.per_variant)?.reject_unknown_keys()?;
        }
        Ok(sweep)
    }

    pub fn len(&self) -> usize {
        self.variants.len() * self.per_variant
    }

    pub(super) fn axes(&self) -> Vec<Axis> {
        self.paths.iter().map(|path| path.axis.clone()).collect()
    }

    pub(super) fn variant_names(&self) -> Vec<String> {
        self.variants.iter().map(|(name, _)| name.clone()).collect()
    }

    /// A point's variant, and its position on each axis.
    pub(super) fn locate(&self, index: usize) -> (usize, Vec<usize>) {
        let mut stride = self.per_variant;
        let position = |path: &SweptPath| {
            stride /= path.values.len();
            index / stride % path.values.len()
        };
        (index / self.per_variant, self.paths.iter().map(position).collect())
    }

    fn scenario_at(&self, index: usize) -> Result<Scenario> {
        let (variant, positions) = self.locate(index);
        let mut scenario = self.variants[variant].1.clone();
        for (path, position) in self.paths.iter().zip(positions) {
            scenario.set_from("sweep", &path.axis.path, path.values[position].clone())?;
        }
        Ok(scenario)
    }

    pub(super) fn model_at(&self, index: usize) -> Result<Model> {
        runnable(&self.scenario_at(index)?)
    }

    /// Refuses a sweep in which no point is valid, or whose points at `indexes` are too much for one command.
    pub fn check(&self, indexes: &[usize]) -> Result<()> {
        // A large sweep is judged by an even sample, to keep the refusal quick.
        let stride = (indexes.len() / 2000) | 1;
        let requests_at = |&index: &usize| {
            self.model_at(index).map_or(0.0, |model| model.expected_requests() * f64::from(model.plan.replications))
        };
        let sample: Vec<f64> = indexes.par_iter().step_by(stride).map(requests_at).collect();
        let requests = sample.iter().sum::<f64>() * stride as f64;
        check_requests(requests)?;
        if requests == 0.0 && !(0..self.len()).into_par_iter().any(|index| self.model_at(index).is_ok()) {
            // The first point often has a fault of its own, such as zero threads.
            self.model_at(self.len() - 1)?;
        }
        Ok(())
    }

    /// Simulates the points of the journal's shard that it lacks, and adds each to it as soon as it finishes.
    pub fn run(&self, runner: &Runner, journal: &mut Journal<impl Store>) -> Result<()> {
        let (indexes, (runner, progress)) = (journal.missing(self.len()), runner.with_own_units());
        progress.plan(indexes.len() as u64);
        let journal = Mutex::new(journal);
        indexes.par_iter().with_max_len(1).try_for_each(|&index| {
            let point = self.run_point(&runner, index);
            // A cancelled point looks like an invalid one, and must not be stored as such.
            runner.check_cancelled()?;
            journal.lock().unwrap_or_else(PoisonError::into_inner).append(index, point)?;
            progress.advance();
            Ok(())
        })
    }

    pub(super) fn run_point(&self, runner: &Runner, index: usize) -> Point {
        let (variant, positions) = self.locate(index);
        let setting =
            |(path, position): (&SweptPath, usize)| (path.axis.path.clone(), path.axis.values[position].clone());
        let outcome = self.model_at(index).and_then(|model| runner.summarize(&model));
        Point {
            variant: self.variants[variant].0.clone(),
            settings: self.paths.iter().zip(positions).map(setting).collect(),
            invalid: outcome.as_ref().err().map(|error| error.cause().to_owned()),
            result: outcome.ok(),
        }
    }
}

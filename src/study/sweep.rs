//! Every combination of the swept values, for each variant.

use super::{
    Axis, BASE, Lab, Point,
    axes::{self, MOST_POINTS, SweptPath},
    questions::reject_unknown_keys,
    runnable,
};
use crate::{
    error::Result,
    model::Model,
    scenario::{Fault, Scenario},
};
use rayon::prelude::*;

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
        if sweep.len() > MOST_POINTS {
            return Err(scenario.explain(axes::too_many("sweep", sweep.len() as f64)));
        }
        for variant in 0..sweep.variants.len() {
            reject_unknown_keys(&sweep.scenario_at(variant * sweep.per_variant)?)?;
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

    /// A point's variant, and its place on each axis.
    pub(super) fn locate(&self, index: usize) -> (usize, Vec<usize>) {
        let mut stride = self.per_variant;
        let place = |path: &SweptPath| {
            stride /= path.values.len();
            index / stride % path.values.len()
        };
        (index / self.per_variant, self.paths.iter().map(place).collect())
    }

    fn scenario_at(&self, index: usize) -> Result<Scenario> {
        let (variant, places) = self.locate(index);
        let mut scenario = self.variants[variant].1.clone();
        for (path, place) in self.paths.iter().zip(places) {
            scenario.set_from("sweep", &path.axis.path, path.values[place].clone())?;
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
        super::lab::check_requests(requests)?;
        if requests == 0.0 && !(0..self.len()).into_par_iter().any(|index| self.model_at(index).is_ok()) {
            // The first point often has a fault of its own, such as zero threads.
            self.model_at(self.len() - 1)?;
        }
        Ok(())
    }

    /// Simulates the points at `indexes`, and hands each to `save` as it finishes, in any order.
    pub fn run(&self, lab: Lab, indexes: &[usize], save: impl Fn(usize, Point) -> Result<()> + Sync) -> Result<()> {
        lab.progress.plan(indexes.len() as u64);
        let quiet = Lab { progress: &(), ..lab };
        indexes.par_iter().with_max_len(1).try_for_each(|&index| {
            let (variant, places) = self.locate(index);
            let settings = self
                .paths
                .iter()
                .zip(places)
                .map(|(path, place)| (path.axis.path.clone(), path.axis.values[place].clone()));
            let outcome = self.model_at(index).and_then(|model| quiet.summarise(&model));
            let invalid = outcome.as_ref().err().map(|error| error.cause().to_owned());
            save(
                index,
                Point {
                    variant: self.variants[variant].0.clone(),
                    settings: settings.collect(),
                    result: outcome.ok(),
                    invalid,
                },
            )?;
            lab.progress.advance();
            Ok(())
        })
    }
}

//! Least squares between the simulated figures and the measured ones, by Levenberg and Marquardt's method.

use super::unknowns::Unknowns;
use crate::{
    error::{Error, Result},
    study::{
        Runner,
        measured::{Noise, Stage},
    },
};
use rayon::prelude::*;
use rmpfit::{MPConfig, MPError, MPFitter, MPMaxFev, MPPar, MPResult};

/// The requests to simulate for each measurement at one point of a search, and for all of them together.
const REQUESTS_FOR_EACH: f64 = 30_000.0;
const REQUESTS_FOR_ALL: f64 = 120_000.0;
/// Enough replications to see how figures vary together.
const REPLICATIONS_FOR_NOISE: u32 = 32;
/// A gain in misfit that is not worth another search.
const SMALL_GAIN: f64 = 0.3;

#[derive(Debug, Clone)]
pub(super) struct Fit {
    pub point: Vec<f64>,
    /// The sum of the squared errors, each in units of its noise: χ².
    pub misfit: f64,
}

pub(super) struct Fitter<'a> {
    runner: &'a Runner<'a>,
    pub unknowns: &'a dyn Unknowns,
    /// Each with its replications, and its noise.
    stages: Vec<(&'a Stage, u32, Noise)>,
}

impl<'a> Fitter<'a> {
    /// It knows nothing yet of the noise that chance gives, which depends on the point.
    pub fn rough(runner: &'a Runner<'a>, unknowns: &'a dyn Unknowns, stages: &'a [Stage]) -> Self {
        let requests = REQUESTS_FOR_EACH.min(REQUESTS_FOR_ALL / stages.len() as f64);
        let stages = stages.iter().map(|stage| (stage, stage.replications_for(requests), stage.noise(None, 1)));
        Self { runner, unknowns, stages: stages.collect() }
    }

    /// The same, with the noise as it is at `point`, and with `effort` times the replications.
    pub fn tuned_at(&self, point: &[f64], effort: u32) -> Result<Self> {
        let changes = self.unknowns.changes(point);
        let tune = |&(stage, replications, _): &(&'a Stage, u32, Noise)| {
            let samples = stage.sample(self.runner, &changes, REPLICATIONS_FOR_NOISE)?;
            Ok((stage, effort * replications, stage.noise(Some(&samples), effort * replications)))
        };
        Ok(Self { stages: self.stages.iter().map(tune).collect::<Result<_>>()?, ..*self })
    }

    pub fn figure_count(&self) -> usize {
        self.stages.iter().map(|(stage, ..)| stage.figure_count()).sum()
    }

    fn residuals(&self, point: &[f64]) -> Result<Vec<f64>> {
        let changes = self.unknowns.changes(point);
        let of_stages = each(&self.stages, &|(stage, replications, noise)| {
            Ok(noise.whiten(&stage.errors(&stage.sample(self.runner, &changes, *replications)?)))
        });
        Ok(of_stages?.concat())
    }

    /// The best point near `start`, where only the unknowns that `is_free` accepts may move.
    pub fn improve(&self, start: &[f64], is_free: &dyn Fn(usize) -> bool) -> Result<Fit> {
        let mut search = Search::new(self, start, is_free)?;
        // The optimiser stops early where a step is cut short by a bound, so it gets a few more tries.
        for _ in 0..4 {
            let before = search.best.misfit;
            search.run(4)?;
            if before - search.best.misfit < SMALL_GAIN.max(0.02 * before) {
                break;
            }
        }
        Ok(search.best)
    }

    /// The same in a few steps, for a start that is nearly right.
    pub fn adjust(&self, start: &[f64], is_free: &dyn Fn(usize) -> bool) -> Result<Fit> {
        let mut search = Search::new(self, start, is_free)?;
        search.run(3)?;
        Ok(search.best)
    }
}

/// Works on all items in parallel. The error is that of the first item that has one, on any number of workers.
pub(super) fn each<T: Sync, U: Send>(items: &[T], work: &(dyn Fn(&T) -> Result<U> + Sync)) -> Result<Vec<U>> {
    items.par_iter().with_max_len(1).map(work).collect::<Vec<_>>().into_iter().collect()
}

struct Search<'a> {
    fitter: &'a Fitter<'a>,
    best: Fit,
    /// At the best point.
    residuals: Vec<f64>,
    start: Vec<f64>,
    parameters: Vec<MPPar>,
    config: MPConfig,
}

impl<'a> Search<'a> {
    fn new(fitter: &'a Fitter<'a>, start: &[f64], is_free: &dyn Fn(usize) -> bool) -> Result<Self> {
        let parameters = fitter.unknowns.all().iter().enumerate().map(|(index, unknown)| MPPar {
            fixed: !is_free(index),
            limited_low: true,
            limited_up: true,
            limit_low: unknown.low,
            limit_up: unknown.high,
            step: unknown.step,
            ..MPPar::new()
        });
        let residuals = fitter.residuals(start)?;
        let best = Fit { point: start.into(), misfit: squares(&residuals) };
        // The first step is short, because a long one can land in overload, where the slopes say little.
        let config = MPConfig { ftol: 0.01, xtol: 0.002, step_factor: 0.3, ..MPConfig::new() };
        Ok(Self { fitter, best, residuals, start: start.into(), parameters: parameters.collect(), config })
    }

    fn run(&mut self, iterations: usize) -> Result<()> {
        self.config.max_iter = iterations;
        self.config.max_fev = MPMaxFev::Limited(iterations * (self.parameters.len() + 3));
        self.fitter.unknowns.tidy(&mut self.best.point);
        // It fails where nothing is free, or at a point that is no valid scenario. The best point so far still stands.
        _ = self.mpfit(&mut self.best.point.clone());
        self.fitter.runner.check_cancelled()
    }
}

fn squares(residuals: &[f64]) -> f64 {
    residuals.iter().map(|residual| residual * residual).sum()
}

impl MPFitter for Search<'_> {
    fn eval(&mut self, point: &[f64], deviates: &mut [f64]) -> MPResult<()> {
        let known = (point == self.best.point).then(|| self.residuals.clone());
        let residuals = known.map_or_else(|| self.fitter.residuals(point), Ok).map_err(|_: Error| MPError::Eval)?;
        // A faint pull towards the start keeps an unknown in place that no figure depends on.
        let unknowns = self.fitter.unknowns.all().iter().zip(point.iter().zip(&self.start));
        let pulls = unknowns.map(|(unknown, (x, start))| (x - start) / (100.0 * unknown.step));
        // The constant makes the tolerance an absolute one near a perfect fit.
        let all = residuals.iter().copied().chain(pulls).chain([3.0]);
        deviates.iter_mut().zip(all).for_each(|(deviate, value)| *deviate = value);
        if squares(&residuals) < self.best.misfit {
            (self.best, self.residuals) = (Fit { point: point.into(), misfit: squares(&residuals) }, residuals);
        }
        Ok(())
    }

    fn number_of_points(&self) -> usize {
        self.residuals.len() + self.parameters.len() + 1
    }

    fn config(&self) -> &MPConfig {
        &self.config
    }

    fn parameters(&self) -> &[MPPar] {
        &self.parameters
    }
}

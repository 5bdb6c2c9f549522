//! The windows of the SLOs that have them: recorded in each replication, and pooled over all.

use super::{
    Estimate, Metric, Outcome,
    group::Tally,
    histogram::Histogram,
    interval::{Moments, Ratio, Student},
    outcome::Ended,
};
use crate::{
    model::{Model, Slo, Windows},
    units::Time,
};
use std::collections::BTreeSet;

pub(super) struct WindowRecorder {
    /// The SLOs that cover all requests, and by request type those that cover one.
    of_all: Vec<(usize, Windows)>,
    of_request: Vec<Vec<(usize, Windows)>>,
    /// By SLO, then by window.
    pub tallies: Vec<Vec<Tally>>,
}

impl WindowRecorder {
    pub fn new(model: &Model) -> Self {
        let (mut of_all, mut of_request) = (Vec::new(), vec![Vec::new(); model.request_names.len()]);
        for (index, slo) in model.slos.iter().enumerate() {
            slo.request
                .map_or(&mut of_all, |request| &mut of_request[request])
                .extend(slo.window.map(|it| (index, it)));
        }
        let tallies = model.slos.iter().map(|slo| vec![Tally::default(); slo.window.map_or(0, |it| it.count)]);
        Self { of_all, of_request, tallies: tallies.collect() }
    }

    #[inline(always)]
    pub fn record(&mut self, request: usize, arrival: Time, ended: Ended) {
        for &(slo, windows) in &self.of_all {
            self.tallies[slo][windows.index_of(arrival)].record(ended);
        }
        self.record_call(request, arrival, ended);
    }

    /// For a type that no traffic sends. `arrival` is that of the client's request.
    #[inline(always)]
    pub fn record_call(&mut self, request: usize, arrival: Time, ended: Ended) {
        for &(slo, windows) in &self.of_request[request] {
            self.tallies[slo][windows.index_of(arrival)].record(ended);
        }
    }
}

/// The names of the events that fall differently in each replication. Each is one more window.
pub(super) fn random_events(model: &Model) -> BTreeSet<usize> {
    model.events.iter().filter(|event| event.is_random()).map(|event| event.name).collect()
}

/// One window of one SLO, over all replications.
#[derive(Clone, Default)]
pub(super) struct PooledWindow {
    latencies: Histogram,
    /// For each target: what counts against it, and its percentile in each replication.
    targets: Vec<(Ratio, Moments)>,
}

impl PooledWindow {
    pub fn add(&mut self, slo: &Slo, Tally { counts, histogram, .. }: &Tally) {
        self.latencies.merge(histogram);
        self.targets.resize(slo.targets.len(), Default::default());
        let (offered, ok) = (counts.offered() as f64, counts.outcomes[Outcome::Ok as usize] as f64);
        for ((against, percentiles), &(metric, target)) in self.targets.iter_mut().zip(&slo.targets) {
            match metric.share_beyond() {
                Some(beyond) => {
                    against.add(histogram.count_above(target), ok);
                    histogram.quantiles(&[1.0 - beyond]).into_iter().for_each(|found| percentiles.add(found[0]));
                }
                None if metric == Metric::Mean => against.add(counts.latency / 1e6, ok),
                None => against.add(offered - ok, offered),
            }
        }
    }

    /// What counts against a target, and among how many requests: errors, requests that are slower than a percentile's
    /// target, or for the mean the sum of the latencies.
    pub fn against(&self, target: usize) -> &Ratio {
        &self.targets[target].0
    }

    /// The figure of a target, as it would be given for a run of this window alone.
    pub fn estimate(&self, target: usize, metric: Metric, burst: f64, student: &Student) -> Estimate {
        let (against, percentiles) = &self.targets[target];
        match metric.share_beyond().map(|beyond| self.latencies.quantiles(&[1.0 - beyond])) {
            Some(Some(found)) => Estimate::around(found[0], percentiles.half_width(found[0], student)).at_least_zero(),
            Some(None) => Estimate::default(),
            None if metric == Metric::Mean => against.estimate(student),
            None => against.rate_estimate(burst, student),
        }
    }
}

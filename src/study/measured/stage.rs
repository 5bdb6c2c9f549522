//! The conditions of one measurement as a scenario, and its figures from replications of that.

use super::{
    noise::{Noise, Samples},
    steady,
};
use crate::{
    engine::RequestRow,
    error::{Error, Result},
    measure::{Estimate, Histogram, Metric, Outcome, Summary},
    model::{LimitId, Measurement, Model, Resource},
    scenario::{Key, Scenario, spec::SeenBy},
    study::{Figure, Prediction, Runner, runnable},
    units::Span,
};
use rayon::prelude::*;
use toml::{Table, Value};

/// A replication is as long as the measurement, within these numbers of requests. Near saturation, latency depends
/// on that length.
const LENGTHS: (f64, f64) = (200.0, 10_000.0);
/// What a measurement is taken to rest on if it does not say.
const USUAL_REQUESTS: u32 = 10_000;
/// A replication also lasts this many times as long as a request does, unless that takes more requests than below.
const MIN_LATENCIES: f64 = 30.0;
const MAX_LENGTH: f64 = 300_000.0;
/// Replications. Only very long ones get fewer.
const MAX_TO_PREDICT: u32 = 32;
/// In standard errors. About one figure in eighty is further off by chance.
const BEYOND_CHANCE: f64 = 2.5;
/// A percentile with fewer samples beyond it says next to nothing.
const MIN_TAIL_SAMPLES: f64 = 3.0;

pub(in crate::study) struct Stage {
    pub measurement: Measurement,
    scenario: Scenario,
    /// What was measured, where the model can predict it.
    figures: Vec<(Figure, f64)>,
    /// The requests that one replication counts.
    length: f64,
}

/// One replication.
pub(in crate::study) struct Observation {
    pub summary: Summary,
    /// Of ok requests as the measurement sees them: their mean, and their histogram.
    latency: (f64, Histogram),
}

impl Stage {
    pub fn new(scenario: &Scenario, measurement: &Measurement) -> Result<Self> {
        let mut staged = Self::system(scenario, measurement)?;
        let per_second = {
            let written = scenario.get(Key::Measurement(&measurement.name));
            steady::hold(&mut staged, measurement, written.and_then(|written| written.get("think")))?
        };
        let spec = staged.spec().map_err(|fault| staged.explain(fault))?;
        let requests = f64::from(measurement.requests.unwrap_or(USUAL_REQUESTS));

        let model = Model::build(&staged)?;
        let work = model.sources.iter().map(|source| source.mean_time.seconds()).fold(0.0, f64::max);
        let latency = measurement.get(Metric::Mean).map_or(work, |ms| ms / 1e3);
        // Closed users need as long to spread out as they take to think.
        let cycle = if measurement.load.is_closed() { measurement.load.amount() / per_second } else { latency };
        let length = requests.clamp(LENGTHS.0, LENGTHS.1).max((MIN_LATENCIES * cycle * per_second).min(MAX_LENGTH));
        let window = Span::from_seconds(length / per_second).clamp(Span(1_000), Span(Span::YEAR.0 / 2));
        let times = [("warmup", Span(window.0 / 8)), ("duration", Span(window.0 + window.0 / 8))];
        let mut run = Table::from_iter(times.map(|(key, span)| (key.into(), span.to_string().into())));
        run.extend([("seed".into(), Value::from(model.plan.seed as i64)), ("demand".into(), model.plan.demand.into())]);
        staged.set_key(Key::Run, run)?;

        let is_known = |metric: Metric| metric.share_beyond().is_none_or(|share| share * requests >= MIN_TAIL_SAMPLES);
        let metrics = measurement.metrics.iter().filter(|(metric, _)| is_known(*metric));
        let mut figures: Vec<_> = metrics.map(|&(metric, value)| (Figure::Metric(metric), value)).collect();
        for (resource, busy) in &measurement.busy {
            // A server without `cores` keeps no figures of its CPU.
            if let sizes @ [_, ..] = &resource.sizes(&spec)[..] {
                let limit = sizes.iter().sum::<f64>() / sizes.len() as f64;
                figures.push((Figure::Busy(resource.clone(), limit), busy.count(limit)));
            }
        }
        Ok(Self { measurement: measurement.clone(), scenario: staged, figures, length })
    }

    /// The scenario with the settings that the system then had, and without events and questions.
    pub fn system(scenario: &Scenario, measurement: &Measurement) -> Result<Scenario> {
        use Key::*;
        let mut system = scenario.without(&[Measurements, Calibrate, Events, Slos, Variants, Sweep, Size]);
        let origin = format!("{}.set", Measurement(&measurement.name));
        measurement.set.iter().try_for_each(|(path, value)| system.set_from(&origin, path, value.clone()))?;
        if !measurement.busy.is_empty() {
            let spec = system.spec().map_err(|fault| system.explain(fault))?;
            let at = |resource| format!("{}.busy.{resource}", Measurement(&measurement.name));
            let checked =
                measurement.busy.iter().try_for_each(|(resource, busy)| resource.check(&at(resource), *busy, &spec));
            checked.map_err(|fault| scenario.explain(fault))?;
        }
        Ok(system)
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    pub fn figure_count(&self) -> usize {
        self.figures.len()
    }

    pub fn replications_for(&self, requests: f64) -> u32 {
        ((requests / self.length).round() as u32).max(1)
    }

    /// The model under these conditions, with `changes` made.
    pub fn model(&self, changes: &[(String, Value)]) -> Result<Model> {
        runnable(&self.scenario.varied(changes)?)
    }

    pub fn observe(&self, runner: &Runner, model: &Model, replication: u32) -> Result<Observation> {
        let (mut sum, mut histogram) = (0.0, Histogram::default());
        let is_from_start = self.measurement.seen_by == SeenBy::Server;
        let mut log = |row: RequestRow| {
            if let Some(end) = row.end.filter(|_| row.outcome == Outcome::Ok) {
                let latency = end - row.started.filter(|_| is_from_start).unwrap_or(row.arrival);
                sum += latency.millis();
                histogram.record(latency);
            }
        };
        let summary = runner.summarize_one(model, replication, &mut log)?;
        Ok(Observation { latency: (sum / summary.total.ok.max(1) as f64, histogram), summary })
    }

    /// Every call meets the same requests, so that results differ by `changes` and not by luck.
    pub fn sample(&self, runner: &Runner, changes: &[(String, Value)], replications: u32) -> Result<Samples> {
        let model = self.model(changes)?;
        let rows: Vec<Result<Vec<f64>>> = (0..replications)
            .into_par_iter()
            .map(|replication| {
                let seen = self.observe(runner, &model, replication)?;
                Ok(self.figures.iter().map(|(figure, _)| figure.scaled(self.read(figure, &model, &seen))).collect())
            })
            .collect();
        let named = |error: Error| match &self.measurement.name[..] {
            "" => error,
            name => error.within(&format!("with the load of measurements.{name}")),
        };
        rows.into_iter().collect::<Result<_>>().map(Samples).map_err(named)
    }

    fn read(&self, figure: &Figure, model: &Model, seen: &Observation) -> f64 {
        let total = &seen.summary.total;
        // Where nothing is ok, a request has taken longer than the whole replication.
        let endless = Span(model.plan.duration.0).millis();
        match figure {
            Figure::Busy(resource, _) => seen.busy(model, resource),
            Figure::Metric(Metric::Throughput) => total.throughput_per_s.value.unwrap_or(0.0),
            Figure::Metric(Metric::ErrorRate) => {
                let unseen = if self.measurement.seen_by == SeenBy::Server { total.rejected } else { 0 };
                (total.offered - total.ok - unseen) as f64 / (total.offered - unseen).max(1) as f64
            }
            Figure::Metric(_) if total.ok == 0 => endless,
            Figure::Metric(metric) => match metric.share_beyond() {
                Some(beyond) => seen.latency.1.quantiles(&[1.0 - beyond]).map_or(endless, |found| found[0]),
                None => seen.latency.0,
            },
        }
    }

    /// The model's figures less the measured ones, each on its scale.
    pub fn errors(&self, samples: &Samples) -> Vec<f64> {
        self.figures
            .iter()
            .zip(samples.means())
            .map(|((figure, measured), mean)| mean - figure.scaled(*measured))
            .collect()
    }

    /// What the variance of one replication is multiplied by, to give that of the measurement and of the mean of
    /// `replications` together.
    fn chance(&self, replications: u32) -> f64 {
        self.length / f64::from(self.measurement.requests.unwrap_or(USUAL_REQUESTS)) + 1.0 / f64::from(replications)
    }

    /// The noise in `errors` from `replications`: that of the measurement, of the simulation, and of the model itself.
    /// Without samples to show the first two, it is the last alone.
    pub fn noise(&self, samples: Option<&Samples>, replications: u32) -> Noise {
        let count = self.figures.len();
        let mut covariance = samples.map_or(vec![vec![0.0; count]; count], Samples::covariance);
        for (index, (row, (figure, _))) in covariance.iter_mut().zip(&self.figures).enumerate() {
            row.iter_mut().for_each(|cell| *cell *= self.chance(replications));
            row[index] += figure.model_error().powi(2);
        }
        Noise::new(&covariance)
    }

    /// Every study predicts in this one way, so that what `calibrate` accepts no later check refuses.
    pub fn predict(&self, runner: &Runner, changes: &[(String, Value)]) -> Result<Vec<Prediction>> {
        let replications = self.replications_for(f64::from(MAX_TO_PREDICT) * LENGTHS.1).clamp(8, MAX_TO_PREDICT);
        let samples = self.sample(runner, changes, replications)?;
        let (means, covariance) = (samples.means(), samples.covariance());
        let predict = |(index, (figure, measured)): (usize, &(Figure, f64))| {
            let mean = means[index];
            let error = (covariance[index][index] * self.chance(replications)).sqrt();
            let [value, low, high] = [0.0, -1.96, 1.96].map(|z| figure.unscaled(mean + z * error));
            let differs = figure.are_far_apart(*measured, value)
                && (mean - figure.scaled(*measured)).abs() > BEYOND_CHANCE * error;
            let predicted = Estimate { value: Some(value), low: Some(low), high: Some(high) };
            Prediction { figure: figure.clone(), measured: *measured, predicted, differs }
        };
        Ok(self.figures.iter().enumerate().map(predict).collect())
    }
}

impl Observation {
    /// The mean in use, over the instances on which a step uses the resource. As in `Resource::sizes`, those with a Web
    /// container come first.
    fn busy(&self, model: &Model, resource: &Resource) -> f64 {
        let limits = &model.limits;
        let pool = limits.pools.iter().find(|pool| pool.name == resource.name);
        let in_use = |limit: LimitId| self.summary.limits[&limits.all[limit].name].busy_mean.value.unwrap_or(0.0);
        if let Some(pool) = pool.filter(|pool| pool.is_global()) {
            return in_use(limits.pool_copies[pool.copies.first]);
        }
        let is_named = |server: &str| resource.server.as_ref().is_none_or(|only| only == server);
        let instances =
            model.fleet.servers.iter().filter(|server| is_named(&server.name)).flat_map(|it| it.instances.iter());
        let own = instances.filter_map(|instance| {
            let limit =
                pool.map_or(limits.cpus[instance], |pool| pool.copy_on(instance).map(|copy| limits.pool_copies[copy]));
            Some((model.hierarchy_of(instance).is_some(), in_use(limit?)))
        });
        let own: Vec<(bool, f64)> = own.collect();
        let has_web = own.iter().any(|(is_web, _)| *is_web);
        let busy: Vec<f64> = own.into_iter().filter(|(is_web, _)| *is_web == has_web).map(|(_, busy)| busy).collect();
        busy.iter().sum::<f64>() / busy.len().max(1) as f64
    }
}

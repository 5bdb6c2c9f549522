//! Replications added up in order, and the summary that they give.

use super::{
    Estimate, LatencyCurves, LimitStats, Metric, Recovery, Replication, Stats, Summary, TimePart, TimeSeries,
    diagnosis::Diagnosis,
    extrapolation,
    group::{Group, PooledGroup, Side},
    interval::{Moments, Ratio, Student},
    recorder::LimitSample,
    series::SeriesRecorder,
    verdict,
};
use crate::{
    model::Model,
    scenario::FORMAT,
    sort::{Sort, map_of},
};
use indexmap::IndexMap;
use std::collections::BTreeMap;

/// The shares at which the latency curve is drawn: evenly spaced on its axis of nines.
fn curve_shares() -> Vec<f64> {
    [0.01, 0.1, 0.25].into_iter().chain((3..=50).map(|tenth| 1.0 - 10_f64.powf(-f64::from(tenth) / 10.0))).collect()
}

#[derive(Clone)]
pub(crate) struct Pooled {
    replications: u32,
    window_s: f64,
    groups: Vec<PooledGroup>,
    parts: Vec<f64>,
    limits: Vec<PooledLimit>,
    recoveries: Vec<(Recovery, Ratio)>,
    diagnosis: Diagnosis,
    series: Option<SeriesRecorder>,
    curve: Vec<Moments>,
}

#[derive(Clone, Default)]
struct PooledLimit {
    busy: Ratio,
    utilization: Ratio,
    queue: Ratio,
    wait_ms: Ratio,
    wasted_s: Moments,
    peaks: (u32, u32),
    rejected: u64,
}

/// Differences by metric.
pub(crate) type Deltas = IndexMap<Metric, Estimate>;

impl PooledLimit {
    fn add(&mut self, LimitSample { readings: [first, last], meter }: &LimitSample, window: f64) {
        self.busy.add(last.busy - first.busy, window);
        self.utilization.add(last.busy - first.busy, last.capacity - first.capacity);
        self.queue.add(last.queue - first.queue, window);
        self.wait_ms.add(meter.waited / 1e6, meter.started as f64);
        self.wasted_s.add(meter.wasted / 1e9);
        self.peaks = (self.peaks.0.max(meter.peaks().0), self.peaks.1.max(meter.peaks().1));
        self.rejected += meter.rejected;
    }

    fn stats(&self, student: &Student) -> LimitStats {
        let utilization = self.utilization.estimate(student);
        LimitStats {
            busy_mean: self.busy.estimate(student),
            utilization: Estimate { high: utilization.high.map(|high| high.min(1.0)), ..utilization },
            queue_mean: self.queue.estimate(student),
            wait_mean_ms: self.wait_ms.estimate(student),
            wasted_s: self.wasted_s.estimate(student),
            busy_max: self.peaks.0.into(),
            queue_max: self.peaks.1.into(),
            rejected: self.rejected,
        }
    }
}

impl Pooled {
    pub fn new(model: &Model) -> Self {
        Self {
            replications: 0,
            window_s: model.plan.window().seconds(),
            groups: vec![PooledGroup::default(); 1 + model.request_names.len() + model.sources.len()],
            parts: vec![0.0; model.flows.len() * model.limits.parts.len()],
            limits: vec![PooledLimit::default(); model.limits.all.len()],
            recoveries: vec![Default::default(); model.event_names.len()],
            diagnosis: Diagnosis::new(model),
            series: None,
            curve: vec![Moments::default(); curve_shares().len()],
        }
    }

    pub fn replications(&self) -> u32 {
        self.replications
    }

    /// Counted requests over all replications.
    pub fn offered(&self) -> u64 {
        self.groups[0].tally.counts.offered()
    }

    /// Sums of floats depend on their order, so replications must come in theirs.
    pub fn add(&mut self, model: &Model, replication: Replication) {
        self.replications += 1;
        self.diagnosis.add(&replication);
        self.groups.iter_mut().zip(&replication.groups).for_each(|(pooled, group)| pooled.add(group));
        self.parts.iter_mut().zip(&replication.parts).for_each(|(sum, more)| *sum += more);
        let window = model.plan.window().nanos();
        self.limits.iter_mut().zip(&replication.limits).for_each(|(pooled, limit)| pooled.add(limit, window));

        let mut recovered = vec![(0.0, 0.0); self.recoveries.len()];
        for &(event, after) in &replication.recoveries {
            self.recoveries[event].0.ended += 1;
            match after {
                Some(after) => recovered[event] = (recovered[event].0 + after.seconds(), recovered[event].1 + 1.0),
                None => self.recoveries[event].0.not_recovered += 1,
            }
        }
        self.recoveries.iter_mut().zip(recovered).for_each(|((_, ratio), (seconds, count))| ratio.add(seconds, count));

        let Some(series) = replication.series else { return };
        let curve = replication.groups[0].tally.histogram.quantiles(&curve_shares()).unwrap_or_default();
        self.curve.iter_mut().zip(curve).for_each(|(moments, ms)| moments.add(ms));
        match &mut self.series {
            Some(pooled) => pooled.merge(&series),
            None => self.series = Some(series),
        }
    }

    /// How many errors may come at once where few or none were seen. A full queue at utilization ρ
    /// turns away about 1 / (1 - ρ) before it clears, and more by the factor (1 + cv²) / 2 of Kingman's formula.
    /// The doubling and the minimum of ten are our own margins, which the tests of the intervals' coverage check.
    fn burst(&self, model: &Model) -> f64 {
        let utilization = self.limits.iter().filter_map(|limit| limit.utilization.value()).fold(0.0, f64::max);
        let cv = model.sources.iter().map(|source| source.cv).fold(1.0, f64::max);
        (2.0 / (1.0 - utilization.min(0.99))).max(10.0) * (1.0 + cv * cv) / 2.0
    }

    fn time_parts(&self, model: &Model) -> Vec<Vec<TimePart>> {
        let names = &model.limits.parts;
        let mut sums = vec![BTreeMap::<usize, f64>::new(); self.groups.len()];
        for (flow, parts) in model.flows.iter().zip(self.parts.chunks(names.len())) {
            for (part, nanos) in parts.iter().enumerate().filter(|(_, nanos)| **nanos > 0.0) {
                Group::indexes(model, flow)
                    .into_iter()
                    .for_each(|group| *sums[group].entry(part).or_default() += nanos);
            }
        }
        let of_group = |(sums, group): (BTreeMap<usize, f64>, &PooledGroup)| {
            let part = |(part, nanos): (usize, f64)| {
                let (activity, place) = names[part].clone();
                TimePart { activity, place, mean_ms: nanos / 1e6 / group.tally.counts.offered() as f64 }
            };
            let mut parts: Vec<TimePart> = sums.into_iter().map(part).collect();
            parts.order_by(|a, b| b.mean_ms.total_cmp(&a.mean_ms));
            parts
        };
        sums.into_iter().zip(&self.groups).map(of_group).collect()
    }

    fn stats_of(&self, group: &PooledGroup, burst: f64, student: &Student) -> Stats {
        // A burst falls on each group by its share of the traffic.
        let share = group.tally.counts.offered() as f64 / self.offered().max(1) as f64;
        group.stats(self.window_s, (burst * share).max(3.0), student)
    }

    pub fn summary(&self, model: &Model) -> Summary {
        let (student, burst, unseen) = (Student::two_sided_95(), self.burst(model), self.diagnosis.unseen_share(model));
        let mut stats = self.groups.iter().zip(self.time_parts(model)).map(|(group, time)| {
            let mut stats = Stats { time, ..self.stats_of(group, burst, &student) };
            // At worst, every request during an event that was hardly seen is an error.
            stats.error_rate.high = stats.error_rate.high.map(|high| (high + unseen).min(1.0));
            stats
        });
        let limits = model.limits.all.iter().zip(&self.limits);
        let events = model.event_names.iter().zip(&self.recoveries).map(|(name, (counts, seconds))| {
            (name.clone(), Recovery { recovery_s: seconds.estimate(&student), ..counts.clone() })
        });
        let mut summary = Summary {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            seed: model.plan.seed,
            replications: self.replications,
            total: stats.next().unwrap_or_default(),
            requests: map_of(model.request_names.iter().cloned().zip(stats.by_ref())),
            traffic: map_of(model.sources.iter().map(|source| source.name.clone()).zip(stats)),
            limits: map_of(limits.map(|(limit, pooled)| (limit.name.clone(), pooled.stats(&student)))),
            slos: BTreeMap::new(),
            events: map_of(events),
            collapsed: self.diagnosis.collapsed,
            warnings: model.warnings.clone(),
        };
        let found = self.diagnosis.warnings(model, &summary, &self.groups);
        summary.warnings.extend(found);
        summary.warnings.extend(extrapolation::warning(model, &summary));
        summary.slos = verdict::judge(model, &summary, unseen);
        summary
    }

    /// Empty unless the replications recorded one.
    pub fn time_series(&self, model: &Model) -> TimeSeries {
        self.series.as_ref().map(|series| series.average(self.replications, model.plan.warmup)).unwrap_or_default()
    }

    pub fn latency_curves(&self, model: &Model) -> LatencyCurves {
        let student = Student::two_sided_95();
        // A point needs a few samples beyond it.
        let points = |group: &PooledGroup| {
            let samples = group.tally.counts.outcomes[0] as f64;
            let shares: Vec<f64> =
                curve_shares().into_iter().filter(|share| *share < 0.6 || samples * (1.0 - share) >= 5.0).collect();
            let values = group.tally.histogram.quantiles(&shares).unwrap_or_default();
            shares.into_iter().zip(values).collect::<Vec<_>>()
        };
        let with_interval = |((share, ms), moments): ((f64, f64), &Moments)| {
            (share, Estimate::around(ms, moments.half_width(ms, &student)).at_least_zero())
        };
        LatencyCurves {
            total: points(&self.groups[0]).into_iter().zip(&self.curve).map(with_interval).collect(),
            requests: map_of(model.request_names.iter().cloned().zip(self.groups[1..].iter().map(points))),
        }
    }

    /// These results less the baseline's: in total, by request type and by source, where both have them.
    pub fn minus(
        &self,
        model: &Model,
        (baseline, base_model): (&Self, &Model),
    ) -> (Deltas, [BTreeMap<String, Deltas>; 2]) {
        let student = Student::two_sided_95();
        let (bursts, are_twins) = ([self.burst(model), baseline.burst(base_model)], model == base_model);
        let difference = |own: usize, base: usize| {
            let [own, base] = [(self, own, bursts[0]), (baseline, base, bursts[1])].map(|(pooled, group, burst)| {
                let group = &pooled.groups[group];
                Side { group, window_s: pooled.window_s, stats: pooled.stats_of(group, burst, &student) }
            });
            Deltas::from(Metric::ALL.map(|metric| (metric, own.minus(&base, metric, are_twins, &student))))
        };
        let named_groups = |model: &Model| -> [BTreeMap<String, usize>; 2] {
            let sources = model.sources.iter().map(|source| source.name.clone());
            [map_of(model.request_names.iter().cloned().zip(1..)), map_of(sources.zip(1 + model.request_names.len()..))]
        };
        let (own, base) = (named_groups(model), named_groups(base_model));
        let by_name = [0, 1].map(|kind| {
            map_of(
                own[kind]
                    .iter()
                    .filter_map(|(name, &own)| Some((name.clone(), difference(own, *base[kind].get(name)?)))),
            )
        });
        (difference(0, 0), by_name)
    }
}

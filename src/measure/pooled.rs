//! Replications added up in order, and the summary that they give.

use super::{
    Estimate, EventResult, LatencyCurves, LimitStats, Metric, Replication, Summary, TimePart, TimeSeries, Verdict,
    diagnosis::Diagnosis,
    dilution,
    episodes::{episode_count, episode_groups},
    extrapolation,
    fleet::PooledFleet,
    group::{Group, Named, PooledGroup, Side},
    guards::PooledGuards,
    interval::{Moments, Ratio, Student},
    recorder::LimitSample,
    series::SeriesRecorder,
    verdict::{self, Doubts, Windowed},
    windows::{PooledWindow, random_events},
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
    groups: Vec<PooledGroup>,
    /// For each event by name and then each peak, some of the groups.
    episodes: Vec<BTreeMap<usize, PooledGroup>>,
    /// By SLO: its windows in order of time, and then one for each random event.
    windows: Vec<Vec<PooledWindow>>,
    parts: Vec<f64>,
    limits: Vec<PooledLimit>,
    recoveries: Vec<(EventResult, Ratio)>,
    guards: PooledGuards,
    fleet: PooledFleet,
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
    throttled: Ratio,
    peaks: (u32, u32),
    rejected: u64,
    timed_out: u64,
    dropped: u64,
}

/// Differences by metric.
pub(crate) type Deltas = IndexMap<Metric, Estimate>;

impl PooledLimit {
    /// Only the share `usable` of the meter's limit counts as capacity.
    fn add(&mut self, LimitSample { readings: [first, last], meter }: &LimitSample, window: f64, usable: f64) {
        self.busy.add(last.busy - first.busy, window);
        self.utilization.add(last.busy - first.busy, usable * (last.capacity - first.capacity));
        let [throttled, with_work] =
            [last.periods.throttled - first.periods.throttled, last.periods.with_work - first.periods.with_work];
        self.throttled.add(throttled as f64, with_work as f64);
        self.queue.add(last.queue - first.queue, window);
        self.wasted_s.add(meter.wasted / 1e9);
        self.peaks = (self.peaks.0.max(meter.peaks().0), self.peaks.1.max(meter.peaks().1));
        self.rejected += meter.rejected;
        self.timed_out += meter.timed_out;
        self.dropped += meter.dropped;
    }

    fn stats(&self, student: &Student, has_quota: bool) -> LimitStats {
        LimitStats {
            throttled_share: has_quota.then(|| self.throttled.estimate(student).at_most_one()),
            busy_mean: self.busy.estimate(student),
            utilization: self.utilization.estimate(student).at_most_one(),
            queue_mean: self.queue.estimate(student),
            wait_mean_ms: self.wait_ms.estimate(student),
            wasted_s: self.wasted_s.estimate(student),
            busy_max: self.peaks.0.into(),
            queue_max: self.peaks.1.into(),
            rejected: self.rejected,
            timed_out: self.timed_out,
            dropped: self.dropped,
        }
    }
}

impl Pooled {
    pub fn new(model: &Model) -> Self {
        let episode = episode_groups(model).into_iter().map(|group| (group, PooledGroup::default()));
        let events = random_events(model).len();
        let windows = model.slos.iter().map(|slo| slo.window.map_or(0, |windows| windows.count + events));
        Self {
            replications: 0,
            groups: vec![PooledGroup::default(); Group::count(model)],
            episodes: vec![episode.collect(); episode_count(model)],
            windows: windows.map(|count| vec![PooledWindow::default(); count]).collect(),
            parts: vec![0.0; model.flows.len() * model.limits.parts.len()],
            limits: vec![PooledLimit::default(); model.limits.all.len()],
            recoveries: vec![Default::default(); model.event_names.len()],
            guards: PooledGuards::new(model),
            fleet: PooledFleet::new(model),
            diagnosis: Diagnosis::new(model),
            series: None,
            curve: vec![Moments::default(); curve_shares().len()],
        }
    }

    pub fn replications(&self) -> u32 {
        self.replications
    }

    /// Whether a replication collapsed, or a daemon's defence stopped a part of the system. Either is rare and costly.
    pub fn has_broken_down(&self) -> bool {
        self.diagnosis.collapsed > 0 || self.diagnosis.defences.have_struck()
    }

    /// Counted requests over all replications.
    pub fn offered(&self) -> u64 {
        self.groups[0].tally.counts.offered()
    }

    /// Sums of floats depend on their order, so replications must come in theirs.
    pub fn add(&mut self, model: &Model, replication: Replication) {
        self.replications += 1;
        self.diagnosis.add(&replication);
        self.guards.add(model, &replication.guards);
        self.fleet.add(model, &replication.fleet);
        self.groups.iter_mut().zip(&replication.groups).for_each(|(pooled, group)| pooled.add(group));
        self.parts.iter_mut().zip(&replication.parts).for_each(|(sum, more)| *sum += more);
        self.add_by_arrival(model, &replication);
        let window = model.focus.map_or(model.plan.window(), |focus| focus.until - focus.from).nanos();
        for ((pooled, sample), limit) in self.limits.iter_mut().zip(&replication.limits).zip(&model.limits.all) {
            pooled.add(
                sample,
                window,
                if limit.max == 0 { 1.0 } else { model.capacity_of(limit) / f64::from(limit.max) },
            );
            // Under a stress, only the waits that end during it belong beside its queue.
            let (waited, started) = match (model.focus, &sample.readings) {
                (Some(_), [first, last]) => (last.waited - first.waited, last.started - first.started),
                (None, _) => (sample.meter.waited, sample.meter.started),
            };
            pooled.wait_ms.add(waited / 1e6, started as f64);
        }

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

    fn add_by_arrival(&mut self, model: &Model, Replication { episodes, windows, .. }: &Replication) {
        let groups = self.episodes.iter_mut().flat_map(BTreeMap::values_mut);
        groups.zip(episodes.iter().flat_map(BTreeMap::values)).for_each(|(pooled, group)| pooled.add(group));
        let events = random_events(model);
        for ((slo, pooled), in_time) in model.slos.iter().zip(&mut self.windows).zip(windows) {
            let of_events = events.iter().map(|&event| &episodes[event][&Group::of_request(model, slo.request)].tally);
            pooled.iter_mut().zip(in_time.iter().chain(of_events)).for_each(|(pooled, tally)| pooled.add(slo, tally));
        }
    }

    /// How many errors may come at once where few or none were seen. A full queue at utilization ρ
    /// turns away about 1 / (1 - ρ) before it clears, and more by the factor (1 + cv²) / 2 of Kingman's formula.
    /// The doubling and the minimum of ten are our own margins, which the tests of the intervals' coverage check.
    fn burst(&self, model: &Model) -> f64 {
        if model.is_deterministic() {
            return 0.0;
        }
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

    /// The groups of the whole run, or of one episode, each with its number.
    fn groups_during(&self, episode: Option<usize>) -> BTreeMap<usize, &PooledGroup> {
        match episode {
            Some(episode) => self.episodes[episode].iter().map(|(&index, group)| (index, group)).collect(),
            None => self.groups.iter().enumerate().collect(),
        }
    }

    /// The requests of the whole run or of one episode, as a summary without limits, verdicts and warnings.
    fn requests(&self, model: &Model, episode: Option<usize>, burst: f64, student: &Student) -> Summary {
        let (groups, unseen) = (self.groups_during(episode), self.diagnosis.unseen_share(model));
        let mut times = if episode.is_none() { self.time_parts(model) } else { Vec::new() }.into_iter();
        let mut summary = Summary {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            seed: model.plan.seed,
            replications: self.replications,
            collapsed: self.diagnosis.collapsed,
            ..Summary::default()
        };
        for (&index, group) in &groups {
            let mut stats = group.stats(model, burst_on(group, groups[&0], burst), student);
            stats.time = times.next().unwrap_or_default();
            // At worst, every request during an event that was hardly seen is an error.
            stats.error_rate.high = stats.error_rate.high.map(|high| (high + unseen).min(1.0));
            match Named::group(model, index) {
                Named::Total => summary.total = stats,
                Named::Request(_) if model.only_called.contains_key(&(index - 1)) => {}
                Named::Request(name) => _ = summary.requests.insert(name.into(), stats),
                Named::Call(name) => _ = summary.calls.insert(name.into(), stats),
                Named::Source(name) => _ = summary.traffic.insert(name.into(), stats),
            }
        }
        summary
    }

    pub fn summary(&self, model: &Model) -> Summary {
        self.summary_at(model, 0.975)
    }

    /// With intervals whose ends each hold at this one-sided `level`.
    pub fn summary_at(&self, model: &Model, level: f64) -> Summary {
        let (student, burst, unseen) = (Student::new(level), self.burst(model), self.diagnosis.unseen_share(model));
        let mut summary = self.requests(model, None, burst, &student);
        let limits = model.limits.all.iter().zip(&self.limits);
        summary.limits = map_of(
            limits.map(|(limit, pooled)| (limit.name.clone(), pooled.stats(&student, model.quota_of(limit).is_some()))),
        );
        self.guards.report(model, &student, &mut summary);
        self.fleet.report(model, &student, &mut summary);
        summary.warnings = self.diagnosis.warnings(model, &summary, &self.groups);
        summary.warnings.extend(self.fleet.unsettled_start(model));
        summary.warnings.extend(extrapolation::warning(model, &summary));

        let doubts = Doubts { is_too_good: summary.is_too_good(), unseen };
        let episodes = (0..self.episodes.len()).map(|episode| self.episode(model, episode, doubts, burst, &student));
        let mut episodes: Vec<Summary> = episodes.collect();
        if let Some(focus) = model.focus {
            summary.slos = episodes[focus.event].slos.clone();
            summary.slos.values_mut().filter(|_| summary.collapsed > 0).for_each(|slo| slo.verdict = Verdict::Missed);
        } else {
            summary.slos = verdict::judge(model, &summary, doubts);
            for ((slo, windows), result) in model.slos.iter().zip(&self.windows).zip(summary.slos.values_mut()) {
                let burst = burst_on(&self.groups[Group::of_request(model, slo.request)], &self.groups[0], burst);
                let (replications, lacks_event) = (self.replications, unseen > 0.0);
                Windowed { model, slo, windows, burst, replications, lacks_event, student: &student }.narrow(result);
            }
            summary.warnings.extend(dilution::warnings(model, &summary, &episodes));
        }
        let events = model.event_names.iter().zip(&self.recoveries).zip(&mut episodes);
        summary.events = map_of(events.map(|((name, (counts, seconds)), during)| {
            let verdict = during.verdict().filter(|_| during.total.offered > 0);
            let (recovery_s, during) = (seconds.estimate(&student), Some(std::mem::take(&mut during.total)));
            (name.clone(), EventResult { recovery_s, during, verdict, ..counts.clone() })
        }));
        summary
    }

    fn episode(&self, model: &Model, episode: usize, doubts: Doubts, burst: f64, student: &Student) -> Summary {
        let mut summary = self.requests(model, Some(episode), burst, student);
        summary.slos = verdict::judge(model, &summary, doubts);
        summary
    }

    /// The requests that arrived during an event, with the SLOs judged on them alone. `whole` is the run's summary.
    pub fn summary_during(&self, model: &Model, event: usize, whole: &Summary) -> Summary {
        let doubts = Doubts { is_too_good: whole.is_too_good(), unseen: self.diagnosis.unseen_share(model) };
        self.episode(model, event, doubts, self.burst(model), &Student::two_sided_95())
    }

    /// Empty unless the replications recorded one.
    pub fn time_series(&self, model: &Model) -> TimeSeries {
        self.series.as_ref().map(|series| series.average(self.replications, model)).unwrap_or_default()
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
            requests: map_of(
                model.request_names.iter().enumerate().map(|(request, name)| {
                    (name.clone(), points(&self.groups[Group::of_request(model, Some(request))]))
                }),
            ),
        }
    }

    /// These results less the baseline's: in total, by request type and by source, where both have them. With `event`,
    /// which both must have, only the requests during it count.
    pub fn minus(
        &self,
        model: &Model,
        (baseline, base_model): (&Self, &Model),
        event: Option<&str>,
    ) -> (Deltas, [BTreeMap<String, Deltas>; 2]) {
        let (student, are_twins) = (Student::two_sided_95(), model == base_model);
        let [own, base] = [(self, model), (baseline, base_model)].map(|(pooled, model)| {
            let episode = event.and_then(|event| model.event_names.iter().position(|name| name == event));
            let (groups, burst) = (pooled.groups_during(episode), pooled.burst(model));
            let is_sent =
                |(index, _): &(&usize, _)| index.checked_sub(1).is_none_or(|it| !model.only_called.contains_key(&it));
            let sides = groups.iter().filter(is_sent).map(|(&index, &group)| {
                let stats = group.stats(model, burst_on(group, groups[&0], burst), &student);
                (Named::group(model, index), Side { group, stats })
            });
            map_of(sides)
        });
        let (mut total, mut requests, mut traffic) = Default::default();
        for (name, own, base) in own.iter().filter_map(|(name, own)| Some((name, own, base.get(name)?))) {
            let deltas = Deltas::from(Metric::ALL.map(|metric| (metric, own.minus(base, metric, are_twins, &student))));
            match *name {
                Named::Total => total = deltas,
                Named::Call(_) => {}
                Named::Request(name) => _ = BTreeMap::insert(&mut requests, name.into(), deltas),
                Named::Source(name) => _ = BTreeMap::insert(&mut traffic, name.into(), deltas),
            }
        }
        (total, [requests, traffic])
    }
}

/// A burst falls on each group by its share of all requests.
fn burst_on(group: &PooledGroup, all: &PooledGroup, burst: f64) -> f64 {
    let share = group.tally.counts.offered() as f64 / all.tally.counts.offered().max(1) as f64;
    (burst * share).max(burst.min(3.0))
}

//! One scenario: by percentile, over time, and where the time went.

use super::{MAX_LINES, axis, percentile_targets, plot, targets};
use crate::{
    measure::{Activity, LimitSeries, Metric, SeriesStep, Stats, Summary, TimePart, TimeSeries},
    report::{
        chart::{Axis, Bars, Body, Lines, MAX_SERIES, Rule, Scale, Series, Shade, bare},
        page::Plot,
        pick::{leading, ranked},
    },
    study::Run,
};
use indexmap::IndexMap;

pub(in crate::report) fn plots(run: &Run) -> Vec<Plot> {
    let Run { summary, series, .. } = run;
    let line = |name: &str, value: fn(&SeriesStep) -> Option<f64>| over_steps(name, series, value);
    let rate = |name: &str, value: fn(&SeriesStep) -> f64| over_steps(name, series, |step| Some(value(step)));
    let per_second = || Axis::new("Requests per second", Scale::Linear);

    let latencies = vec![line("p99", |s| s.p99_ms), line("mean", |s| s.mean_ms), line("p50", |s| s.p50_ms)];
    let is_drawn = |metric| [Metric::P99, Metric::Mean, Metric::P50].contains(&metric);
    let latency_targets = targets(&summary.slos, |request, metric| covers_all(summary, request) && is_drawn(metric));
    let served = vec![rate("offered", |s| s.offered_per_s), rate("ok", |s| s.ok_per_s)];
    let mut lost = vec![rate("rejected", |s| s.rejected_per_s)];
    let others = [rate("failed", |s| s.failed_per_s), rate("timed out", |s| s.timed_out_per_s)];
    lost.extend(others.into_iter().filter(|line| line.points.iter().any(|(_, y)| y.value != Some(0.0))));

    let utilization = |limit: &LimitSeries| summary.limits.get(&limit.name).and_then(|stats| stats.utilization.value);
    let busy = limit_lines(series, |limit| &limit.busy, |limit, mean| utilization(limit).unwrap_or(0.0) + mean * 1e-9);
    let waiting = limit_lines(series, |limit| &limit.queue, |_, mean| mean);
    let some = |which: &str| match series.limits.len() {
        all if all > MAX_LINES => format!(", at the {MAX_LINES} {which} of {all} limits"),
        _ => String::new(),
    };
    let counts = |label: &str| Axis::new(label, Scale::Linear);
    vec![
        by_percentile(run),
        plot("latency", "Latency over time", over_time(series, axis(Metric::P99), latencies, latency_targets)),
        plot("throughput", "Load and throughput over time", over_time(series, per_second(), served, vec![])),
        plot("rejections", "Rejections and other errors over time", over_time(series, per_second(), lost, vec![])),
        plot(
            "busy",
            format!("Busy threads over time{}", some("busiest")),
            over_time(series, counts("Threads, slots or cores in use"), busy, vec![]),
        ),
        plot(
            "queues",
            format!("Queue depth over time{}", some("most crowded")),
            over_time(series, counts("Requests waiting"), waiting, vec![]),
        ),
    ]
}

/// Whether an SLO on `request` is about all the requests there are.
pub(super) fn covers_all(summary: &Summary, request: Option<&str>) -> bool {
    request.is_none() || summary.requests.len() == 1
}

fn has_slo(summary: &Summary, request: &str) -> bool {
    summary.slos.values().any(|slo| slo.request.as_deref() == Some(request))
}

fn by_percentile(Run { summary, curves, .. }: &Run) -> Plot {
    let types = curves.requests.iter().filter(|_| curves.requests.len() > 1);
    let types = leading(types, MAX_LINES - 1, |(name, _)| {
        let offered = summary.requests.get(*name).map_or(0.0, |stats| stats.offered as f64);
        offered + if has_slo(summary, name) { summary.total.offered as f64 } else { 0.0 }
    });
    let is_drawn = |request: Option<&str>| {
        covers_all(summary, request) || types.iter().any(|(name, _)| Some(name.as_str()) == request)
    };
    let targets = percentile_targets(&summary.slos, is_drawn);
    let mut series = vec![Series { name: "all requests".into(), points: curves.total.clone() }];
    series.extend(types.iter().map(|(name, points)| Series::plain(*name, points.iter().copied())));
    percentile_plot(series, targets)
}

pub(super) fn percentile_plot(mut series: Vec<Series>, targets: Vec<Rule>) -> Plot {
    // The very fastest requests say little, and would stretch a logarithmic axis by decades.
    series.iter_mut().for_each(|line| line.points.retain(|(share, _)| *share >= 0.1));
    let x = Axis::new("Percentile", Scale::Percentile);
    let lines = Lines { x, y: axis(Metric::P99), series, targets, ..Lines::default() };
    plot("percentiles", "Latency by percentile", Body::Lines(lines))
}

pub(super) fn over_steps(name: &str, series: &TimeSeries, value: impl Fn(&SeriesStep) -> Option<f64>) -> Series {
    Series::plain(name, series.steps.iter().map(|step| (middle(step), value(step))))
}

fn middle(step: &SeriesStep) -> f64 {
    step.start_s.midpoint(step.end_s)
}

/// The lines of the limits that score highest, given each one's mean value.
fn limit_lines(
    series: &TimeSeries,
    values: fn(&LimitSeries) -> &Vec<f64>,
    score: impl Fn(&LimitSeries, f64) -> f64,
) -> Vec<Series> {
    let mean = |limit| values(limit).iter().sum::<f64>() / series.steps.len().max(1) as f64;
    let limits = leading(&series.limits, MAX_LINES, |limit| score(limit, mean(limit))).into_iter();
    limits.map(|limit| Series::plain(&limit.name, series.steps.iter().map(middle).zip(values(limit).clone()))).collect()
}

/// `lines`, whose x is in seconds, on an axis that suits the run's length, with its events shaded.
pub(super) fn over_time(series: &TimeSeries, y: Axis, mut lines: Vec<Series>, targets: Vec<Rule>) -> Body {
    let end = series.steps.last().map_or(0.0, |step| step.end_s);
    let units = [(86_400.0, "days"), (3_600.0, "hours"), (60.0, "minutes")];
    let (unit, unit_name) = units.into_iter().find(|(unit, _)| end >= 4.0 * unit).unwrap_or((1.0, "seconds"));
    lines.iter_mut().flat_map(|line| &mut line.points).for_each(|(x, _)| *x /= unit);
    // Points without values make the axis span the whole run.
    if let Some(line) = lines.first_mut() {
        line.points.extend([0.0, end / unit].map(|x| (x, bare(None))));
    }

    let mut spans: IndexMap<String, Vec<(f64, f64)>> = IndexMap::new();
    if series.warmup_s > 0.0 {
        spans.insert("warm-up".into(), vec![(0.0, series.warmup_s / unit)]);
    }
    let events: indexmap::IndexSet<_> = series.periods.iter().map(|period| &period.event).collect();
    for period in &series.periods {
        let when = if period.random { ", in the first replication" } else { "" };
        let name = match events.len() {
            ..=4 => format!("{} ({}{when})", period.event, period.action),
            _ => format!("{} events{when}", period.action),
        };
        spans.entry(name).or_default().push((period.start_s / unit, period.end_s.unwrap_or(end) / unit));
    }
    let shades = spans.into_iter().map(|(name, spans)| Shade { name, spans }).collect();
    let x = Axis::new(format!("Time ({unit_name})"), Scale::Linear);
    Body::Lines(Lines { x, y, series: lines, targets, shades, marks: Vec::new() })
}

/// What a client's time went to.
pub(in crate::report) fn activity(part: &TimePart) -> String {
    match (part.activity, part.place.as_str()) {
        (Activity::Wait, place) => format!("waiting for {place}"),
        (Activity::Cpu, _) => "CPU".into(),
        (Activity::Delay, "") => "service".into(),
        (Activity::Delay, pool) => format!("service in {pool}"),
        (Activity::Backoff, _) => "backoff".into(),
    }
}

/// A stacked bar for each of `rows`.
pub(in crate::report) fn time_spent(rows: &[(&str, &Stats)]) -> Plot {
    let mut sums: IndexMap<String, f64> = IndexMap::new();
    for part in rows.iter().flat_map(|(_, stats)| &stats.time) {
        *sums.entry(activity(part)).or_default() += part.mean_ms;
    }
    let named = if sums.len() > MAX_SERIES { MAX_SERIES - 1 } else { sums.len() };
    let mut parts: Vec<_> = ranked(&sums, named, |(_, sum)| **sum).into_iter().map(|(name, _)| name.clone()).collect();
    parts.extend((named < sums.len()).then(|| "other".into()));
    let bar = |(name, stats): &(&str, &Stats)| {
        let mut lengths = vec![0.0; parts.len()];
        for part in &stats.time {
            lengths[parts.iter().position(|name| *name == activity(part)).unwrap_or(named)] += part.mean_ms;
        }
        (name.to_string(), lengths.into_iter().map(bare).collect())
    };
    let rows = rows.iter().map(bar).collect();
    let bars = Bars { measure: "Mean time to an outcome (ms)".into(), parts, rows, stacked: true, targets: vec![] };
    plot("time-spent", "The clients' time, by what it went to", Body::Bars(bars))
}

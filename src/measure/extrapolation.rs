//! Whether a result lies beyond what was measured, in a model that cannot see that far.

use super::{Activity, Stats, Summary, TimePart};
use crate::{
    model::{Arrivals, LevelId, Measurement, Metric, Model, STEADY_S},
    text::{list, significant},
    warning::{Code, Warning},
};

/// How far beyond the measurements a model of plain delays is trusted.
const REACH: f64 = 1.25;
/// The least size that `fit` assumes for a limit that it does not know.
pub(crate) const AMPLE: u32 = 200;
/// Figures that rest on fewer requests than this give the rate no better than to a fifth.
const MIN_REQUESTS: u32 = 100;
/// A measured figure and a simulated one both vary by chance, which must not count against a load just within reach.
const CHANCE: f64 = 1.05;

pub(super) fn warning(model: &Model, summary: &Summary) -> Option<Warning> {
    if model.evidence.measurements.is_empty() {
        return None;
    }
    let (code, reason) = blind_spot(model, summary)?;
    let excess = load(model, summary).or_else(|| in_progress(model, summary)).or_else(|| threads(model, summary))?;
    Some(Warning::new(code, format!("{excess} {reason}")))
}

/// Why the model cannot see beyond its measurements, and what to do. `None` if it can.
fn blind_spot(model: &Model, summary: &Summary) -> Option<(Code, String)> {
    if !model.evidence.is_capacity_known {
        let reason = "The calibration could not tell where the real server saturates. Measure how many cores and pool slots \
                      are in use, or log a higher load, and calibrate again.";
        return Some((Code::Extrapolated, reason.into()));
    }
    if !model.has_resources() {
        let reason = "No step uses CPU or a pool, so the real server can saturate far earlier than this model. Measure how \
                      many cores and pool slots are in use, and fit again with those as busy. Or log two higher loads, and \
                      calibrate. Either way, the scenario needs the server's cores and pools.";
        return Some((Code::Extrapolated, reason.into()));
    }
    let left_out = model.warnings.iter().find(|warning| warning.is_one_of(&[Code::UnusedResource, Code::NoCores]));
    let is_thin = model.evidence.measurements.iter().all(|it| it.requests.is_some_and(|count| count < MIN_REQUESTS));
    let thin = || format!("They rest on fewer than {MIN_REQUESTS} requests. Fit a longer log.");
    let reason = left_out
        .map(|warning| warning.message.clone())
        .or_else(|| assumed_pools(model))
        .or_else(|| plain_delays(summary))
        .or_else(|| no_pool(model, summary))
        .or_else(|| is_thin.then(thin));
    reason.map(|reason| (Code::PartlyExtrapolated, reason))
}

/// Where the only resources are pools too large to run out, as `fit` writes them for want of the real sizes.
fn assumed_pools(model: &Model) -> Option<String> {
    let used = model.limits.pools.iter().filter(|pool| pool.is_used);
    let mut sizes =
        used.flat_map(|pool| pool.copies.iter().map(|copy| model.limits.all[model.limits.pool_copies[copy]].max));
    let is_measured = model.evidence.measurements.iter().any(|it| !it.busy.is_empty());
    (!is_measured && model.limits.cpus.iter().all(Option::is_none) && sizes.all(|size| size >= AMPLE)).then(|| {
        format!(
            "No server has cores, and every pool has {AMPLE} slots or more, which fit assumes where it knows no size. Write \
             the real cores, threads and pool sizes."
        )
    })
}

/// Until latency has risen with the load, a figure for the CPU says nothing of what the rest of the time is spent on.
fn no_pool(model: &Model, summary: &Summary) -> Option<String> {
    let of =
        |activity| summary.total.time.iter().filter(|it| it.activity == activity).map(|it| it.mean_ms).sum::<f64>();
    let share = of(Activity::Delay) / (of(Activity::Delay) + of(Activity::Cpu));
    let latency =
        |it: &Measurement| it.get(Metric::Mean).or(it.get(Metric::P50)).or(it.get(Metric::P95)).or(it.get(Metric::P99));
    let (lowest, highest) =
        (latency(model.evidence.measurements.first()?), latency(model.evidence.measurements.last()?));
    let has_risen = lowest.zip(highest).is_some_and(|(lowest, highest)| highest > REACH * lowest);
    let is_blind = !has_risen && !model.limits.pools.iter().any(|pool| pool.is_used);
    (is_blind && share > 0.5).then(|| {
        format!(
            "{:.0}% of the time uses no CPU and no pool. If that is a database, add its pool, and fit again with its slots \
             in use as busy. Or log two higher loads, and calibrate.",
            100.0 * share
        )
    })
}

/// Where most of the work is in request types that use neither CPU nor a pool.
fn plain_delays(summary: &Summary) -> Option<String> {
    let uses_resource =
        |part: &TimePart| part.activity == Activity::Cpu || part.activity == Activity::Delay && !part.place.is_empty();
    let plain = summary.requests.iter().filter(|(_, stats)| !stats.time.iter().any(uses_resource));
    let (names, seconds): (Vec<&String>, Vec<f64>) = plain.map(|(name, stats)| (name, seconds_at_work(stats))).unzip();
    (seconds.iter().sum::<f64>() > seconds_at_work(&summary.total) / 2.0).then(|| {
        format!(
            "Most of the work is in {}, which use no CPU and no pool. Give them a split, or calibrate.",
            list(&names, 4)
        )
    })
}

/// Waiting in a queue asks nothing of the real server, so it is left out.
fn seconds_at_work(stats: &Stats) -> f64 {
    let at_work = stats.time.iter().filter(|part| matches!(part.activity, Activity::Cpu | Activity::Delay));
    at_work.map(|part| part.mean_ms / 1e3).sum::<f64>() * stats.offered as f64
}

fn beyond(needed: f64, measured: f64, what: &str) -> Option<String> {
    let [shown, known] = [needed, measured].map(|amount| significant(amount, 3));
    // The margin is for rounding, at a load of exactly 1.25.
    (needed > REACH * measured * (1.0 + 1e-9))
        .then(|| format!("This result needs {shown} {what}, but the measurements reach only {known}."))
}

fn load(model: &Model, summary: &Summary) -> Option<String> {
    let (what, most_users) = ("requests a second", model.evidence.most_users().filter(|_| model.users() > 0));
    let closed = model.sources.iter().filter(|source| matches!(source.arrivals, Arrivals::Closed { .. }));
    let of_users: f64 = closed.filter_map(|source| summary.traffic[&source.name].throughput_per_s.value).sum();
    let (peak, slack) = (|min_s| model.rate_range(min_s).1 + of_users, if of_users > 0.0 { CHANCE } else { 1.0 });
    let excess = |min_s| {
        let measured = model.evidence.highest_rate(min_s).filter(|measured| peak(min_s) > slack * REACH * measured)?;
        beyond(peak(min_s), measured, what)
    };
    let of_rate = match model.evidence.highest_rate(0.0) {
        // A burst in the log vouches only for bursts.
        Some(_) => excess(0.0).or_else(|| excess(STEADY_S)),
        None if most_users.is_some() => None,
        None => Some(format!(
            "This result needs {} {what}, but no measurement gives a rate or a throughput.",
            significant(peak(0.0), 3)
        )),
    };
    most_users.and_then(|measured| beyond(model.users() as f64, measured, "users")).or(of_rate)
}

fn in_progress(model: &Model, summary: &Summary) -> Option<String> {
    let mean = seconds_at_work(&summary.total) / f64::from(summary.replications) / model.plan.window().seconds();
    let measured = model.evidence.most_in_progress().filter(|it| mean.is_finite() && mean > CHANCE * REACH * it)?;
    beyond(mean, measured, "requests in progress on average")
}

/// A server never ran more requests at once than the limit that it had then.
fn threads(model: &Model, summary: &Summary) -> Option<String> {
    model.fleet.servers.iter().find_map(|server| {
        let measured = model.evidence.earlier_thread_limit(&server.name)?;
        let containers = server.instances.iter().filter_map(|instance| model.limits.containers[instance].as_ref());
        let names = containers.map(|container| &model.limits.all[container.levels[LevelId::CONTAINER]].name);
        let most = names.map(|name| summary.limits[name].busy_max).max()?;
        beyond(most as f64, measured, &format!("threads at once on {}", server.name))
    })
}

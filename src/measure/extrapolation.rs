//! Whether a result lies beyond what was measured, in a model that cannot see that far.

use super::{Activity, Summary};
use crate::{
    model::{Arrivals, LevelId, Model},
    text::significant,
    warning::{Code, Warning},
};

/// How far beyond the measurements a model of plain delays is trusted.
const REACH: f64 = 1.25;

pub(super) fn warning(model: &Model, summary: &Summary) -> Option<Warning> {
    let evidence = &model.evidence;
    if evidence.measurements.is_empty() || model.limits.has_resources() && evidence.is_capacity_known {
        return None;
    }
    let excess = load(model, summary).or_else(|| in_progress(model, summary)).or_else(|| threads(model, summary))?;
    let advice = if evidence.is_capacity_known {
        "No step uses CPU or a pool, so the real server can saturate far earlier than this model. Add its cores and its \
         pools. Then measure how many of each are in use and fit again with those as busy, or log two higher loads and \
         calibrate."
    } else {
        "The calibration could not tell where the real server saturates. Measure how many cores and pool slots are in \
         use, or log a higher load, and calibrate again."
    };
    Some(Warning::new(Code::Extrapolated, format!("{excess} {advice}")))
}

fn beyond(needed: f64, measured: f64, what: &str) -> Option<String> {
    let [shown, known] = [needed, measured].map(|amount| significant(amount, 3));
    // The margin is for rounding, at a load of exactly 1.25.
    (needed > REACH * measured * (1.0 + 1e-9))
        .then(|| format!("This result needs {shown} {what}, but the measurements reach only {known}."))
}

fn load(model: &Model, summary: &Summary) -> Option<String> {
    if let Some(measured) = model.evidence.most_users().filter(|_| model.users() > 0) {
        return beyond(model.users() as f64, measured, "users");
    }
    let closed = model.sources.iter().filter(|source| matches!(source.arrivals, Arrivals::Closed { .. }));
    let of_users: f64 = closed.filter_map(|source| summary.traffic[&source.name].throughput_per_s.value).sum();
    beyond(model.rate_range().1 + of_users, model.evidence.highest_rate()?, "requests a second")
}

/// Waiting in a queue asks nothing of the real server, so only the time at work counts.
fn in_progress(model: &Model, summary: &Summary) -> Option<String> {
    let at_work = summary.total.time.iter().filter(|part| matches!(part.activity, Activity::Cpu | Activity::Delay));
    let seconds = at_work.map(|part| part.mean_ms / 1e3).sum::<f64>() * summary.total.offered as f64;
    let mean = seconds / f64::from(summary.replications) / model.plan.window().seconds();
    // Both figures vary by chance, which must not count against a load that is just within reach.
    let measured = model.evidence.most_in_progress().filter(|measured| mean > 1.05 * REACH * measured)?;
    beyond(mean, measured, "requests in progress on average").filter(|_| mean.is_finite())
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

//! The limit that holds requests up the most.

use super::Bottleneck;
use crate::{
    measure::{Activity, Summary},
    model::{Limit, LimitKind, Model},
    units::Id,
};

/// The utilization that one step further from the client counts for.
const BONUS_FOR_DEPTH: f64 = 0.015;

/// The fullest limit that is full, or at which requests wait or are rejected. A full pool fills the threads that wait for
/// it, so among limits that are about equally full, the one furthest from the client wins.
pub(super) fn find(model: &Model, summary: &Summary) -> Option<Bottleneck> {
    let time = |waiting: bool| {
        let parts = summary.total.time.iter().filter(|part| (part.activity == Activity::Wait) == waiting);
        parts.map(|part| part.mean_ms).sum::<f64>()
    };
    if time(true) < 0.005 * time(false) && summary.limits.values().all(|limit| limit.rejected == 0) {
        return None;
    }
    let is_felt = |limit: &&Limit| {
        let has_waits =
            |limit: &Limit| summary.limits[&limit.name].queue_max > 0 || summary.limits[&limit.name].rejected > 0;
        summary.limits[&limit.name].utilization.value > Some(0.95) && model.can_bind(limit)
            || has_waits(limit)
            || at_or_below(model, limit).any(has_waits)
            || summary.limits[&limit.name].busy_max >= limit.max.into() && dispatched_by(model, limit).any(has_waits)
    };
    let scored = model.limits.all.iter().rev().filter(is_felt).map(|limit| {
        let utilization = summary.limits[&limit.name].utilization.value.unwrap_or(0.0);
        // The threads of a sharer that is down count as free. A long queue then shows that the others are busy.
        let waiting = summary.limits[&limit.name].queue_mean.value.unwrap_or(0.0);
        let by_queue = if matches!(limit.kind, LimitKind::ScheduleQueue(_)) { waiting / (waiting + 1.0) } else { 0.0 };
        (
            utilization.max(by_queue) + BONUS_FOR_DEPTH * depth(model, limit.kind),
            Bottleneck { limit: limit.name.clone(), utilization },
        )
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, bottleneck)| bottleneck)
}

/// For a level of a container, that level and those within it. The requests that it holds up wait in their queues.
fn at_or_below<'a>(model: &'a Model, limit: &Limit) -> impl Iterator<Item = &'a Limit> {
    let found = match limit.kind {
        LimitKind::Threads { instance, level } => {
            model.limits.containers[instance].as_ref().zip(model.hierarchy_of(instance)).zip(Some(level))
        }
        _ => None,
    };
    found.into_iter().flat_map(move |((container, hierarchy), top)| {
        // The levels within one follow it directly.
        let from_top = container.levels.with_ids().skip(top.index());
        let within = from_top.take_while(move |(level, _)| hierarchy.levels_up_from(*level).any(|above| above == top));
        within.map(|(_, &limit)| &model.limits.all[limit])
    })
}

/// For a daemon's dispatch threads, the queues in which calls wait for them.
fn dispatched_by<'a>(model: &'a Model, limit: &Limit) -> impl Iterator<Item = &'a Limit> {
    let (kind, count) = (limit.kind, if matches!(limit.kind, LimitKind::Dispatch(_)) { model.queues.len() } else { 0 });
    let own = model.queues.with_ids().take(count).filter(move |(_, queue)| kind == LimitKind::Dispatch(queue.daemon));
    own.map(|(queue, _)| &model.limits.all[model.limits.queues[queue]])
}

/// How far from the client a limit is, counted from the container.
fn depth(model: &Model, kind: LimitKind) -> f64 {
    match kind {
        LimitKind::Balancer(_) => -3.0,
        LimitKind::Connections { .. } => -2.0,
        LimitKind::Connector { .. } => -1.0,
        LimitKind::Threads { instance, level } => {
            model.hierarchy_of(instance).map_or(0, |hierarchy| hierarchy.levels_up_from(level).count() - 1) as f64
        }
        LimitKind::ScheduleQueue(_) | LimitKind::Dispatch(_) => 3.0,
        LimitKind::Pool { .. } => 4.0,
        LimitKind::Cpu { .. } => 5.0,
    }
}

//! The limit that holds requests up the most.

use super::Bottleneck;
use crate::{
    measure::{Activity, Summary},
    model::Model,
};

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
    let limits = &model.limits;
    let is_felt = |name: &String| {
        // Requests that the container holds up wait in the queues of its applications and groups.
        let below = summary.limits.range(format!("{name}/")..format!("{name}0")).map(|(_, limit)| limit);
        let own = &summary.limits[name];
        own.utilization.value > Some(0.95) || below.chain([own]).any(|limit| limit.queue_max > 0 || limit.rejected > 0)
    };
    let first_pool = limits.first_queue as usize + model.queues.len();
    let depth = |index: usize, name: &str| match index {
        _ if name.starts_with("cpu@") => 5.0,
        _ if index >= first_pool => 4.0,
        _ if index >= limits.first_queue as usize => 3.0,
        _ if name.contains('#') => -1.0,
        _ => name.matches('/').count() as f64,
    };
    let felt = limits.all.iter().map(|limit| &limit.name).enumerate().rev().filter(|(_, name)| is_felt(name));
    let scored = felt.map(|(index, name)| {
        let utilization = summary.limits[name].utilization.value.unwrap_or(0.0);
        (utilization + 0.015 * depth(index, name), Bottleneck { limit: name.clone(), utilization })
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, bottleneck)| bottleneck)
}

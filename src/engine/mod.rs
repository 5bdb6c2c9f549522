//! One replication: a deterministic event loop in integer nanoseconds.
//!
//! Each folder uses only those before it: `collections`, `mechanism`, `kernel`, `subsystem`, `world`.

#[cfg(test)]
mod audit;
mod collections;
mod kernel;
mod mechanism;
mod subsystem;
mod world;

pub(crate) use kernel::MAX_JOBS;
pub(crate) use world::{Guard, LargeTurn, RequestLog, RequestRow, Settings};

use crate::{
    error::{Error, Result},
    measure::Replication,
    model::Model,
};
use world::World;

/// This many events take a few milliseconds.
const EVENTS_BETWEEN_CHECKS: u32 = 1 << 16;

pub(crate) fn simulate(model: &Model, replication: u64, settings: Settings) -> Result<Replication> {
    let is_cancelled = settings.guard.is_cancelled;
    let mut world = World::new(model, replication, settings)?;
    while !is_cancelled() {
        for _ in 0..EVENTS_BETWEEN_CHECKS {
            if world.step()?.is_none() {
                return world.finish();
            }
        }
    }
    Err(Error::cancelled())
}

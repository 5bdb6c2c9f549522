//! Threads at three levels: the container, its applications and their URL groups. Each level has a pending queue.

use super::{Admission, JobId, Position, Station};
use crate::{
    model::{Hierarchy, LevelId, LimitId, Limits},
    scenario::LimitField,
    units::{IdVec, Time},
};
use std::mem;

#[derive(Default)]
pub(super) struct ThreadTree {
    /// The container's own level comes first, and a parent before its children.
    levels: IdVec<LevelId, Level>,
    /// In all pending queues.
    waiting: u32,
    waits_begun: u64,
}

struct Level {
    /// Its slots are the level's maximum, and its busy count includes the levels below.
    station: Station<Waiter>,
    /// Running here, plus for each level below the larger of its `used` and its dedicated threads.
    used: u32,
    dedicated: u32,
    parent: Option<LevelId>,
}

#[derive(Clone, Copy)]
pub(super) struct Waiter {
    /// Rises with each wait in the container, so that the earlier wait is known even within one instant.
    number: u64,
    job: JobId,
}

impl ThreadTree {
    /// `ids` has the limit of each level.
    pub fn new(hierarchy: &Hierarchy, limits: &Limits, ids: &[LimitId]) -> Self {
        let levels = hierarchy.levels.iter().zip(ids).map(|(level, &limit)| Level {
            station: Station::new(limits, limit),
            used: 0,
            dedicated: level.dedicated,
            parent: level.parent,
        });
        let mut tree = Self { levels: levels.collect(), ..Self::default() };
        tree.recount();
        tree
    }

    #[inline(always)]
    pub fn admit(&mut self, now: Time, job: JobId, level: LevelId, is_paused: bool) -> Admission {
        if !is_paused && self.can_start(level) {
            self.take_thread(now, level);
            return Admission::Started(());
        }
        let admission = self.levels[level].station.enqueue(now, Waiter { number: self.waits_begun, job }, 0);
        if let Admission::Queued(..) = admission {
            self.waits_begun += 1;
            self.waiting += 1;
        }
        admission
    }

    /// Below its dedicated count, a level's new thread leaves `used` unchanged further up.
    #[inline(always)]
    fn can_start(&self, mut level: LevelId) -> bool {
        loop {
            let own = &self.levels[level];
            match own.parent {
                _ if own.used >= own.station.meter.limit() => return false,
                Some(parent) if own.used >= own.dedicated => level = parent,
                _ => return true,
            }
        }
    }

    #[inline(always)]
    fn take_thread(&mut self, now: Time, mut level: LevelId) {
        let mut raises_used = true;
        loop {
            let own = &mut self.levels[level];
            own.station.meter.take(now);
            own.used += u32::from(raises_used);
            let Some(parent) = own.parent else { return };
            raises_used &= own.used > own.dedicated;
            level = parent;
        }
    }

    #[inline(always)]
    pub fn release(&mut self, now: Time, mut level: LevelId) {
        let mut lowers_used = true;
        loop {
            let own = &mut self.levels[level];
            own.station.meter.give_back(now);
            own.used -= u32::from(lowers_used);
            let Some(parent) = own.parent else { return };
            lowers_used &= own.used >= own.dedicated;
            level = parent;
        }
    }

    /// Of the levels that may start a job, starts the one whose next job came first.
    #[inline]
    pub fn start_next(&mut self, now: Time) -> Option<(JobId, LevelId)> {
        if self.waiting == 0 {
            return None;
        }
        let next = self.levels.with_ids().filter_map(|(id, level)| Some((level.station.peek()?.number, id)));
        let (_, level) = next.filter(|&(_, level)| self.can_start(level)).min()?;
        let Waiter { job, .. } = self.levels[level].station.dequeue(now)?;
        self.waiting -= 1;
        self.take_thread(now, level);
        Some((job, level))
    }

    pub fn remove(&mut self, now: Time, level: LevelId, position: Position) {
        self.levels[level].station.remove(now, position);
        self.waiting -= 1;
    }

    /// Running and waiting.
    pub fn job_count(&self) -> u32 {
        self.levels.first().map_or(0, |container| container.station.meter.busy()) + self.waiting
    }

    /// Returns the value that it replaces.
    pub fn set(&mut self, now: Time, level: LevelId, field: LimitField, value: u32) -> u32 {
        let own = &mut self.levels[level];
        let old = match field {
            LimitField::Max => own.station.meter.set_limit(now, value),
            LimitField::Dedicated => mem::replace(&mut own.dedicated, value),
            LimitField::Capacity => mem::replace(&mut own.station.capacity, value),
        };
        self.recount();
        old
    }

    fn recount(&mut self) {
        self.levels.iter_mut().for_each(|level| level.used = level.station.meter.busy());
        for id in self.levels.ids().iter().rev() {
            let Level { used, dedicated, parent: Some(parent), ref station } = self.levels[id] else { continue };
            let held_back = used.max(dedicated) - station.meter.busy();
            self.levels[parent].used = self.levels[parent].used.saturating_add(held_back);
        }
    }

    /// Whether a request at `level` would wait even in an idle container.
    pub fn starves(&self, level: LevelId) -> bool {
        let own = &self.levels[level];
        let below = self.levels.iter().filter(|below| below.parent == Some(level));
        let held_back: u64 = below.map(|below| u64::from(below.dedicated)).sum();
        match own.parent {
            Some(parent) => held_back >= own.dedicated.into() && self.starves(parent),
            None => held_back >= own.station.meter.limit().into(),
        }
    }

    #[inline(always)]
    pub fn station(&mut self, level: LevelId) -> &mut Station<Waiter> {
        &mut self.levels[level].station
    }

    #[cfg(test)]
    pub fn settings(&self) -> IdVec<LevelId, [u32; 3]> {
        self.levels.map(|level| [level.station.meter.limit(), level.dedicated, level.station.capacity])
    }
}

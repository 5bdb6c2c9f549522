//! Delays inside pools with contention. They all slow down together as more slots are held.
//!
//! A job can hold slots of several such pools, whose slowdowns then multiply. So each combination of pools that is
//! ever held has a clock of its own.

use super::{ClockId, ProcessorSharing, Speed};
use crate::{
    model::{Contention, PoolCopyId},
    units::{IdVec, Time},
};
use std::collections::BTreeMap;

pub(crate) struct ContendedDelays {
    copies: IdVec<PoolCopyId, PoolCopy>,
    clocks: IdVec<ClockId, Clock>,
    by_copies: BTreeMap<Vec<PoolCopyId>, ClockId>,
    /// Kept to save an allocation for each delay.
    held: Vec<PoolCopyId>,
}

struct PoolCopy {
    contention: Option<Contention>,
    slowdown: f64,
    clocks: Vec<ClockId>,
}

struct Clock {
    copies: Vec<PoolCopyId>,
    delays: ProcessorSharing,
}

impl Clock {
    fn update_speed(&mut self, now: Time, copies: &IdVec<PoolCopyId, PoolCopy>) {
        self.delays.set_speed(now, Speed::slowed_by(self.copies.iter().map(|&copy| copies[copy].slowdown).product()));
    }
}

impl ContendedDelays {
    pub fn new(copies: impl Iterator<Item = Option<Contention>>) -> Self {
        let copies = copies.map(|contention| PoolCopy { contention, slowdown: 1.0, clocks: Vec::new() }).collect();
        Self { copies, clocks: IdVec::default(), by_copies: BTreeMap::new(), held: Vec::new() }
    }

    /// Call this whenever the slots held of a copy change. `set_alarm` is told of each clock that needs an earlier one.
    #[inline(always)]
    pub fn set_held(&mut self, now: Time, copy: PoolCopyId, held: u32, mut set_alarm: impl FnMut(Time, ClockId)) {
        let Some(contention) = self.copies[copy].contention else { return };
        self.copies[copy].slowdown = contention.slowdown(held);
        for &id in &self.copies[copy].clocks {
            self.clocks[id].update_speed(now, &self.copies);
            self.clocks[id].delays.earlier_alarm().into_iter().for_each(|at| set_alarm(at, id));
        }
    }

    /// The clock for a job that holds slots of these copies.
    pub fn clock_for(&mut self, now: Time, slots: impl Iterator<Item = PoolCopyId>) -> ClockId {
        self.held.clear();
        for copy in slots.filter(|&copy| self.copies[copy].contention.is_some()) {
            if !self.held.contains(&copy) {
                self.held.push(copy);
            }
        }
        if let Some(&known) = self.by_copies.get(&self.held) {
            return known;
        }
        let mut clock = Clock { copies: self.held.clone(), delays: ProcessorSharing::new() };
        clock.update_speed(now, &self.copies);
        let id = self.clocks.push(clock);
        self.held.iter().for_each(|&copy| self.copies[copy].clocks.push(id));
        self.by_copies.insert(self.held.clone(), id);
        id
    }

    pub fn delays(&mut self, clock: ClockId) -> &mut ProcessorSharing {
        &mut self.clocks[clock].delays
    }

    #[cfg(test)]
    pub fn slowdown(&self, copy: PoolCopyId) -> f64 {
        self.copies[copy].slowdown
    }
}

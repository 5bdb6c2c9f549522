//! Pools of connections or other slots.

use super::{Grant, Resource};
use crate::{
    engine::{
        kernel::{Failure, Frame, Kernel, Slot},
        mechanism::{Admission, JobId, Position, Station},
    },
    measure::Meter,
    model::{InstanceId, LimitKind, Model, Parameter, PoolCopyId, PoolId},
    units::{IdVec, Span},
};

pub(crate) struct Pools {
    copies: IdVec<PoolCopyId, Station>,
}

impl Pools {
    pub fn new(model: &Model) -> Self {
        Self { copies: model.limits.pool_copies.map(|&limit| Station::new(&model.limits, limit)) }
    }

    /// Asks for a slot. Once the job has it, the slot is its innermost frame.
    #[inline]
    pub fn acquire(&mut self, kernel: &mut Kernel, id: JobId, pool: PoolId) -> Result<Grant, Failure> {
        let copy = kernel.model.limits.pools[pool].copy_for(kernel.jobs[id].instance);
        match self.copies[copy].admit(kernel.now(), id) {
            Admission::Started(()) => {
                self.start(kernel, id, pool, copy, Span::ZERO);
                Ok(Grant::Now)
            }
            Admission::Queued(limit, position) => {
                kernel.wait_in_queue(id, limit, position);
                Ok(Grant::Later)
            }
            Admission::Rejected(limit) => {
                kernel.jobs[id].count_rejection(&mut self.copies[copy].meter);
                Err(Failure::rejected(limit))
            }
        }
    }

    #[inline(always)]
    fn start(&mut self, kernel: &mut Kernel, id: JobId, pool: PoolId, copy: PoolCopyId, wait: Span) {
        kernel.jobs[id].count_start(&mut self.copies[copy].meter, wait);
        kernel.jobs.push_frame(id, Frame::Slot(Slot { pool, copy, since: kernel.now() }));
    }

    #[inline(never)]
    pub fn release(&mut self, kernel: &mut Kernel, id: JobId, Slot { pool, copy, since }: Slot) {
        let meter = &mut self.copies[copy].meter;
        meter.give_back(kernel.now());
        kernel.jobs[id].count_release(meter, kernel.now() - since);
        self.start_jobs(kernel, pool, copy);
    }

    #[inline(always)]
    fn start_jobs(&mut self, kernel: &mut Kernel, pool: PoolId, copy: PoolCopyId) {
        while let Some(id) = self.copies[copy].start_next(kernel.now()) {
            let wait = kernel.account_wait(id);
            self.start(kernel, id, pool, copy, wait);
            kernel.make_ready(id);
        }
    }

    #[cfg(test)]
    pub fn copies(&self) -> &[Station] {
        &self.copies
    }
}

fn locate(limit: LimitKind) -> (PoolId, PoolCopyId) {
    let LimitKind::Pool { pool, copy } = limit else { unreachable!("{limit:?} is no pool") };
    (pool, copy)
}

impl Resource for Pools {
    fn meter(&mut self, limit: LimitKind) -> &mut Meter {
        &mut self.copies[locate(limit).1].meter
    }

    fn leave_queue(&mut self, kernel: &mut Kernel, limit: LimitKind, position: Position) {
        self.copies[locate(limit).1].remove(kernel.now(), position);
    }

    fn start_waiting(&mut self, kernel: &mut Kernel, limit: LimitKind) {
        let (pool, copy) = locate(limit);
        self.start_jobs(kernel, pool, copy);
    }

    fn set(&mut self, kernel: &mut Kernel, parameter: Parameter, value: u32) -> (u32, Vec<LimitKind>) {
        let (Parameter::PoolSize { pool } | Parameter::PoolCapacity { pool }) = parameter else {
            unreachable!("{parameter:?} is not of a pool")
        };
        let (copies, mut old) = (kernel.model.limits.pools[pool].copies, value);
        // All copies of a pool have the same old value.
        for copy in copies.iter() {
            old = match parameter {
                Parameter::PoolSize { .. } => self.copies[copy].meter.set_limit(kernel.now(), value),
                _ => std::mem::replace(&mut self.copies[copy].capacity, value),
            };
        }
        (old, copies.iter().map(|copy| LimitKind::Pool { pool, copy }).collect())
    }

    /// The instance's jobs give their slots back as they end, so a pool has nothing to do.
    fn instance_crashed(&mut self, _: &mut Kernel, _: InstanceId) {}
}

//! Jobs at pools and CPUs, and what slows their steps.

use super::{
    Engine,
    agenda::{Entry, Kind},
    job::{Frame, State},
    mechanism::Grant,
};
use crate::{
    model::{Instruction, Limits, NONE},
    units::{Span, Time},
};

impl Engine<'_, '_> {
    /// The index in `pools` of the copy that a job on `instance` uses.
    #[inline]
    fn copy_of(&self, pool: u32, instance: u32) -> u32 {
        let pool = &self.model.limits.pools[pool as usize];
        pool.by_instance.get(instance as usize).copied().unwrap_or(pool.limits.start) - self.first_pool
    }

    /// The pool that a job waits for, and its copy.
    pub(super) fn awaited_pool(&self, slot: u32) -> (u32, u32) {
        let job = &self.jobs[slot];
        match self.model.program.instructions[job.next as usize - 1] {
            Instruction::Acquire { pool } => (pool, self.copy_of(pool, job.instance)),
            ref other => unreachable!("a job waits at {other:?} at {} with seed {}", self.now, self.model.plan.seed),
        }
    }

    /// Returns whether the job has its slot. Otherwise it waits, or has ended.
    #[inline]
    pub(super) fn acquire(&mut self, slot: u32, pool: u32) -> bool {
        let copy = self.copy_of(pool, self.jobs[slot].instance);
        let grant = self.pools[copy as usize].acquire(self.now, slot);
        match grant {
            Grant::Taken => self.hold(slot, pool, copy, Span::ZERO),
            Grant::Queued(number) => {
                self.wait_at(slot, State::InPoolQueue, self.first_pool + copy);
                self.jobs[slot].number = number;
                self.jobs[slot].ticket = self.agenda.ticket();
                if let Some(timeout) = self.model.limits.pools[pool as usize].timeout {
                    self.arm_timeout(slot, timeout);
                }
            }
            Grant::Rejected => {
                if self.jobs[slot].is_counted {
                    self.pools[copy as usize].meter.count_rejection();
                }
                self.reject(slot, self.first_pool + copy);
            }
        }
        grant == Grant::Taken
    }

    #[inline]
    fn hold(&mut self, slot: u32, pool: u32, copy: u32, wait: Span) {
        let job = &mut self.jobs[slot];
        job.frame = self.frames.insert(Frame { outer: job.frame, pool, value: copy, since: self.now });
        if job.is_counted {
            self.pools[copy as usize].meter.count_start(wait);
        }
    }

    /// Takes a job out of a pool's queue, if it is in one.
    pub(super) fn leave_pool_queue(&mut self, slot: u32) {
        if self.jobs[slot].state == State::InPoolQueue {
            let (_, copy) = self.awaited_pool(slot);
            self.pools[copy as usize].leave(self.now, self.jobs[slot].number);
        }
    }

    /// Ends the job's innermost loop, or gives back its innermost pool slot.
    #[inline(never)]
    pub(super) fn leave_frame(&mut self, slot: u32) {
        let job = &mut self.jobs[slot];
        let Frame { outer, pool, value: copy, since } = self.frames[job.frame];
        self.frames.remove(std::mem::replace(&mut job.frame, outer));
        if pool != NONE {
            let meter = &mut self.pools[copy as usize].meter;
            meter.give_back(self.now);
            if job.is_wasted && job.is_counted {
                meter.count_waste(self.now - since);
            }
            self.advance_pool(pool, copy);
        }
    }

    #[inline]
    pub(super) fn advance_pool(&mut self, pool: u32, copy: u32) {
        while let Some(slot) = self.pools[copy as usize].advance(self.now) {
            let wait = self.account(slot);
            self.hold(slot, pool, copy, wait);
            self.make_ready(slot);
        }
    }

    /// The job's pool slots and loops, innermost first.
    pub(super) fn frames_of(&self, slot: u32) -> impl Iterator<Item = &Frame> {
        let frame = |index: u32| (index != NONE).then(|| &self.frames[index]);
        std::iter::successors(frame(self.jobs[slot].frame), move |inner| frame(inner.outer))
    }

    /// How long a step of `nanos` takes that the job begins now.
    #[inline]
    pub(super) fn slowed(&self, slot: u32, nanos: f64) -> Span {
        Span::from_nanos(if self.events.slowdowns == 0 { nanos } else { nanos * self.slowdown(slot) })
    }

    #[inline(never)]
    fn slowdown(&self, slot: u32) -> f64 {
        let of_instance = self.events.instance_factors.get(self.jobs[slot].instance as usize).into_iter().flatten();
        let is_held = |pool: u32| self.frames_of(slot).any(|frame| frame.pool == pool);
        let slow_pools = self.events.pool_factors.iter().filter(|(pool, _)| is_held(*pool)).map(|(_, factor)| factor);
        of_instance.chain(slow_pools).fold(1.0, |product, factor| (product * factor).min(1e30))
    }

    #[inline]
    pub(super) fn compute(&mut self, slot: u32, nanos: f64) {
        let limit = self.model.limits.cpus[self.jobs[slot].instance as usize];
        if limit == NONE {
            return self.delay(slot, nanos, Limits::CPU);
        }
        let demand = self.slowed(slot, nanos);
        self.wait_at(slot, State::Computing, limit);
        self.jobs[slot].demand = demand;
        self.cpus[(limit - self.first_cpu) as usize].begin(self.now, slot, self.agenda.ticket(), demand);
        self.set_alarm(limit - self.first_cpu);
    }

    /// An alarm that has become too early stays, and is set again when it rings.
    #[inline]
    fn set_alarm(&mut self, index: u32) {
        let cpu = &mut self.cpus[index as usize];
        let end = cpu.next_end();
        if end < cpu.alarm {
            cpu.alarm = end;
            self.agenda.add(Entry::new(end, Kind::Cpu, 0, index));
        }
    }

    /// One at a time, so that the agenda shows whether more work ends at this instant.
    pub(super) fn end_cpu_step(&mut self, index: u32) {
        if self.cpus[index as usize].alarm != self.now {
            return;
        }
        if let Some(slot) = self.cpus[index as usize].pop_ended(self.now) {
            let wait = self.account_cpu(slot);
            let (job, meter) = (&self.jobs[slot], &mut self.cpus[index as usize].meter);
            if job.is_counted {
                meter.count_start(wait);
                if job.is_wasted {
                    meter.count_waste(job.demand);
                }
            }
            self.make_ready(slot);
        }
        self.cpus[index as usize].alarm = Time::NEVER;
        self.set_alarm(index);
    }

    /// Divides the time of a cpu step into its demand and the rest, which it returns.
    #[inline]
    pub(super) fn account_cpu(&mut self, slot: u32) -> Span {
        let job = &mut self.jobs[slot];
        let work = job.demand.min(self.now - job.since);
        if job.is_counted && !job.is_wasted {
            self.recorder.spend(job.flow, Limits::CPU, work);
        }
        job.since = job.since + work;
        self.account(slot)
    }
}

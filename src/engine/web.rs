//! Jobs on their way through the balancer and a Web container.

use super::{
    Culprit, Engine,
    job::{State, Thread},
    mechanism::{Admission, Move},
};
use crate::{
    measure::Outcome,
    model::NONE,
    units::{Span, hash},
};

pub(super) const BALANCE: u64 = hash(b"balance");

impl Engine<'_, '_> {
    /// Returns whether the job has a thread. Otherwise it waits, or has ended.
    #[inline(always)]
    pub(super) fn send(&mut self, slot: u32, route: u32) -> bool {
        let job = &mut self.jobs[slot];
        let Some((instance, level)) =
            self.balancer.pick(&self.model.routing.routes[route as usize], job.draws.salted(BALANCE))
        else {
            self.fail(slot, Outcome::Failed, Culprit::Balancer);
            return false;
        };
        (job.instance, job.served_by, job.place) = (instance, instance, level);
        if self.events.is_down(instance) {
            self.fail(slot, Outcome::Failed, Culprit::Instance(instance));
            return false;
        }
        let admission = self.containers[instance as usize].admit(self.now, slot, level);
        self.report_connections(instance);
        self.take_admission(slot, admission);
        admission == Admission::Started
    }

    #[inline(always)]
    pub(super) fn take_admission(&mut self, slot: u32, admission: Admission) {
        let rejected_by = self.follow_admission(slot, admission, Span::ZERO);
        if rejected_by != NONE {
            self.reject(slot, rejected_by);
        }
    }

    /// Brings the job up to date with what its container decided, after `outside` in the backlog.
    /// Returns the limit that rejected it, or `NONE`.
    #[inline(always)]
    fn follow_admission(&mut self, slot: u32, admission: Admission, outside: Span) -> u32 {
        let job = &self.jobs[slot];
        let (container, first) = (&mut self.containers[job.instance as usize], job.instance as usize);
        let limit = |index: u32| self.model.limits.containers[first] + index;
        if let Some(meter) = container.gate_meter()
            && job.is_counted
            && matches!(admission, Admission::Started | Admission::Queued)
        {
            meter.count_start(outside);
        }
        match admission {
            Admission::Started => self.start_on_web_thread(slot, Span::ZERO),
            Admission::Queued => self.wait_at(slot, State::InWebQueue, limit(job.place)),
            Admission::Backlogged => {
                let gate = limit(container.gate_index());
                self.wait_at(slot, State::InBacklog, gate);
            }
            Admission::Rejected(level) => {
                if job.is_counted {
                    container.meter(level).count_rejection();
                }
                return limit(level);
            }
        }
        NONE
    }

    #[inline(always)]
    fn start_on_web_thread(&mut self, slot: u32, wait: Span) {
        let job = &mut self.jobs[slot];
        (job.thread, job.started) = (Thread::Web, self.now);
        if job.is_counted {
            self.containers[job.instance as usize].meter(job.place).count_start(wait);
        }
    }

    #[inline(always)]
    pub(super) fn release_web_thread(&mut self, slot: u32) {
        let job = &self.jobs[slot];
        let container = &mut self.containers[job.instance as usize];
        container.release(self.now, job.place);
        if job.is_wasted && job.is_counted {
            container.each_meter_up(job.place, |meter| meter.count_waste(self.now - job.started));
        }
        self.advance_container(job.instance);
    }

    /// Moves every job that can now move.
    #[inline(always)]
    pub(super) fn advance_container(&mut self, instance: u32) {
        while let Some(next) = self.containers[instance as usize].advance(self.now) {
            match next {
                Move::Started(slot) => self.start_after_waiting(slot),
                Move::LetIn(slot, admission) => self.let_in(slot, admission),
            }
        }
        self.report_connections(instance);
    }

    #[inline(always)]
    pub(super) fn start_after_waiting(&mut self, slot: u32) {
        let wait = self.account(slot);
        self.start_on_web_thread(slot, wait);
        self.make_ready(slot);
    }

    #[inline(never)]
    fn let_in(&mut self, slot: u32, admission: Admission) {
        let outside = self.account(slot);
        let rejected_by = self.follow_admission(slot, admission, outside);
        if admission != Admission::Queued {
            // A rejection can free a caller's thread in turn, so it too waits on the ready list.
            self.jobs[slot].state = State::Ready;
            self.ready.push_back((slot, rejected_by));
        }
    }

    #[inline(always)]
    pub(super) fn report_connections(&mut self, instance: u32) {
        if self.balancer.counts_connections() {
            self.balancer.set_connections(instance as usize, self.containers[instance as usize].connections());
        }
    }
}

//! Instances and daemons that go down and come back.

use super::{
    Culprit, Engine,
    agenda::timer::{DETECTION, RETENTION},
    job::{State, Thread},
};
use crate::{measure::Outcome, model::NONE, units::Time};
use std::ops::Range;

impl Engine<'_, '_> {
    pub(super) fn crash(&mut self, instances: Range<usize>) {
        // Every victim is marked and every queue cleared before anything is freed, or the dead would get it.
        let victims = self.jobs.select(|job| instances.contains(&(job.instance as usize)));
        for &slot in &victims {
            self.account_so_far(slot);
            self.leave_pool_queue(slot);
            self.jobs[slot].state = State::Doomed;
        }
        for instance in instances.clone() {
            self.events.instance_crashes[instance] += 1;
            if self.events.instance_crashes[instance] == 1 {
                self.events.down += 1;
                self.take_down(instance);
            }
        }
        for &slot in &victims {
            if self.jobs[slot].callee != NONE {
                self.abandon(self.jobs[slot].callee);
            }
        }
        for slot in victims {
            self.fail(slot, Outcome::Failed, Culprit::Instance(self.jobs[slot].instance));
        }
        // A timer of no length runs out before anyone takes another step.
        for instance in instances {
            self.detect_crash(instance);
            self.events.sharing[instance].clone().into_iter().for_each(|(queue, _)| self.end_retention(queue));
        }
    }

    fn take_down(&mut self, instance: usize) {
        let model = self.model;
        if model.hierarchy_of(instance).is_some() {
            self.containers[instance].clear_queues(self.now);
            self.report_connections(instance as u32);
            self.events.detected_at[instance] = self.now + model.balancer.detect;
            self.set_timer(self.events.detected_at[instance], DETECTION, instance);
        }
        if let Some(cpu) = self.cpus.get_mut(model.limits.cpus[instance].wrapping_sub(self.first_cpu) as usize) {
            cpu.clear(self.now);
        }
        for (queue, sharer) in self.events.sharing[instance].clone() {
            let until = self.now + model.fleet.daemons[model.queues[queue].daemon].retain;
            if self.queues[queue].sharer_crashed(sharer, until) {
                self.set_timer(until, RETENTION, queue);
            }
        }
    }

    pub(super) fn detect_crash(&mut self, instance: usize) {
        if self.events.detected_at[instance] == self.now {
            self.balancer.set_known_down(instance, true);
        }
    }

    pub(super) fn end_retention(&mut self, queue: usize) {
        self.queues[queue].expire(self.now).into_iter().for_each(|slot| self.turn_away(slot, Outcome::Failed));
    }

    pub(super) fn restart(&mut self, instances: Range<usize>) {
        let mut queues = Vec::new();
        for instance in instances {
            self.events.instance_crashes[instance] -= 1;
            if self.events.instance_crashes[instance] > 0 {
                continue;
            }
            self.events.down -= 1;
            self.events.detected_at[instance] = Time::NEVER;
            self.balancer.set_known_down(instance, false);
            for &(queue, sharer) in &self.events.sharing[instance] {
                self.queues[queue].sharer_returned(sharer);
                queues.push(queue);
            }
        }
        // Only now, so that instances that return together share what has been waiting.
        queues.into_iter().for_each(|queue| self.advance_queue(queue));
    }

    pub(super) fn set_daemon_down(&mut self, daemon: usize, crashes: bool) {
        let count = &mut self.events.daemon_crashes[daemon];
        *count = if crashes { *count + 1 } else { *count - 1 };
        let (model, is_down) = (self.model, *count > 0);
        let mut waiting = Vec::new();
        for (queue, _) in self.queues.iter_mut().zip(&model.queues).filter(|(_, shape)| shape.daemon == daemon) {
            queue.is_daemon_down = is_down;
            waiting.extend(queue.drain(self.now));
        }
        // Neither of these finds anything when it returns.
        waiting.into_iter().for_each(|slot| self.turn_away(slot, Outcome::Failed));
        let is_cut_off = |job: &super::Job| {
            job.thread == Thread::Scheduled && job.caller != NONE && model.queues[job.place as usize].daemon == daemon
        };
        for slot in self.jobs.select(is_cut_off) {
            // A deeper call's failure may have ended this one already.
            let job = self.jobs[slot];
            if job.state != State::Free && is_cut_off(&job) {
                self.abandon(slot);
                self.answer(job.caller, Outcome::Failed, Culprit::Limit(model.limits.first_queue + job.place));
            }
        }
    }
}

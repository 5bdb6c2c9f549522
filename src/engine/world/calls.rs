//! The children that steps start, and wait for: the attempts of a call, and parallel branches.

use super::World;
use crate::{
    engine::{
        kernel::{CallFrame, Ending, Failure, Frame, Job, Sender, State, StoppedBy, ended},
        mechanism::JobId,
        subsystem::{Attempt, Grant},
    },
    model::{Call, Fork, InstanceId, Instruction, LimitKind, Target},
};

/// What a caller keeps of the job that made an attempt.
#[derive(Clone, Copy, Default)]
pub(super) struct Callee {
    instance: Option<InstanceId>,
    is_degraded: bool,
}

impl<'a> World<'a, '_> {
    /// The call that a job is making, and its attempt `number`.
    #[inline(always)]
    fn call_of(&self, caller: JobId, number: u16) -> (&'a Call, Attempt<'a>) {
        let (model, job) = (self.kernel.model, &self.kernel.jobs[caller]);
        let Instruction::Call(call) = &model.program.instructions[job.next] else {
            unreachable!("{job:?} makes no call at {} with seed {}", self.kernel.now(), model.plan.seed)
        };
        let (policy, key) = (&call.policy, job.draws.salted(call.salt));
        (call, Attempt { policy, sender: Sender::Step, number, key, from: job.instance })
    }

    /// `None` for a call that is not tracked.
    #[inline(always)]
    fn call_frame(&mut self, caller: JobId) -> Option<&mut CallFrame> {
        if let Frame::Call(frame) = self.kernel.jobs.innermost_frame(caller)? { Some(frame) } else { None }
    }

    /// Each attempt of a call is a child job, because it runs on when its caller stops waiting.
    pub(super) fn begin_call(&mut self, caller: JobId, number: u16) {
        let ((call, attempt), mut avoid) = (self.call_of(caller, number), None);
        self.kernel.enter(caller, State::Calling { attempt: number });
        if call.is_tracked() {
            match self.call_frame(caller) {
                Some(frame) => (frame.attempt, frame.is_under_way, avoid) = (number, true, frame.avoid),
                None => {
                    let frame = CallFrame { began: self.kernel.now(), attempt: number, is_under_way: true, avoid };
                    self.kernel.jobs.push_frame(caller, Frame::Call(frame));
                }
            }
            if let Some(breaker) = call.policy.breaker
                && let refusal @ Err(_) = self.guards.ask_breaker(&mut self.kernel, caller, breaker)
            {
                self.call_policies.begin(&mut self.kernel, attempt, None);
                return self.end_attempt(caller, (call, attempt), refusal, Callee::default());
            }
        }
        let kernel = &mut self.kernel;
        let Job { request, is_counted, instance, .. } = kernel.jobs[caller];
        let id =
            kernel.jobs.insert_child(caller, Job::new(request, is_counted, call.start, attempt.draws(), kernel.now()));
        self.call_policies.begin(kernel, attempt, Some(id));
        let grant = match call.target {
            Target::Route(route) => self.resources.web.send(kernel, id, route, avoid),
            Target::Bean(target) => self.resources.ctm.call(kernel, id, target, instance, avoid),
            Target::Outside => Ok(Grant::Now),
        };
        match grant {
            Ok(Grant::Now) => kernel.make_ready(id),
            Ok(Grant::Later) => {}
            Err(failure) => self.abort(id, failure),
        }
    }

    #[inline(always)]
    pub(super) fn callee(&self, id: JobId, ending: Ending) -> Callee {
        let (model, job) = (self.kernel.model, &self.kernel.jobs[id]);
        // A call that never left its schedule queue was on no instance, but the queue may belong to one.
        let of_queue = || match ending {
            Err(Failure { stopped_by: StoppedBy::Limit(limit), .. }) => match model.limits.all[limit].kind {
                LimitKind::ScheduleQueue(queue) => Some(model.queues[queue].first_sharer().instance),
                _ => None,
            },
            _ => None,
        };
        Callee { instance: job.instance.or_else(of_queue), is_degraded: job.is_degraded && ending.is_ok() }
    }

    /// A job that holds nothing any more has ended, and `parent` waits for it.
    #[inline(never)]
    pub(super) fn end_child(&mut self, id: JobId, parent: JobId, ending: Ending) {
        if self.kernel.jobs[id].is_branch {
            return self.end_branch(id, parent, ending);
        }
        let callee = self.callee(id, ending);
        self.kernel.jobs.disown(id);
        self.kernel.jobs.remove(id);
        self.end_call(parent, ending, callee);
    }

    /// Tells a caller how the attempt ended that it waits for.
    #[inline(always)]
    pub(super) fn end_call(&mut self, caller: JobId, ending: Ending, callee: Callee) {
        let State::Calling { attempt: number } = self.kernel.jobs[caller].state else {
            unreachable!("{:?} waits for no call", self.kernel.jobs[caller])
        };
        let (call, attempt) = self.call_of(caller, number);
        if let Some(breaker) = call.policy.breaker {
            self.guards.tell_breaker(&self.kernel, caller, breaker, ending);
        }
        self.end_attempt(caller, (call, attempt), ending, callee);
    }

    #[inline(always)]
    fn end_attempt(&mut self, caller: JobId, (call, attempt): (&Call, Attempt), ending: Ending, callee: Callee) {
        let tries_again = self.call_policies.end(&mut self.kernel, attempt, caller, ending);
        if let Some(frame) = self.call_frame(caller) {
            frame.is_under_way = false;
            frame.avoid = callee.instance.filter(|_| call.policy.retry.is_some_and(|retry| retry.elsewhere));
            if !tries_again {
                let frame = *frame;
                self.kernel.jobs.pop_frame(caller);
                self.record_call(caller, frame, ending, callee.is_degraded);
            }
        }
        match ending {
            _ if tries_again => {}
            Ok(()) => {
                let job = &mut self.kernel.jobs[caller];
                (job.next, job.is_degraded) = (call.next, job.is_degraded | callee.is_degraded);
                self.kernel.make_ready(caller);
            }
            Err(failure) => self.fail(caller, failure),
        }
    }

    /// The caller ends in the middle of a call, which so ends in the same way.
    #[cold]
    pub(super) fn give_up_call(&mut self, caller: JobId, frame: CallFrame, ending: Ending) {
        let (call, attempt) = self.call_of(caller, frame.attempt);
        self.call_policies.leave_budget(attempt, frame.is_under_way);
        // A crashing instance loses its breakers anyway.
        if let (Some(breaker), State::Calling { .. }) = (call.policy.breaker, self.kernel.jobs[caller].state) {
            self.guards.tell_breaker(&self.kernel, caller, breaker, ending);
        }
        self.record_call(caller, frame, ending, false);
    }

    pub(super) fn record_call(&mut self, caller: JobId, frame: CallFrame, ending: Ending, is_degraded: bool) {
        let Some(called) = self.call_of(caller, frame.attempt).0.called else { return };
        let (job, latency) = (&self.kernel.jobs[caller], self.kernel.now() - frame.began);
        let arrival = job.is_counted.then_some(job.request.arrival);
        self.kernel.recorder.end_call(called, arrival, ended(ending, latency, frame.attempt, is_degraded));
    }

    /// Starts the branches, and returns whether the job waits for them.
    #[inline(never)]
    pub(super) fn fork(&mut self, id: JobId, &Fork { ref branches, needed, next }: &Fork) -> bool {
        self.kernel.jobs[id].next = next;
        branches.iter().for_each(|&start| self.kernel.start_branch(id, start, needed > 0));
        if needed > 0 {
            self.kernel.enter(id, State::Joining { needed, spare: branches.len() as u16 - needed });
        }
        needed > 0
    }

    fn end_branch(&mut self, id: JobId, parent: JobId, ending: Ending) {
        let kernel = &mut self.kernel;
        kernel.jobs[parent].is_degraded |= kernel.jobs[id].is_degraded && ending.is_ok();
        let State::Joining { needed, spare } = &mut kernel.jobs[parent].state else {
            unreachable!("{:?} waits for no branch", kernel.jobs[parent])
        };
        let decides = if ending.is_ok() { *needed == 1 } else { *spare == 0 };
        if decides {
            kernel.follow_branch(parent, id);
        } else {
            *if ending.is_ok() { needed } else { spare } -= 1;
        }
        kernel.disown(id);
        kernel.jobs.remove(id);
        if decides {
            kernel.leave_children_behind(parent);
            match ending {
                Ok(()) => kernel.make_ready(parent),
                Err(failure) => self.fail(parent, failure),
            }
        }
    }
}

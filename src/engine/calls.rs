//! Calls to beans and nested Web requests. Each attempt is a job of its own, which can outlive its caller.

use super::{
    Culprit, Engine,
    clients::backoff,
    job::{Job, State, Thread},
    mechanism::Offer,
    web::BALANCE,
};
use crate::{
    measure::Outcome,
    model::{Call, Instruction, NONE, Target},
    scenario::spec::DomainPolicy,
    units::{Span, Stream},
};

impl<'a> Engine<'a, '_> {
    /// The call that a job is making, and the stream of its present attempt.
    fn call_of(&self, caller: u32) -> (&'a Call, Stream) {
        let job = &self.jobs[caller];
        match &self.model.program.instructions[job.next as usize] {
            Instruction::Call(call) => (call, job.draws.salted(call.salt).fork(job.call_attempts.into())),
            other => unreachable!("a caller is at {other:?} at {} with seed {}", self.now, self.model.plan.seed),
        }
    }

    pub(super) fn attempt_call(&mut self, caller: u32) {
        self.jobs[caller].call_attempts += 1;
        let (call, draws) = self.call_of(caller);
        let Job { flow, is_counted, is_wasted, arrival, next, instance, .. } = self.jobs[caller];
        let slot = self.jobs.insert(Job {
            is_counted,
            is_wasted,
            arrival,
            caller,
            next: next + 1,
            ..Job::new(flow, draws, self.now)
        });
        (self.jobs[caller].state, self.jobs[caller].callee) = (State::Calling, slot);
        if let Some(timeout) = call.policy.timeout {
            self.arm_timeout(slot, timeout);
        }
        let choices = |choice: u32| &self.model.program.choices[choice as usize];
        let queue = match call.target {
            Target::Route(route) => {
                if self.send(slot, route) {
                    self.make_ready(slot);
                }
                return;
            }
            Target::Queue(queue) => queue,
            Target::AnyInstance(choice) => choices(choice)[draws.salted(BALANCE).below(choices(choice).len())],
            Target::AnyDaemon(choice) => self.pick_daemon(choice, instance),
        };
        self.offer(slot, queue);
    }

    fn pick_daemon(&mut self, choice: u32, from_instance: u32) -> u32 {
        let (model, fleet) = (self.model, &self.model.fleet);
        let candidates = &model.program.choices[choice as usize];
        let home =
            fleet.instances.get(from_instance as usize).and_then(|instance| fleet.servers[instance.server].daemon);
        let is_local = |queue: &u32| {
            model.domain_policy == DomainPolicy::Local && Some(model.queues[*queue as usize].daemon) == home
        };
        if model.load_interval == Span::ZERO {
            self.domain.sample(&self.queues);
        }
        self.domain.pick(choice as usize, candidates, candidates.iter().copied().find(is_local), &self.queues)
    }

    fn offer(&mut self, slot: u32, queue: u32) {
        let job = &mut self.jobs[slot];
        job.place = queue;
        let limit = self.model.limits.first_queue + queue;
        match self.queues[queue as usize].offer(self.now, slot, self.model.flows[job.flow as usize].priority) {
            Offer::Started(sharer) => self.start_on_sharer(slot, sharer, Span::ZERO),
            Offer::Queued => self.wait_at(slot, State::InScheduleQueue, limit),
            Offer::Rejected => self.turn_away(slot, Outcome::Rejected),
            Offer::Failed => self.turn_away(slot, Outcome::Failed),
        }
    }

    /// Ends a call that its schedule queue does not hold.
    pub(super) fn turn_away(&mut self, slot: u32, outcome: Outcome) {
        self.account_so_far(slot);
        let job = &self.jobs[slot];
        if job.is_counted && outcome == Outcome::Rejected {
            self.queues[job.place as usize].meter.count_rejection();
        }
        self.fail(slot, outcome, Culprit::Limit(self.model.limits.first_queue + job.place));
    }

    fn start_on_sharer(&mut self, slot: u32, sharer: u32, wait: Span) {
        let job = &mut self.jobs[slot];
        let instance = self.model.queues[job.place as usize].sharers[sharer as usize].instance as u32;
        (job.thread, job.started, job.sharer, job.instance) = (Thread::Scheduled, self.now, sharer, instance);
        if job.is_counted {
            self.queues[job.place as usize].meter.count_start(wait);
        }
        // A client outside any server is served by whichever instance takes its call.
        let caller = job.caller;
        if caller != NONE && self.jobs[caller].instance == NONE {
            self.jobs[caller].served_by = instance;
        }
        self.make_ready(slot);
    }

    #[inline(never)]
    pub(super) fn release_scheduled_thread(&mut self, slot: u32) {
        let job = &self.jobs[slot];
        let queue = &mut self.queues[job.place as usize];
        queue.release(self.now, job.sharer);
        if job.is_wasted && job.is_counted {
            queue.meter.count_waste(self.now - job.started);
        }
        self.advance_queue(job.place as usize);
    }

    pub(super) fn advance_queue(&mut self, queue: usize) {
        while let Some((slot, sharer)) = self.queues[queue].advance(self.now) {
            let wait = self.account(slot);
            self.start_on_sharer(slot, sharer, wait);
        }
    }

    /// Tells a caller how its attempt ended. A failure climbs at most as far as steps are nested.
    #[inline(never)]
    pub(super) fn answer(&mut self, caller: u32, outcome: Outcome, culprit: Culprit) {
        self.jobs[caller].callee = NONE;
        let (call, draws) = self.call_of(caller);
        if outcome == Outcome::Ok {
            self.jobs[caller].next = call.next;
            return self.make_ready(caller);
        }
        match backoff(call.policy.retry, self.jobs[caller].call_attempts, draws) {
            Some(wait) => self.pause(caller, State::CallBackoff, wait),
            None => self.fail(caller, outcome, culprit),
        }
    }

    /// Parts a job from whoever waited for it. It goes on, and all that it does from here on is wasted.
    pub(super) fn abandon(&mut self, mut slot: u32) {
        let job = &mut self.jobs[slot];
        let caller = std::mem::replace(&mut job.caller, NONE);
        (job.is_client, job.timer) = (false, 0);
        if caller != NONE {
            self.jobs[caller].callee = NONE;
        }
        while slot != NONE && self.jobs[slot].state != State::Doomed {
            self.account_so_far(slot);
            self.jobs[slot].is_wasted = true;
            slot = self.jobs[slot].callee;
        }
    }
}

//! A shorter way for plain requests: a URL and one delay, from a client that neither times out nor retries.
//!
//! It uses the same balancer, containers, agenda and job records, and leaves them as the general steps would,
//! so a crash or a slowdown can take over at any point. The audit checks that it changes no result.

use super::{
    Engine,
    agenda::{Entry, Kind},
    job::{Job, State, Thread},
    mechanism::{Admission, Move},
    web::BALANCE,
};
use crate::{
    measure::Outcome,
    model::{Flow, Instruction, Limits, Model, Route},
    scenario::spec::BalancerPolicy,
    units::{Distribution, Span, Stream},
};

#[derive(Clone, Copy)]
pub(super) struct Shortcut<'a> {
    route: &'a Route,
    start: u32,
    time: &'a Distribution,
    salt: u64,
}

impl<'a> Shortcut<'a> {
    /// For each flow, its shortcut if it may take one. The shortcut counts no connections.
    pub fn all(model: &'a Model, is_allowed: bool) -> Vec<Option<Self>> {
        let has_gate = |&(instance, _): &(u32, u32)| {
            model.hierarchy_of(instance as usize).is_some_and(|web| web.max_connections.is_some())
        };
        let is_gated: Vec<bool> = model.routing.farms.iter().map(|farm| farm.members.iter().any(has_gate)).collect();
        let is_allowed = is_allowed && model.balancer.policy != BalancerPolicy::LeastConnections;
        model
            .flows
            .iter()
            .map(|flow| Self::of(model, flow).filter(|way| is_allowed && !is_gated[way.route.farm as usize]))
            .collect()
    }

    fn of(model: &'a Model, flow: &Flow) -> Option<Self> {
        let is_plain = flow.policy.timeout.is_none() && flow.policy.retry.is_none() && !flow.is_closed;
        match &model.program.instructions[flow.start as usize..] {
            [Instruction::Delay { time, salt, .. }, Instruction::End, ..] if is_plain => {
                Some(Self { route: &model.routing.routes[flow.route? as usize], start: flow.start, time, salt: *salt })
            }
            _ => None,
        }
    }
}

impl Engine<'_, '_> {
    /// Nothing may be slow or down.
    #[inline(always)]
    pub(super) fn arrive_plainly(&mut self, flow: u32, key: Stream, shortcut: Shortcut) {
        // Drawn first, so that the draw is under way while the branches below are decided.
        let (now, demand) = (self.now, shortcut.time.sample(key.salted(shortcut.salt)));
        let Some((instance, place)) = self.balancer.pick(shortcut.route, key.salted(BALANCE)) else {
            unreachable!("no instance is down at {now} with seed {}", self.model.plan.seed)
        };
        let (container, slot) = (&mut self.containers[instance as usize], self.jobs.next_slot());
        let admission = container.admit(now, slot, place);
        let client = Job::client(flow, key, now, self.model);
        let job = Job {
            is_plain: true,
            attempts: 1,
            demand,
            next: shortcut.start,
            instance,
            served_by: instance,
            place,
            ..client
        };
        if admission != Admission::Started {
            self.jobs.insert(job);
            return self.take_admission(slot, admission);
        }
        if job.is_counted {
            container.meter(place).count_start(Span::ZERO);
        }
        let (ticket, end) = (self.agenda.ticket(), now + demand);
        let (state, thread, part) = (State::Delaying, Thread::Web, Limits::DELAY);
        self.jobs.insert(Job { state, thread, part, ticket, started: now, next: job.next + 1, ..job });
        self.agenda.add(Entry::new(end, Kind::Delay, ticket, slot));
    }

    #[inline(always)]
    pub(super) fn end_plainly(&mut self, slot: u32) {
        let (now, job) = (self.now, &mut self.jobs[slot]);
        let Job { flow, is_counted, instance, place, since, arrival, .. } = *job;
        job.state = State::Free;
        self.jobs.remove(slot);
        if is_counted {
            self.recorder.spend(flow, Limits::DELAY, now - since);
        }
        self.recorder.end(flow, is_counted, Outcome::Ok, now - arrival, 1);

        let container = &mut self.containers[instance as usize];
        container.release(now, place);
        // One freed thread can start at most one request, and there is no backlog.
        let Some(Move::Started(slot)) = container.advance(now) else { return };
        let job = &mut self.jobs[slot];
        if !job.is_plain || self.events.slowdowns > 0 {
            return self.start_after_waiting(slot);
        }
        if job.is_counted {
            self.recorder.spend(job.flow, job.part, now - job.since);
            container.meter(job.place).count_start(now - job.since);
        }
        let (ticket, end) = (self.agenda.ticket(), now + job.demand);
        (job.state, job.thread, job.part, job.ticket) = (State::Delaying, Thread::Web, Limits::DELAY, ticket);
        (job.started, job.since, job.next) = (now, now, job.next + 1);
        self.agenda.add(Entry::new(end, Kind::Delay, ticket, slot));
    }
}

//! Clients: they arrive, try, retry, see one outcome, and if they are closed users think and come again.

use super::{
    Culprit, Engine,
    agenda::{Entry, Kind},
    arrivals::{self, Arrival, MIX},
    job::{Job, State},
};
use crate::{
    error::{Error, Remedy, Result},
    measure::Outcome,
    model::{Arrivals, Limits, MAX_REQUESTS, NONE, Program},
    scenario::spec::Retry,
    units::{Span, Stream, Time, hash},
};

const THINK: u64 = hash(b"think");
const JITTER: u64 = hash(b"jitter");

/// One counted request, as its client saw it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RequestRow<'a> {
    pub traffic: &'a str,
    pub request: &'a str,
    pub arrival: Time,
    /// `None` for one that is unfinished.
    pub end: Option<Time>,
    pub outcome: Outcome,
    pub attempts: u16,
    pub server: &'a str,
    pub stopped_by: &'a str,
}

/// Notices closed users who go round without the clock moving.
#[derive(Default)]
pub(super) struct UserClock {
    seated: u64,
    /// Requests between two looks at the clock, and how many are left until the next.
    period: u64,
    left: u64,
    last_look: Time,
}

/// The wait before the next attempt, after `attempts` of them; nothing if that was the last.
pub(super) fn backoff(retry: Option<Retry>, attempts: u16, draws: Stream) -> Option<Span> {
    let retry = retry.filter(|retry| u32::from(attempts) < retry.attempts.0)?;
    let growth = retry.multiplier.map_or(1.0, |multiplier| multiplier.0).powi(i32::from(attempts) - 1).min(1e30);
    let share = if retry.jitter { draws.salted(JITTER).unit() } else { 1.0 };
    Some(Span::from_nanos(retry.backoff.nanos() * growth * share))
}

impl Engine<'_, '_> {
    #[inline(always)]
    pub(super) fn arrive_from_source(&mut self) {
        let Arrival { flow, key, row } = self.arrivals.take(self.model);
        self.recorder.arrive();
        match self.shortcuts[flow as usize] {
            Some(shortcut) if row.is_none() && self.events.is_calm() => self.arrive_plainly(flow, key, shortcut),
            _ => {
                let client = Job::client(flow, key, self.now, self.model);
                let slot = self.jobs.insert(Job { replays: row.is_some(), row: row.unwrap_or(0), ..client });
                self.attempt(slot);
            }
        }
    }

    #[inline(never)]
    fn attempt(&mut self, slot: u32) {
        let job = &mut self.jobs[slot];
        let flow = &self.model.flows[job.flow as usize];
        job.attempts += 1;
        job.next = if job.replays { Program::REPLAY } else { flow.start };
        if let Some(timeout) = flow.policy.timeout {
            self.arm_timeout(slot, timeout);
        }
        if let Some(route) = flow.route
            && !self.send(slot, route)
        {
            return;
        }
        self.take_steps(slot);
    }

    /// An attempt has ended, and its job holds nothing.
    #[inline(always)]
    pub(super) fn conclude(&mut self, slot: u32, outcome: Outcome, culprit: Culprit) {
        let job = &mut self.jobs[slot];
        let flow = &self.model.flows[job.flow as usize];
        if outcome != Outcome::Ok
            && let Some(wait) = backoff(flow.policy.retry, job.attempts, job.key.fork(job.attempts.into()))
        {
            (job.timer, job.instance) = (0, NONE);
            return self.pause(slot, State::ClientBackoff, wait);
        }
        self.record(slot, outcome, culprit);
        if flow.is_closed { self.think_again(slot) } else { self.free(slot) }
    }

    #[inline(always)]
    pub(super) fn record(&mut self, slot: u32, outcome: Outcome, culprit: Culprit) {
        let job = &self.jobs[slot];
        self.recorder.end(job.flow, job.is_counted, outcome, self.now - job.arrival, job.attempts);
        if self.log.is_some() && job.is_counted {
            self.write_row(slot, outcome, culprit);
        }
    }

    #[inline(never)]
    fn write_row(&mut self, slot: u32, outcome: Outcome, culprit: Culprit) {
        let (model, job) = (self.model, &self.jobs[slot]);
        let flow = &model.flows[job.flow as usize];
        let instance = |index: u32| model.fleet.instances.get(index as usize).map_or("", |instance| &instance.name);
        let row = RequestRow {
            traffic: &model.sources[flow.source as usize].name,
            request: &model.request_names[flow.request as usize],
            arrival: job.arrival,
            end: (outcome != Outcome::Unfinished).then_some(self.now),
            outcome,
            attempts: job.attempts,
            server: instance(job.served_by),
            stopped_by: match culprit {
                Culprit::Nobody => "",
                Culprit::Limit(limit) => &model.limits.all[limit as usize].name,
                Culprit::Instance(index) => instance(index),
                Culprit::Balancer => "balancer",
            },
        };
        self.log.iter_mut().for_each(|log| log(row));
    }

    /// Rests a job between attempts, or a user between requests.
    pub(super) fn pause(&mut self, slot: u32, state: State, wait: Span) {
        let (job, ticket) = (&mut self.jobs[slot], self.agenda.ticket());
        (job.state, job.ticket, job.part, job.since) = (state, ticket, Limits::BACKOFF, self.now);
        self.watch.backing_off += u32::from(state == State::ClientBackoff);
        self.agenda.add(Entry::new(self.now + wait, Kind::Retry, ticket, slot));
    }

    pub(super) fn end_pause(&mut self, slot: u32, ticket: u32) {
        let Job { state, flow, key, .. } = self.jobs[slot];
        match state {
            _ if self.jobs[slot].ticket != ticket => {}
            State::CallBackoff => {
                self.account(slot);
                self.attempt_call(slot);
            }
            State::ClientBackoff => {
                self.account(slot);
                self.watch.backing_off -= 1;
                let job = &mut self.jobs[slot];
                (job.state, job.draws, job.served_by) = (State::Ready, key.fork(job.attempts.into()), NONE);
                self.attempt(slot);
            }
            State::Thinking => {
                self.jobs[slot] = Job::client(flow, key, self.now, self.model);
                self.recorder.arrive();
                self.attempt(slot);
            }
            _ => {}
        }
    }

    pub(super) fn seat_users(&mut self) -> Result<()> {
        let mut seated = 0;
        for (index, source) in self.model.sources.iter().enumerate() {
            let Arrivals::Closed { users, .. } = source.arrivals else { continue };
            seated += users;
            if seated > self.max_in_flight as u64 {
                let cause = format!(
                    "traffic.{}.users makes {seated} users, over the limit of {} requests in flight",
                    source.name, self.max_in_flight
                );
                return Err(Error::unfinished(cause)
                    .fix("use a rate in their place")
                    .or_else_try(Remedy::RaiseMaxInFlight));
            }
            let stream = arrivals::stream_of(self.model, self.replication, source);
            for user in 0..users {
                let slot = self.jobs.insert(Job::default());
                self.think(slot, index, stream.fork(user));
            }
        }
        let period = (10 * seated).max(1 << 20);
        self.users = UserClock { seated, period, left: period, last_look: Time::ZERO };
        Ok(())
    }

    /// Has the user in `slot` think, and then send the request whose stream is `key`.
    fn think(&mut self, slot: u32, source: usize, key: Stream) {
        let source = &self.model.sources[source];
        let Arrivals::Closed { think, .. } = &source.arrivals else { return };
        let wait = think.sample(key.salted(THINK));
        if self.now + wait > self.model.plan.duration {
            return self.free(slot);
        }
        self.jobs[slot] = Job::new(source.pick(key.salted(MIX)), key, self.now);
        self.pause(slot, State::Thinking, wait);
    }

    #[inline(never)]
    fn think_again(&mut self, slot: u32) {
        let (plan, job) = (&self.model.plan, &self.jobs[slot]);
        let source = self.model.flows[job.flow as usize].source as usize;
        self.think(slot, source, job.key.nth(1));
        self.users.left -= 1;
        if self.users.left > 0 {
            return;
        }
        let pace = self.users.period as f64 / (self.now - self.users.last_look).nanos();
        (self.users.left, self.users.last_look) = (self.users.period, self.now);
        let projected = pace * Span(plan.duration.0).nanos() * f64::from(plan.replications);
        // No real user comes round ten times a millisecond.
        let is_spinning = self.users.seated as f64 / pace < 1e5;
        if projected > if is_spinning { 1e9 } else { MAX_REQUESTS } {
            let name = &self.model.sources[source].name;
            let cause = format!(
                "the clock has all but stopped advancing at {}: the users of traffic.{name} get their outcome at once, and \
                 traffic.{name}.think gives them next to no pause",
                self.now
            );
            self.stop(
                Error::unfinished(cause)
                    .fix(r#"give them time to think, such as think = "10ms", or queues with room for them all"#),
            );
        }
    }
}

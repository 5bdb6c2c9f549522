//! Timeouts that are running. Most never fire, so they stay out of the event queue: each length of timeout has a
//! list, which is in order of time by itself, and only the front of each list is scheduled.

use super::{
    event_queue::{Event, EventQueue, Key, Ticket},
    job::State,
    jobs::Jobs,
};
use crate::{
    engine::mechanism::JobId,
    model::{Covers, Timeout, TimeoutId, Timeouts},
    units::{IdVec, Time},
};
use std::{collections::VecDeque, mem};

pub(super) struct Deadlines(IdVec<TimeoutId, List>);

struct List {
    timeout: Timeout,
    deadlines: VecDeque<Deadline>,
    is_scheduled: bool,
    /// The length at which the deadlines of finished jobs are next removed.
    prune_at: usize,
}

#[derive(Clone, Copy)]
struct Deadline {
    at: Time,
    job: JobId,
    ticket: Ticket,
}

impl Deadline {
    fn still_applies(&self, covers: Covers, jobs: &Jobs) -> bool {
        let job = &jobs[self.job];
        match covers {
            Covers::Attempt => job.deadline == Some(self.ticket),
            Covers::Wait => matches!(job.state, State::Queued { deadline, .. } if deadline == Some(self.ticket)),
        }
    }
}

impl List {
    #[inline(never)]
    fn prune(&mut self, jobs: &Jobs) {
        // A vector is filtered faster than a deque, and neither conversion allocates.
        let (mut deadlines, covers) = (Vec::from(mem::take(&mut self.deadlines)), self.timeout.covers);
        deadlines.retain(|deadline| deadline.still_applies(covers, jobs));
        (self.prune_at, self.deadlines) = (2 * deadlines.len() + 1024, deadlines.into());
    }
}

#[inline(never)]
fn schedule(events: &mut EventQueue, id: TimeoutId, at: Time, ticket: Ticket) {
    events.push(Key::new(at, Event::Deadline(id), ticket));
}

impl Deadlines {
    pub fn new(timeouts: &Timeouts) -> Self {
        let list = |timeout| List { timeout, deadlines: VecDeque::new(), is_scheduled: false, prune_at: 0 };
        Self(timeouts.iter().map(list).collect())
    }

    /// Returns the ticket that the job must keep for the timeout to apply.
    #[inline(always)]
    pub fn start(&mut self, now: Time, id: TimeoutId, job: JobId, jobs: &Jobs, events: &mut EventQueue) -> Ticket {
        let list = &mut self.0[id];
        if list.deadlines.len() >= list.prune_at {
            list.prune(jobs);
        }
        let (at, ticket) = (now + list.timeout.after, events.next_ticket());
        list.deadlines.push_back(Deadline { at, job, ticket });
        if !mem::replace(&mut list.is_scheduled, true) {
            schedule(events, id, at, ticket);
        }
        ticket
    }

    /// Handles `Event::Deadline`. Returns the job whose time has run out, if there is one, and for what.
    pub fn expire(
        &mut self,
        now: Time,
        id: TimeoutId,
        jobs: &Jobs,
        events: &mut EventQueue,
    ) -> Option<(JobId, Covers)> {
        let list = &mut self.0[id];
        let covers = list.timeout.covers;
        while list.deadlines.pop_front_if(|deadline| !deadline.still_applies(covers, jobs)).is_some() {}
        let due = list.deadlines.pop_front_if(|deadline| deadline.at == now);
        list.is_scheduled = !list.deadlines.is_empty();
        if let Some(next) = list.deadlines.front() {
            schedule(events, id, next.at, next.ticket);
        }
        due.map(|deadline| (deadline.job, covers))
    }
}

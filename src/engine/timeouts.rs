//! Timeouts. Most never fire, so they wait in lines of their own, and only each line's front is on the agenda.

use super::{
    Culprit, Engine,
    agenda::{Entry, Kind},
    job::{Job, Slab, State, Thread},
};
use crate::{
    measure::Outcome,
    model::{NONE, Timeout},
    units::Time,
};
use std::collections::VecDeque;

/// The deadlines of one length of timeout, which are therefore in order.
pub(super) struct Line {
    timeout: Timeout,
    /// A deadline, a job, and the ticket that the job must still hold.
    deadlines: VecDeque<(Time, u32, u32)>,
    is_on_agenda: bool,
    /// The length at which stale deadlines are next swept out.
    sweep_at: usize,
}

impl Line {
    pub fn new(timeout: Timeout) -> Self {
        Self { timeout, deadlines: VecDeque::new(), is_on_agenda: false, sweep_at: 0 }
    }
}

fn is_live(timeout: Timeout, jobs: &Slab<Job>, &(_, slot, ticket): &(Time, u32, u32)) -> bool {
    let job = &jobs[slot];
    if timeout.of_pool { job.state == State::InPoolQueue && job.ticket == ticket } else { job.timer == ticket }
}

impl Engine<'_, '_> {
    /// Starts the timeout of the job's attempt, or of its wait for a pool.
    #[inline(never)]
    pub(super) fn arm_timeout(&mut self, slot: u32, index: u32) {
        let (line, job) = (&mut self.timeouts[index as usize], &mut self.jobs[slot]);
        if !line.timeout.of_pool {
            job.timer = self.agenda.ticket();
        }
        let (deadline, ticket) =
            (self.now + line.timeout.after, if line.timeout.of_pool { job.ticket } else { job.timer });
        if line.deadlines.len() >= line.sweep_at {
            line.deadlines.retain(|entry| is_live(line.timeout, &self.jobs, entry));
            line.sweep_at = 2 * line.deadlines.len() + 256;
        }
        line.deadlines.push_back((deadline, slot, ticket));
        if !std::mem::replace(&mut line.is_on_agenda, true) {
            self.agenda.add(Entry::new(deadline, Kind::Timeout, ticket, index));
        }
    }

    pub(super) fn time_out(&mut self, index: u32) {
        let line = &mut self.timeouts[index as usize];
        let is_stale = |entry: &mut _| !is_live(line.timeout, &self.jobs, entry);
        while line.deadlines.pop_front_if(is_stale).is_some() {}
        let due = line.deadlines.pop_front_if(|(deadline, ..)| *deadline == self.now);
        line.is_on_agenda = !line.deadlines.is_empty();
        if let Some(&(deadline, _, ticket)) = line.deadlines.front() {
            self.agenda.add(Entry::new(deadline, Kind::Timeout, ticket, index));
        }
        let (Some((_, slot, _)), of_pool) = (due, line.timeout.of_pool) else { return };
        let (job, culprit) = (self.jobs[slot], self.whereabouts(slot));
        if of_pool || job.is_client && job.instance == NONE {
            // The job itself gives up: one that waits for a pool, or a client outside any server.
            self.account_so_far(slot);
            self.leave_pool_queue(slot);
            if job.callee != NONE {
                self.abandon(job.callee);
            }
            self.fail(slot, Outcome::TimedOut, culprit);
        } else if job.is_client {
            self.abandon(slot);
            let client = self.jobs.insert(Job { thread: Thread::None, callee: NONE, frame: NONE, ..job });
            self.conclude(client, Outcome::TimedOut, culprit);
        } else {
            self.abandon(slot);
            self.answer(job.caller, Outcome::TimedOut, culprit);
        }
    }

    /// The last job in the chain of calls that begins at `slot`.
    fn deepest(&self, mut slot: u32) -> u32 {
        while self.jobs[slot].callee != NONE {
            slot = self.jobs[slot].callee;
        }
        slot
    }

    /// The limit at which a job, or its deepest callee, waits; or else the instance that it runs on.
    pub(super) fn whereabouts(&self, slot: u32) -> Culprit {
        let slot = self.deepest(slot);
        let (job, limits) = (&self.jobs[slot], &self.model.limits);
        match job.state {
            State::InBacklog => Culprit::Limit(limits.containers[job.instance as usize]),
            State::InWebQueue => Culprit::Limit(limits.containers[job.instance as usize] + job.place),
            State::InScheduleQueue => Culprit::Limit(limits.first_queue + job.place),
            State::InPoolQueue => Culprit::Limit(self.first_pool + self.awaited_pool(slot).1),
            _ => Culprit::Instance(job.instance),
        }
    }
}

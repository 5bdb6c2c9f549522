//! A job's way through its instructions, and its end.

use super::{
    Culprit, Engine,
    agenda::{Entry, Kind},
    job::{Frame, State, Thread},
};
use crate::{
    measure::Outcome,
    model::{Arrivals, Instruction, Limits, NONE},
    units::{Span, Time, hash},
};

const NEXT_REPETITION: u64 = hash(b"repetition");

impl Engine<'_, '_> {
    /// Takes steps until the job has to wait, or ends.
    #[inline(always)]
    pub(super) fn take_steps(&mut self, slot: u32) {
        let job = &mut self.jobs[slot];
        // Nearly every request begins with a delay or ends after one.
        match &self.model.program.instructions[job.next as usize] {
            Instruction::Delay { time, salt, part } => {
                job.next += 1;
                let nanos = time.draw(job.draws.salted(*salt));
                self.delay(slot, nanos, *part);
            }
            Instruction::End => self.end(slot, Outcome::Ok, Culprit::Nobody),
            _ => self.take_other_steps(slot, false),
        }
    }

    /// `has_turn` is for a deferred job, whose first step need not wait again.
    #[inline(never)]
    pub(super) fn take_other_steps(&mut self, slot: u32, mut has_turn: bool) {
        loop {
            let job = &mut self.jobs[slot];
            let instruction = &self.model.program.instructions[job.next as usize];
            if matches!(instruction, Instruction::Acquire { .. } | Instruction::Call(_))
                && !std::mem::take(&mut has_turn)
                && (!self.deferred.is_empty() || self.agenda.has_work_due(self.now))
            {
                return self.deferred.push_back(slot);
            }
            job.next += 1;
            match *instruction {
                Instruction::Delay { ref time, salt, part } => {
                    let nanos = time.draw(job.draws.salted(salt));
                    return self.delay(slot, nanos, part);
                }
                Instruction::Cpu { ref time, salt } => {
                    let nanos = time.draw(job.draws.salted(salt));
                    return self.compute(slot, nanos);
                }
                Instruction::Replay => {
                    let source = &self.model.sources[self.model.flows[job.flow as usize].source as usize];
                    let Arrivals::Trace { trace, .. } = &source.arrivals else { continue };
                    let service = trace.rows[job.row as usize].service.unwrap_or_default();
                    return self.delay(slot, service.nanos(), Limits::DELAY);
                }
                Instruction::Acquire { pool } => {
                    if !self.acquire(slot, pool) {
                        return;
                    }
                }
                Instruction::Release => self.leave_frame(slot),
                Instruction::Call(_) => {
                    (job.next, job.call_attempts) = (job.next - 1, 0);
                    return self.attempt_call(slot);
                }
                Instruction::Maybe { probability, salt, otherwise } => {
                    if job.draws.salted(salt).unit() >= probability {
                        job.next = otherwise;
                    }
                }
                Instruction::Repeat { times } => {
                    job.frame =
                        self.frames.insert(Frame { outer: job.frame, pool: NONE, value: times, since: Time::ZERO });
                }
                Instruction::Again { from } => {
                    job.draws = job.draws.salted(NEXT_REPETITION);
                    let left = &mut self.frames[job.frame].value;
                    *left -= 1;
                    if *left > 0 { job.next = from } else { self.leave_frame(slot) }
                }
                Instruction::End => return self.end(slot, Outcome::Ok, Culprit::Nobody),
            }
        }
    }

    #[inline(always)]
    pub(super) fn delay(&mut self, slot: u32, nanos: f64, part: u32) {
        let end = self.now + self.slowed(slot, nanos);
        let (job, ticket) = (&mut self.jobs[slot], self.agenda.ticket());
        (job.state, job.ticket, job.part, job.since) = (State::Delaying, ticket, part, self.now);
        self.agenda.add(Entry::new(end, Kind::Delay, ticket, slot));
    }

    #[inline(always)]
    pub(super) fn end_delay(&mut self, slot: u32, ticket: u32) {
        let job = &self.jobs[slot];
        if job.ticket != ticket || job.state != State::Delaying {
            return;
        }
        if job.is_plain { self.end_plainly(slot) } else { self.go_on_after_delay(slot) }
    }

    #[inline(never)]
    fn go_on_after_delay(&mut self, slot: u32) {
        self.account(slot);
        self.take_steps(slot);
    }

    /// Counts the time since the job's last change towards its part, and returns that time.
    #[inline(always)]
    pub(super) fn account(&mut self, slot: u32) -> Span {
        let job = &mut self.jobs[slot];
        let time = self.now - std::mem::replace(&mut job.since, self.now);
        if job.is_counted && !job.is_wasted {
            self.recorder.spend(job.flow, job.part, time);
        }
        time
    }

    /// Like `account`, for a job that is cut short in whatever state it is in. Its wait may go on.
    pub(super) fn account_so_far(&mut self, slot: u32) {
        let since = self.jobs[slot].since;
        match self.jobs[slot].state {
            State::Calling | State::Ready | State::Doomed => {}
            State::Computing => _ = self.account_cpu(slot),
            _ => _ = self.account(slot),
        }
        self.jobs[slot].since = since;
    }

    /// Makes the job wait at `limit`.
    #[inline(always)]
    pub(super) fn wait_at(&mut self, slot: u32, state: State, limit: u32) {
        let job = &mut self.jobs[slot];
        (job.state, job.part, job.since) = (state, self.model.limits.all[limit as usize].part, self.now);
    }

    #[inline(always)]
    pub(super) fn make_ready(&mut self, slot: u32) {
        self.jobs[slot].state = State::Ready;
        self.ready.push_back((slot, NONE));
    }

    #[inline(never)]
    pub(super) fn reject(&mut self, slot: u32, limit: u32) {
        self.fail(slot, Outcome::Rejected, Culprit::Limit(limit));
    }

    /// Ends a job badly, and with it each caller that will not try again.
    #[inline(never)]
    pub(super) fn fail(&mut self, slot: u32, outcome: Outcome, culprit: Culprit) {
        self.end(slot, outcome, culprit);
    }

    /// Frees what the job holds, for those who wait, and then tells its client or its caller.
    #[inline(always)]
    fn end(&mut self, slot: u32, outcome: Outcome, culprit: Culprit) {
        while self.jobs[slot].frame != NONE {
            self.leave_frame(slot);
        }
        match std::mem::take(&mut self.jobs[slot].thread) {
            Thread::Web => self.release_web_thread(slot),
            Thread::Scheduled => self.release_scheduled_thread(slot),
            Thread::None => {}
        }
        if self.jobs[slot].is_client {
            return self.conclude(slot, outcome, culprit);
        }
        let caller = self.jobs[slot].caller;
        self.free(slot);
        if caller != NONE {
            self.answer(caller, outcome, culprit);
        }
    }
}

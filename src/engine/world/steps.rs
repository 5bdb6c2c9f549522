//! A job's way through its instructions, and its end.

use super::World;
use crate::{
    engine::{
        kernel::{Ending, Failure, Frame, Job, Owner, Request, State, StoppedBy, Thread, Ticket},
        mechanism::JobId,
        subsystem::{Evicted, Grant, Resume},
    },
    model::{Arrivals, Instruction, Model, PartId, Uses, Work},
    units::{Id, Span, hash},
};

const NEXT_REPETITION: u64 = hash(b"repetition");

impl World<'_, '_> {
    /// Takes steps until the job has to wait, or ends.
    #[inline(always)]
    pub(super) fn run(&mut self, id: JobId) {
        let job = &mut self.kernel.jobs[id];
        // The most common step is taken without a call.
        if let Instruction::Delay { time, salt, part } = &self.kernel.model.program.instructions[job.next] {
            job.next = job.next.next();
            let nanos = time.draw(job.draws.salted(*salt));
            self.delay(id, nanos, *part);
        } else {
            self.run_steps(id, false);
        }
    }

    /// `has_turn` is for a job that was deferred, whose first step must not be deferred again.
    #[inline(never)]
    pub(super) fn run_steps(&mut self, id: JobId, mut has_turn: bool) {
        let model = self.kernel.model;
        loop {
            let here = self.kernel.jobs[id].next;
            let instruction = &model.program.instructions[here];
            let asks_for_slot = matches!(instruction, Instruction::Acquire { .. } | Instruction::Call(_));
            if asks_for_slot && !std::mem::take(&mut has_turn) && self.kernel.defer(id) {
                return;
            }
            let job = &mut self.kernel.jobs[id];
            job.next = here.next();
            match *instruction {
                Instruction::Delay { ref time, salt, part } => {
                    let nanos = time.draw(job.draws.salted(salt));
                    return self.delay(id, nanos, part);
                }
                Instruction::Work(ref work) => return self.work(id, work),
                Instruction::Acquire { pool } => match self.resources.pools.acquire(&mut self.kernel, id, pool) {
                    Ok(Grant::Now) => {}
                    Ok(Grant::Later) => return,
                    Err(failure) => return self.fail(id, failure),
                },
                Instruction::Release => match self.kernel.jobs.pop_frame(id) {
                    Some(Frame::Slot(slot)) => self.resources.pools.release(&mut self.kernel, id, slot),
                    other => unreachable!("{other:?} is no slot"),
                },
                Instruction::Parallel(ref fork) => {
                    if self.fork(id, fork) {
                        return;
                    }
                }
                Instruction::TakeToken { limiter } => {
                    if let Err(failure) = self.guards.take_token(&mut self.kernel, id, limiter) {
                        return self.fail(id, failure);
                    }
                }
                Instruction::Fail => {
                    let stopped_by = job.instance.map_or(StoppedBy::Nothing, StoppedBy::Instance);
                    return self.fail(id, Failure::failed(stopped_by));
                }
                Instruction::Try { fallback } => self.kernel.jobs.push_frame(id, Frame::Fallback(fallback)),
                Instruction::EndTry { next } => {
                    job.next = next;
                    self.close_frame(id, Ok(()));
                }
                Instruction::Call(_) => {
                    job.next = here;
                    return self.begin_call(id, 1);
                }
                Instruction::Maybe { probability, salt, otherwise } => {
                    if job.draws.salted(salt).unit() >= probability {
                        job.next = otherwise;
                    }
                }
                Instruction::Repeat { times } => {
                    self.kernel.jobs.push_frame(id, Frame::Loop { repetitions_left: times - 1 })
                }
                Instruction::Again { from } => {
                    job.draws = job.draws.salted(NEXT_REPETITION);
                    if let Some(Frame::Loop { repetitions_left: left @ 1.. }) = self.kernel.jobs.innermost_frame(id) {
                        *left -= 1;
                        self.kernel.jobs[id].next = from;
                    } else {
                        self.close_frame(id, Ok(()));
                    }
                }
                Instruction::End => return self.end(id, Ok(())),
            }
        }
    }

    #[inline(always)]
    fn delay(&mut self, id: JobId, nanos: f64, part: PartId) {
        let length = self.slowdowns.apply(&self.kernel, id, nanos);
        self.kernel.delay(id, length, part);
    }

    #[inline(always)]
    fn work(&mut self, id: JobId, work: &Work) {
        let job = &self.kernel.jobs[id];
        let whole = match &work.time {
            Some(time) => time.draw(job.draws.salted(work.salt)),
            None => replayed_service(self.kernel.model, job.request).nanos(),
        };
        let demand = self.slowdowns.apply(&self.kernel, id, whole * work.factor);
        match work.uses {
            Uses::Cpu => self.resources.cpus.compute(&mut self.kernel, id, demand),
            Uses::Nothing(part) => self.kernel.delay(id, demand, part),
            Uses::ContendedPool(part) => self.resources.pools.contend(&mut self.kernel, id, demand, part),
        }
    }

    /// Handles `Event::DelayEnds`.
    #[inline(always)]
    pub(super) fn end_delay(&mut self, id: JobId, ticket: Ticket) {
        let Job { state: State::Delaying { ticket: own, part }, since, next, .. } = self.kernel.jobs[id] else {
            return;
        };
        if own != ticket {
            return;
        }
        self.kernel.spend(id, part, self.kernel.now() - since);
        if self.pauses.hold(&mut self.kernel, id, Resume::NextStep) {
            return;
        }
        // Most delays are their job's last step, so the end is taken without a call.
        if let Instruction::End = self.kernel.model.program.instructions[next] {
            self.end(id, Ok(()));
        } else {
            self.kernel.jobs[id].state = State::Ready;
            self.run_steps(id, false);
        }
    }

    /// Ends the job's innermost frame, and returns it.
    #[inline(always)]
    fn close_frame(&mut self, id: JobId, ending: Ending) -> Option<Frame> {
        let frame = self.kernel.jobs.pop_frame(id)?;
        match frame {
            Frame::Slot(slot) => self.resources.pools.release(&mut self.kernel, id, slot),
            Frame::Call(call) => self.give_up_call(id, call, ending),
            Frame::Loop { .. } | Frame::Fallback(_) => {}
        }
        Some(frame)
    }

    /// A step has ended badly. The job goes on in the nearest fallback, or else ends.
    #[inline(never)]
    pub(super) fn fail(&mut self, id: JobId, failure: Failure) {
        if self.pauses.hold(&mut self.kernel, id, Resume::Fail(failure)) {
            return;
        }
        while let Some(frame) = self.close_frame(id, Err(failure)) {
            if let Frame::Fallback(fallback) = frame {
                let job = &mut self.kernel.jobs[id];
                (job.next, job.is_degraded) = (fallback, true);
                return self.kernel.make_ready(id);
            }
        }
        self.abort(id, failure);
    }

    /// Ends a job badly, and with it each caller that will not go on. That recurses as deep as steps are nested.
    #[inline(never)]
    pub(super) fn abort(&mut self, id: JobId, failure: Failure) {
        while self.close_frame(id, Err(failure)).is_some() {}
        self.end(id, Err(failure));
    }

    pub(super) fn fail_all(&mut self, evicted: Evicted) {
        evicted.into_iter().for_each(|(id, failure)| self.abort(id, failure));
    }

    /// A call holds its bean's instance until it ends.
    #[cold]
    #[inline(never)]
    fn close_last_frames(&mut self, id: JobId) {
        while self.close_frame(id, Ok(())).is_some() {}
    }

    /// Frees what the job holds, so that waiting jobs get it first, and then tells the job's owner. A job that ends badly
    /// has closed its frames.
    #[inline(always)]
    fn end(&mut self, id: JobId, ending: Ending) {
        if self.kernel.jobs[id].has_frames() {
            self.close_last_frames(id);
        }
        let kernel = &mut self.kernel;
        let (mut started, since) = (None, kernel.jobs[id].thread_since);
        match kernel.jobs[id].thread.take() {
            Some(Thread::Web { level }) => {
                started = Some(since);
                self.resources.web.release(kernel, id, level, since)
            }
            Some(Thread::Scheduled { queue, sharer }) => self.resources.ctm.release(kernel, id, queue, sharer, since),
            None => {}
        }
        match kernel.jobs[id].owner {
            Owner::Client(client) => self.end_client_attempt(id, client, ending, started),
            Owner::Parent { job: parent, .. } => self.end_child(id, parent, ending),
            Owner::Nobody => kernel.jobs.remove(id),
        }
    }
}

/// The service time in the request's row of its trace.
fn replayed_service(model: &Model, request: Request) -> Span {
    match (&model.sources[model.flows[request.flow].source].arrivals, request.origin) {
        (Arrivals::Trace { trace, .. }, Some(row)) => trace.rows[row.index()].service.unwrap_or_default(),
        _ => unreachable!("only a request with a row is replayed"),
    }
}

//! What all subsystems share: the clock, the event queue, the jobs, and the account of where their time goes.

mod deadlines;
mod event_queue;
mod job;
mod jobs;
mod ledgers;

pub(super) use crate::measure::StoppedBy;
pub(crate) use event_queue::MAX_JOBS;
pub(super) use event_queue::{Event, Key, Ticket};
pub(super) use job::{
    CallFrame, Client, Ending, Failure, Frame, Job, OriginId, Owner, Request, Sender, Slot, State, Thread, ended,
};

use super::{
    collections::ShortQueue,
    mechanism::{JobId, Position},
};
use crate::{
    measure::{Gauge, Recorder},
    model::{Address, Covers, LimitId, Model, PartId, TimeoutId},
    units::{Span, Time},
};
use deadlines::Deadlines;
use event_queue::EventQueue;
use jobs::Jobs;
use ledgers::{LedgerId, Ledgers};
use std::{collections::VecDeque, hint::cold_path};

pub(super) struct Kernel<'a> {
    pub model: &'a Model,
    pub jobs: Jobs,
    pub recorder: Recorder<'a>,
    /// The jobs in all queues together, so that nobody has to add up the limits' own counts.
    pub waiting: Gauge,
    now: Time,
    events: EventQueue,
    deadlines: Deadlines,
    ledgers: Ledgers,
    /// Jobs that go on at this instant, in order. A list, because calling into them could recurse without bound.
    ready: ShortQueue<JobId>,
    /// Jobs that are about to ask for a thread or a slot, and first let all work of this instant free what it holds.
    deferred: VecDeque<JobId>,
    /// Abandoned jobs that wait in a queue which drops such jobs.
    to_drop: VecDeque<JobId>,
}

impl<'a> Kernel<'a> {
    pub fn new(model: &'a Model, with_series: bool) -> Self {
        Self {
            model,
            jobs: Jobs::default(),
            recorder: Recorder::new(model, with_series),
            waiting: Gauge::default(),
            now: Time::ZERO,
            events: EventQueue::default(),
            deadlines: Deadlines::new(&model.program.timeouts),
            ready: ShortQueue::default(),
            deferred: VecDeque::new(),
            to_drop: VecDeque::new(),
            ledgers: Ledgers::new(),
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Time {
        self.now
    }

    #[inline(never)]
    pub fn schedule(&mut self, at: Time, event: Event) {
        self.schedule_inline(at, event);
    }

    /// The same without a call, for an event that most requests have.
    #[inline(always)]
    pub fn schedule_inline(&mut self, at: Time, event: Event) {
        assert!(at >= self.now, "{event:?} is in the past at {} with seed {}", self.now, self.model.plan.seed);
        self.events.push(Key::new(at, event, Ticket::NONE));
    }

    /// The next event in the queue, or `Key::END`.
    #[inline(always)]
    pub fn peek(&mut self) -> Key {
        self.events.peek()
    }

    /// Removes the event that `peek` just returned, and moves the clock to it.
    #[inline(always)]
    pub fn take_event(&mut self, key: Key) {
        self.events.pop();
        self.now = key.time();
    }

    /// Moves the clock to an arrival, which is not in the queue.
    #[inline(always)]
    pub fn take_arrival(&mut self, key: Key) {
        self.now = key.time();
    }

    #[inline(always)]
    pub fn make_ready(&mut self, id: JobId) {
        self.jobs[id].state = State::Ready;
        self.ready.push_back(id);
    }

    /// Ends a job after those that are ready already. Its end can free a caller's thread, and so move further jobs.
    pub fn refuse_soon(&mut self, id: JobId, failure: Failure) {
        self.jobs[id].state = State::Refused(failure);
        self.ready.push_back(id);
    }

    #[inline(always)]
    pub fn pop_ready(&mut self) -> Option<JobId> {
        self.ready.pop_front()
    }

    /// Makes a job wait for its turn to ask for a thread or a slot, if it has to. Returns whether it does.
    #[inline(always)]
    pub fn defer(&mut self, id: JobId) -> bool {
        let must_wait = self.has_deferred() || self.events.has_work_due(self.now);
        if must_wait {
            self.deferred.push_back(id);
        }
        must_wait
    }

    #[inline(always)]
    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// The next deferred job, once no more work ends at this instant.
    #[inline(always)]
    pub fn pop_deferred(&mut self) -> Option<JobId> {
        self.deferred.pop_front_if(|_| !self.events.has_work_due(self.now))
    }

    /// Puts a job into a state in which time passes.
    #[inline(always)]
    pub fn enter(&mut self, id: JobId, state: State) {
        let job = &mut self.jobs[id];
        (job.state, job.since) = (state, self.now);
    }

    /// Begins a delay step, whose time counts towards `part`.
    #[inline(always)]
    pub fn delay(&mut self, id: JobId, length: Span, part: PartId) {
        let ticket = self.events.next_ticket();
        self.enter(id, State::Delaying { ticket, part });
        self.events.push(Key::new(self.now + length, Event::DelayEnds(id), ticket));
    }

    /// Begins a wait that `Event::SleepEnds` ends.
    pub fn sleep(&mut self, id: JobId, length: Span, state: impl FnOnce(Ticket) -> State) {
        let ticket = self.events.next_ticket();
        self.enter(id, state(ticket));
        self.events.push(Key::new(self.now + length, Event::SleepEnds(id), ticket));
    }

    /// Begins a job's wait in the queue of `limit`, with that queue's timeout.
    #[inline(always)]
    pub fn wait_in_queue(&mut self, id: JobId, limit: LimitId, position: Position) {
        let deadline = self.model.limits.all[limit].queue.timeout.map(|timeout| self.start_timeout(id, timeout));
        self.enter(id, State::Queued { limit, position, deadline });
        self.waiting.rise(self.now);
    }

    /// Ends the wait of a job that a subsystem has taken out of its queue, and returns how long that was.
    #[inline(always)]
    pub fn end_wait(&mut self, id: JobId) -> Span {
        self.waiting.fall(self.now);
        self.account_wait(id)
    }

    /// Gives the job this long to answer its owner.
    #[inline(always)]
    pub fn set_deadline(&mut self, id: JobId, timeout: TimeoutId) {
        self.jobs[id].deadline = Some(self.start_timeout(id, timeout));
    }

    #[inline(always)]
    fn start_timeout(&mut self, id: JobId, timeout: TimeoutId) -> Ticket {
        self.deadlines.start(self.now, timeout, id, &self.jobs, &mut self.events)
    }

    /// Handles `Event::Deadline`. Returns the job whose time has run out, if there is one, and for what.
    pub fn expire(&mut self, timeout: TimeoutId) -> Option<(JobId, Covers)> {
        self.deadlines.expire(self.now, timeout, &self.jobs, &mut self.events)
    }

    /// Counts the time that a job has spent in its state towards "where the time went". Call this once, when the
    /// state ends or the job's client stops waiting. Returns that time, less any CPU time in it.
    pub fn account(&mut self, id: JobId) -> Span {
        let Job { state, since, .. } = self.jobs[id];
        match state {
            State::Delaying { part, .. } | State::Contending { part, .. } => self.spend(id, part, self.now - since),
            State::Queued { .. } => self.account_wait(id),
            State::Backoff { .. } => self.spend(id, PartId::BACKOFF, self.now - since),
            State::Knocking { .. } => self.spend(id, self.model.limits.all[self.knocked_at(id)].part, self.now - since),
            State::Paused => self.spend(id, PartId::PAUSE, self.now - since),
            State::Computing { cpu, demand } => self.account_cpu(id, cpu, demand),
            // A caller's time is counted by its child, and no client waits during the other states.
            State::Calling { .. } | State::Joining { .. } | State::Thinking { .. } => Span::ZERO,
            State::Free | State::Ready | State::Refused(_) | State::Doomed => Span::ZERO,
        }
    }

    /// `account` for a job that is known to be in a queue. It saves a jump that the processor cannot predict.
    #[inline(always)]
    fn account_wait(&mut self, id: JobId) -> Span {
        let Job { state: State::Queued { limit, .. }, since, .. } = self.jobs[id] else {
            unreachable!("the job is in no queue")
        };
        self.spend(id, self.model.limits.all[limit].part, self.now - since)
    }

    /// `account` for a job in a cpu step.
    #[inline(always)]
    pub fn account_cpu(&mut self, id: JobId, cpu: Option<LimitId>, demand: Span) -> Span {
        let time = self.now - self.jobs[id].since;
        let work = self.spend(id, PartId::CPU, demand.min(time));
        // On a CPU without a limit, only a pause makes a step take longer.
        let lost_to = cpu.map_or(PartId::PAUSE, |cpu| self.model.limits.all[cpu].part);
        self.spend(id, lost_to, Span(time.0 - work.0))
    }

    /// The `max_connections` in front of which a job is `Knocking`.
    fn knocked_at(&self, id: JobId) -> LimitId {
        let container = self.jobs[id].instance.and_then(|instance| self.model.limits.containers[instance].as_ref());
        container.and_then(|container| container.connections).expect("only a full backlog makes a job knock")
    }

    /// Counts `time` towards `part`, if a counted request's client is still waiting for this job. Returns `time`.
    #[inline(always)]
    pub fn spend(&mut self, id: JobId, part: PartId, time: Span) -> Span {
        let job = &self.jobs[id];
        if job.is_counted && !job.is_wasted {
            match job.ledger {
                None => self.recorder.spend(job.request.flow, part, time),
                Some(ledger) => {
                    cold_path();
                    self.ledgers.add(ledger, part, time)
                }
            }
        }
        time
    }

    /// Starts a branch of the job `parent`, which may or may not wait for it.
    pub fn start_branch(&mut self, parent: JobId, start: Address, is_awaited: bool) {
        let Job { request, is_counted, is_wasted, draws, instance, .. } = self.jobs[parent];
        let ledger = Some(if is_awaited { self.ledgers.open() } else { LedgerId::BACKGROUND });
        let job = Job {
            is_branch: true,
            is_wasted,
            ledger,
            instance,
            ..Job::new(request, is_counted, start, draws, self.now)
        };
        let id = if is_awaited { self.jobs.insert_child(parent, job) } else { self.jobs.insert(job) };
        self.make_ready(id);
    }

    /// Puts the time of a branch onto the critical path of the job that waits for it.
    pub fn follow_branch(&mut self, parent: JobId, branch: JobId) {
        let ledger = self.jobs[branch].ledger.expect("a branch has a ledger");
        while let Some((part, time)) = self.ledgers.pop(ledger) {
            self.spend(parent, part, time);
        }
    }

    /// Parts a job from its owner, and returns that owner.
    #[inline]
    pub fn disown(&mut self, id: JobId) -> Owner {
        if let Job { is_branch: true, ledger: Some(ledger), owner: Owner::Parent { .. }, .. } = self.jobs[id] {
            self.ledgers.close(ledger);
            self.jobs[id].ledger = Some(LedgerId::BACKGROUND);
        }
        self.jobs.disown(id)
    }

    /// The same for a job that goes on. All that it and its children still do is wasted. Call `pop_dropped` afterwards.
    pub fn abandon(&mut self, id: JobId) -> Owner {
        self.mark_wasted(id);
        if matches!(self.jobs[id].state, State::Queued { limit, .. } if self.model.limits.all[limit].queue.drops_abandoned)
        {
            self.to_drop.push_back(id);
        }
        self.disown(id)
    }

    /// For a job that is cut short while it waits.
    pub fn abandon_children(&mut self, id: JobId) {
        self.mark_children_wasted(id);
        self.leave_children_behind(id);
    }

    /// For a job whose wait another branch has ended, so that their time counts for nothing.
    pub fn leave_children_behind(&mut self, id: JobId) {
        while let Some(child) = self.jobs.last_child(id) {
            self.abandon(child);
        }
    }

    pub fn pop_dropped(&mut self) -> Option<JobId> {
        self.to_drop.pop_front()
    }

    /// This recurses only as deep as steps are nested.
    fn mark_wasted(&mut self, id: JobId) {
        if !self.jobs[id].is_wasted {
            self.mark_children_wasted(id);
            // A job that dies at this instant has been accounted for.
            if self.jobs[id].state != State::Doomed {
                self.account(id);
                self.jobs[id].is_wasted = true;
            }
        }
    }

    /// Of the branches that are still running, any one explains the wait so far. The youngest is taken.
    fn mark_children_wasted(&mut self, id: JobId) {
        let mut next = self.jobs.last_child(id);
        while let Some(child) = next {
            self.mark_wasted(child);
            next = self.jobs.older_sibling(child);
        }
        if let Some(youngest) = self.jobs.last_child(id).filter(|&child| self.jobs[child].is_branch) {
            self.follow_branch(id, youngest);
        }
    }

    #[cfg(test)]
    pub fn open_ledgers(&self) -> usize {
        self.ledgers.open_count()
    }

    /// What holds a job up: the limit at which it or its youngest descendant waits, or else the instance it is on.
    pub fn blocker(&self, id: JobId) -> StoppedBy {
        let deepest = std::iter::successors(Some(id), |&id| self.jobs.last_child(id)).last().unwrap_or(id);
        match self.jobs[deepest] {
            Job { state: State::Queued { limit, .. }, .. } => StoppedBy::Limit(self.model.limits.blamed_for(limit)),
            Job { state: State::Knocking { .. }, .. } => {
                StoppedBy::Limit(self.model.limits.blamed_for(self.knocked_at(deepest)))
            }
            Job { instance, .. } => instance.map_or(StoppedBy::Nothing, StoppedBy::Instance),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{FlowId, Program},
        scenario::Scenario,
        units::Stream,
    };

    fn children(kernel: &Kernel, parent: JobId) -> Vec<JobId> {
        std::iter::successors(kernel.jobs.last_child(parent), |&child| kernel.jobs.older_sibling(child)).collect()
    }

    #[test]
    fn a_job_has_many_children_and_abandoning_one_wastes_only_its_own_tree() {
        let model = Model::build(&Scenario::parse("").unwrap()).unwrap();
        let mut kernel = Kernel::new(&model, false);
        let request = Request { flow: FlowId::at(0), origin: None, arrival: Time::ZERO };
        let job = Job::new(request, false, Program::REPLAY, Stream::default(), Time::ZERO);
        let root = kernel.jobs.insert(job);
        let [a, b, c, d] = [0; 4].map(|_| kernel.jobs.insert_child(root, job));
        let [b1, b2] = [0; 2].map(|_| kernel.jobs.insert_child(b, job));
        let b11 = kernel.jobs.insert_child(b1, job);
        assert_eq!(children(&kernel, root), [d, c, b, a]);

        kernel.abandon(b);
        assert_eq!(kernel.jobs.select(|job| job.is_wasted), [b, b1, b2, b11]);
        assert_eq!((children(&kernel, root), children(&kernel, b)), (vec![d, c, a], vec![b2, b1]));
        [d, a].into_iter().for_each(|child| _ = kernel.jobs.disown(child));
        let e = kernel.jobs.insert_child(root, job);
        assert_eq!(children(&kernel, root), [e, c]);

        kernel.abandon_children(root);
        assert_eq!(kernel.jobs.select(|job| !job.is_wasted), [root, a, d]);
        assert_eq!(kernel.jobs.select(|job| job.parent().is_some()), [b1, b2, b11]);
    }
}

//! The CTM daemons: calls to beans, on their way through a schedule queue to a sharer's thread.

use super::{Evicted, Grant, Resource};
use crate::{
    engine::{
        kernel::{Event, Failure, Job, Kernel, Owner, State, StoppedBy, Thread},
        mechanism::{Admission, Domain, JobId, Position, QueueWatch, ScheduleQueue, TimeoutCounter},
    },
    measure::{Defence, Meter, Outcome},
    model::{BeanTarget, DaemonId, InstanceId, LimitKind, Parameter, QueueId, SharerId},
    scenario::spec::{DomainPolicy, LockMode},
    units::{IdVec, Span, Time, hash},
};

const BALANCE: u64 = hash(b"balance");

pub(crate) struct Ctm<'a> {
    queues: IdVec<QueueId, ScheduleQueue>,
    defences: IdVec<QueueId, Defences>,
    daemons: IdVec<DaemonId, Daemon>,
    domain: Domain<'a>,
    /// The queues that each instance serves, and which sharer of each it is.
    deployments: IdVec<InstanceId, Vec<(QueueId, SharerId)>>,
}

struct Defences {
    watch: Option<QueueWatch>,
    timeouts: Option<TimeoutCounter>,
}

struct Daemon {
    queues: Vec<QueueId>,
    /// Its dispatch threads, if they are limited.
    dispatch: Option<Meter>,
}

impl Daemon {
    #[inline(always)]
    fn can_dispatch(&self) -> bool {
        self.dispatch.as_ref().is_none_or(|meter| meter.busy() < meter.limit())
    }
}

impl<'a> Ctm<'a> {
    pub fn new(kernel: &mut Kernel<'a>) -> Self {
        let model = kernel.model;
        let mut deployments = model.fleet.instances.map(|_| Vec::new());
        let dispatch = |limit: Option<_>| limit.map(|limit| Meter::new(model.limits.all[limit].max));
        let mut daemons =
            model.limits.dispatchers.map(|&limit| Daemon { queues: Vec::new(), dispatch: dispatch(limit) });
        for (queue, shape) in model.queues.with_ids() {
            daemons[shape.daemon].queues.push(queue);
            shape.sharers.with_ids().for_each(|(sharer, own)| deployments[own.instance].push((queue, sharer)));
        }
        let is_sampled = model.domain_policy == DomainPolicy::LeastLoaded && model.load_interval > Some(Span::ZERO);
        if is_sampled && model.program.spans_daemons() {
            kernel.schedule(Time::ZERO, Event::SampleLoads);
        }
        let queues = model.queues.ids().iter().map(|queue| ScheduleQueue::new(model, queue)).collect();
        let defences = model.queues.map(|queue| {
            let settings = model.fleet.daemons[queue.daemon].settings;
            Defences {
                watch: settings.watch.map(QueueWatch::new),
                timeouts: settings.timeout_lock.map(TimeoutCounter::new),
            }
        });
        Self { queues, defences, daemons, domain: Domain::new(model), deployments }
    }

    /// Picks the queue for a call that was made on the instance `from`, and asks for a thread there. Only a call
    /// without an alias can `avoid` an instance.
    #[inline]
    pub fn call(
        &mut self,
        kernel: &mut Kernel,
        id: JobId,
        target: BeanTarget,
        from: Option<InstanceId>,
        avoid: Option<InstanceId>,
    ) -> Result<Grant, Failure> {
        let (model, job) = (kernel.model, &kernel.jobs[id]);
        let can_dispatch = |queue: QueueId| self.daemons[model.queues[queue].daemon].can_dispatch();
        let queue = match target {
            BeanTarget::Queue(queue) => queue,
            BeanTarget::AnyInstance(choice) => {
                let candidates = model.program.candidates(choice);
                let is_avoided = |&queue: &QueueId| Some(model.queues[queue].first_sharer().instance) == avoid;
                let skipped = avoid.and_then(|_| candidates.iter().position(is_avoided));
                let index = job.draws.salted(BALANCE).below(candidates.len() - usize::from(skipped.is_some()));
                candidates[index + usize::from(skipped.is_some_and(|skipped| index >= skipped))]
            }
            BeanTarget::AnyDaemon(choice) => {
                let own = from.and_then(|instance| model.fleet.instances[instance].daemon);
                self.domain.pick(choice, own, &self.queues, can_dispatch)
            }
        };
        match self.queues[queue].admit(kernel.now(), id, model.flows[job.request.flow].priority, can_dispatch(queue)) {
            Some(Admission::Started(sharer)) => {
                self.start(kernel, id, queue, sharer, Span::ZERO);
                Ok(Grant::Now)
            }
            Some(Admission::Queued(limit, position)) => {
                kernel.wait_in_queue(id, limit, position);
                self.watch_if_long(kernel, queue);
                Ok(Grant::Later)
            }
            Some(Admission::Rejected(_)) => Err(self.refuse(job, queue, Outcome::Rejected)),
            None => Err(self.refuse(job, queue, Outcome::Failed)),
        }
    }

    fn refuse(&mut self, job: &Job, queue: QueueId, outcome: Outcome) -> Failure {
        let station = &mut self.queues[queue].station;
        if outcome == Outcome::Rejected {
            job.count_rejection(&mut station.meter);
        }
        Failure { outcome, stopped_by: StoppedBy::Limit(station.limit) }
    }

    /// For calls that have been taken out of `queue`.
    fn evict(&mut self, kernel: &mut Kernel, queue: QueueId, calls: Vec<JobId>, outcome: Outcome) -> Evicted {
        let evict = |id| {
            kernel.end_wait(id);
            (id, self.refuse(&kernel.jobs[id], queue, outcome))
        };
        calls.into_iter().map(evict).collect()
    }

    #[inline(always)]
    fn start(&mut self, kernel: &mut Kernel, id: JobId, queue: QueueId, sharer: SharerId, wait: Span) {
        let instance = Some(kernel.model.queues[queue].sharers[sharer].instance);
        let (since, job) = (kernel.now(), &mut kernel.jobs[id]);
        (job.thread, job.thread_since, job.instance) = (Some(Thread::Scheduled { queue, sharer }), since, instance);
        job.count_start(&mut self.queues[queue].station.meter, wait);
        if let Some(dispatch) = &mut self.daemons[kernel.model.queues[queue].daemon].dispatch {
            dispatch.take(since);
            job.count_start(dispatch, Span::ZERO);
        }
        if let Some(parent) = job.parent()
            && let Job { instance: None, owner: Owner::Client(client), .. } = &mut kernel.jobs[parent]
        {
            client.served_by = instance;
        }
    }

    /// Gives back the sharer's thread that a job has held since then.
    #[inline(never)]
    pub fn release(&mut self, kernel: &mut Kernel, id: JobId, queue: QueueId, sharer: SharerId, since: Time) {
        self.queues[queue].release(kernel.now(), sharer);
        kernel.jobs[id].count_release(&mut self.queues[queue].station.meter, kernel.now() - since);
        let daemon = &mut self.daemons[kernel.model.queues[queue].daemon];
        let was_full = !daemon.can_dispatch();
        if let Some(dispatch) = &mut daemon.dispatch {
            dispatch.give_back(kernel.now());
            kernel.jobs[id].count_release(dispatch, kernel.now() - since);
        }
        // The dispatch thread goes to the call that would be first if the daemon's queues were one.
        let rank = |&queue: &QueueId| {
            let call = &kernel.jobs[self.queues[queue].next_to_start()?];
            Some((kernel.model.flows[call.request.flow].priority, call.since, queue))
        };
        let first = if was_full { daemon.queues.iter().filter_map(rank).min() } else { None };
        self.start_calls(kernel, first.map_or(queue, |(.., queue)| queue));
    }

    #[inline(always)]
    fn start_calls(&mut self, kernel: &mut Kernel, queue: QueueId) {
        while self.daemons[kernel.model.queues[queue].daemon].can_dispatch()
            && let Some((id, sharer)) = self.queues[queue].start_next(kernel.now())
        {
            let wait = kernel.end_wait(id);
            self.start(kernel, id, queue, sharer, wait);
            kernel.make_ready(id);
        }
    }

    pub fn lock(&mut self, kernel: &mut Kernel, queues: &[QueueId], mode: LockMode, begins: bool) -> Evicted {
        let mut evicted = Evicted::new();
        for &queue in queues {
            self.queues[queue].lock(mode, begins);
            if begins && mode == LockMode::Both {
                let calls = self.queues[queue].drain(kernel.now());
                evicted.extend(self.evict(kernel, queue, calls, Outcome::Rejected));
            }
            self.start_calls(kernel, queue);
        }
        evicted
    }

    #[inline(always)]
    fn watch_if_long(&mut self, kernel: &mut Kernel, queue: QueueId) {
        if let Some(watch) = &mut self.defences[queue].watch
            && let Some(due) = watch.begin(kernel.now(), self.queues[queue].sight())
        {
            kernel.schedule(due, Event::WatchLooks(queue));
        }
    }

    /// Handles `Event::WatchLooks`, and returns the daemon if that must crash now.
    pub fn look_at(&mut self, kernel: &mut Kernel, queue: QueueId) -> Option<DaemonId> {
        let (now, daemon) = (kernel.now(), kernel.model.queues[queue].daemon);
        if !self.defences[queue].watch.as_mut()?.look(now, self.queues[queue].sight()) {
            self.watch_if_long(kernel, queue);
            return None;
        }
        kernel.recorder.defence_struck(Defence::Abort(daemon), now);
        let restart = kernel.model.fleet.daemons[daemon].settings.restart.map(|after| now + after);
        if let Some(at) = restart.filter(|&at| at < Time::HORIZON) {
            kernel.schedule(at, Event::DaemonRestarts(daemon));
        }
        Some(daemon)
    }

    /// The caller of a job has run out of time. That counts towards the timeout lock if the job is a call to a bean.
    pub fn count_timeout(&mut self, kernel: &mut Kernel, id: JobId) {
        let queue = match kernel.jobs[id] {
            Job { thread: Some(Thread::Scheduled { queue, .. }), .. } => queue,
            Job { state: State::Queued { limit, .. }, .. } => match kernel.model.limits.all[limit].kind {
                LimitKind::ScheduleQueue(queue) => queue,
                _ => return,
            },
            _ => return,
        };
        let (now, Some(counter)) = (kernel.now(), &mut self.defences[queue].timeouts) else { return };
        if let Some(end) = counter.count(now) {
            self.queues[queue].lock(LockMode::Entrance, true);
            kernel.recorder.defence_struck(Defence::TimeoutLock(queue), now);
            if end < Time::HORIZON {
                kernel.schedule(end, Event::TimeoutLockEnds(queue));
            }
        }
    }

    /// Handles `Event::TimeoutLockEnds`.
    pub fn end_timeout_lock(&mut self, now: Time, queue: QueueId) {
        if self.defences[queue].timeouts.as_ref().is_some_and(|counter| counter.is_due(now)) {
            self.forget_timeouts(queue);
        }
    }

    fn forget_timeouts(&mut self, queue: QueueId) {
        if self.defences[queue].timeouts.as_mut().is_some_and(TimeoutCounter::reset) {
            self.queues[queue].lock(LockMode::Entrance, false);
        }
    }

    /// Handles `Event::RetentionEnds`.
    pub fn end_retention(&mut self, kernel: &mut Kernel, queue: QueueId) -> Evicted {
        let calls = self.queues[queue].expire(kernel.now());
        self.evict(kernel, queue, calls, Outcome::Failed)
    }

    /// Handles `Event::SampleLoads`. `next_event` is when anything else next happens.
    pub fn sample_loads(&mut self, kernel: &mut Kernel, next_event: Option<Time>) {
        self.domain.sample(&self.queues);
        let (Some(next_event), Some(interval)) = (next_event, kernel.model.load_interval) else { return };
        // Until then, further samples would all be the same.
        let last_before = Time(next_event.0.saturating_sub(1) / interval.0 * interval.0);
        kernel.schedule(last_before.max(kernel.now() + interval), Event::SampleLoads);
    }

    /// The waiting calls of a daemon that goes down fail, and its defences start afresh.
    pub fn set_daemon_down(&mut self, kernel: &mut Kernel, daemon: DaemonId, is_down: bool) -> Evicted {
        let mut evicted = Evicted::new();
        for queue in self.daemons[daemon].queues.clone() {
            self.defences[queue].watch.iter_mut().for_each(QueueWatch::end);
            self.forget_timeouts(queue);
            self.queues[queue].is_daemon_down = is_down;
            let calls = self.queues[queue].drain(kernel.now());
            evicted.extend(self.evict(kernel, queue, calls, Outcome::Failed));
        }
        evicted
    }

    /// For a call that runs through a daemon that is down: the failure that its caller sees, while the call runs on.
    pub fn cut_off(&self, job: &Job) -> Option<Failure> {
        let Some(Thread::Scheduled { queue, .. }) = job.thread else { return None };
        let queue = &self.queues[queue];
        (queue.is_daemon_down && job.parent().is_some())
            .then_some(Failure::failed(StoppedBy::Limit(queue.station.limit)))
    }

    fn served_by(&self, instances: &[InstanceId]) -> Vec<(QueueId, SharerId)> {
        instances.iter().flat_map(|&instance| self.deployments[instance].iter().copied()).collect()
    }

    pub fn can_dispatch(&self, daemon: DaemonId) -> bool {
        self.daemons[daemon].can_dispatch()
    }

    pub fn queue(&self, queue: QueueId) -> &ScheduleQueue {
        &self.queues[queue]
    }
}

fn queue_of(limit: LimitKind) -> QueueId {
    let LimitKind::ScheduleQueue(queue) = limit else { unreachable!("{limit:?} is no schedule queue") };
    queue
}

impl Resource for Ctm<'_> {
    fn meter(&mut self, limit: LimitKind) -> &mut Meter {
        match limit {
            LimitKind::Dispatch(daemon) => {
                self.daemons[daemon].dispatch.as_mut().expect("the model gave it this limit")
            }
            _ => &mut self.queues[queue_of(limit)].station.meter,
        }
    }

    fn leave_queue(&mut self, kernel: &mut Kernel, limit: LimitKind, position: Position) {
        self.queues[queue_of(limit)].station.remove(kernel.now(), position);
    }

    fn start_waiting(&mut self, kernel: &mut Kernel, limit: LimitKind) {
        self.start_calls(kernel, queue_of(limit));
        // Its length may have changed.
        self.watch_if_long(kernel, queue_of(limit));
    }

    fn set(&mut self, kernel: &mut Kernel, parameter: Parameter, value: u32) -> (u32, Vec<LimitKind>) {
        let (queue, old) = match parameter {
            Parameter::SharerThreads { queue, sharer } => {
                (queue, self.queues[queue].set_threads(kernel.now(), sharer, value))
            }
            Parameter::QueueCapacity { queue } => {
                (queue, std::mem::replace(&mut self.queues[queue].station.capacity, value))
            }
            _ => unreachable!("{parameter:?} is not of a schedule queue"),
        };
        (old, vec![LimitKind::ScheduleQueue(queue)])
    }

    fn instance_crashed(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        self.instance_stopped(kernel, instance);
    }

    fn instance_stopped(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        for &(queue, sharer) in &self.deployments[instance] {
            let daemon = &kernel.model.fleet.daemons[kernel.model.queues[queue].daemon];
            let until = kernel.now() + daemon.settings.retain.unwrap_or_default();
            if self.queues[queue].sharer_crashed(sharer, until) {
                kernel.schedule(until, Event::RetentionEnds(queue));
            }
        }
    }

    fn after_loss(&mut self, kernel: &mut Kernel, instances: &[InstanceId]) -> Evicted {
        self.served_by(instances).into_iter().flat_map(|(queue, _)| self.end_retention(kernel, queue)).collect()
    }

    fn instances_returned(&mut self, kernel: &mut Kernel, instances: &[InstanceId]) {
        let served = self.served_by(instances);
        served.iter().for_each(|&(queue, sharer)| self.queues[queue].sharer_returned(sharer));
        // Calls start only after all are back, so that instances that return together share the waiting calls.
        served.iter().for_each(|&(queue, _)| self.start_calls(kernel, queue));
    }

    fn set_exists(&mut self, kernel: &mut Kernel, instance: InstanceId, exists: bool) {
        for &(queue, sharer) in &self.deployments[instance] {
            self.queues[queue].set_exists(kernel.now(), sharer, exists);
        }
    }

    fn set_paused(&mut self, kernel: &mut Kernel, instances: &[InstanceId], is_paused: bool) {
        let served = self.served_by(instances);
        served.iter().for_each(|&(queue, sharer)| self.queues[queue].set_paused(sharer, is_paused));
        served.iter().for_each(|&(queue, _)| self.start_calls(kernel, queue));
    }
}

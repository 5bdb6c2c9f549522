//! One replication: a deterministic event loop in integer nanoseconds.
//!
//! The mechanisms keep the rules of each limit. The files beside this one move jobs between them.

mod agenda;
mod arrivals;
#[cfg(test)]
mod audit;
mod calls;
mod clients;
mod crashes;
mod events;
mod heap;
mod job;
mod mechanism;
mod min_tree;
mod readings;
mod resources;
mod shortcut;
mod steps;
mod stuck;
mod timeouts;
mod web;

use crate::{
    error::{Error, Remedy, Result},
    measure::{Meter, Recorder, Replication},
    model::{Model, NONE},
    units::Time,
};
use agenda::{Agenda, Entry, Kind, timer};
pub(crate) use clients::RequestRow;
use job::{Frame, Job, Slab, State};
use mechanism::{Balancer, Container, Cpu, Domain, Pool, ScheduleQueue};
use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Past this many jobs, replications take turns, so that a runaway queue costs its memory only once.
const MANY_JOBS: usize = 130_000;
pub(crate) type LargeTurn = Mutex<()>;
pub(crate) type RequestLog<'a> = &'a mut dyn FnMut(RequestRow);

pub(crate) struct Guard<'a> {
    pub max_in_flight: u32,
    pub large_turn: &'a LargeTurn,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

/// How to run a replication. None of this changes its result.
pub(crate) struct Settings<'a, 'log> {
    pub guard: Guard<'a>,
    pub with_series: bool,
    /// Told of each counted request as it ends.
    pub log: Option<RequestLog<'log>>,
}

pub(crate) fn simulate(model: &Model, replication: u64, settings: Settings) -> Result<Replication> {
    if (settings.guard.is_cancelled)() {
        return Err(Error::cancelled());
    }
    let mut engine = Engine::new(model, replication, settings);
    engine.start()?;
    while engine.take_next()? {}
    engine.finish()
}

/// What ended an attempt badly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Culprit {
    Nobody,
    Limit(u32),
    Instance(u32),
    /// It had no instance left.
    Balancer,
}

struct Engine<'a, 'log> {
    model: &'a Model,
    replication: u64,
    now: Time,
    agenda: Agenda,
    arrivals: arrivals::Schedule,
    jobs: Slab<Job>,
    frames: Slab<Frame>,
    /// Jobs to resume at this instant, each with the limit that rejected it, or `NONE`.
    ready: VecDeque<(u32, u32)>,
    /// Jobs that are about to ask for a thread or a slot, and first let the work of this instant finish.
    deferred: VecDeque<u32>,
    timeouts: Vec<timeouts::Line>,
    /// By flow.
    shortcuts: Vec<Option<shortcut::Shortcut<'a>>>,

    /// By instance; empty for one without a container.
    containers: Vec<Container>,
    balancer: Balancer<'a>,
    queues: Vec<ScheduleQueue>,
    domain: Domain,
    /// Every copy of every pool, and then the CPUs, in the order of their limits.
    pools: Vec<Pool>,
    cpus: Vec<Cpu>,
    first_pool: u32,
    first_cpu: u32,
    events: events::InForce,

    recorder: Recorder<'a>,
    watch: readings::RecoveryWatch,
    users: clients::UserClock,
    log: Option<&'log mut dyn FnMut(RequestRow)>,
    max_in_flight: usize,
    /// The number of jobs past which `check_health` must run; zero once the run has to stop.
    job_alarm: usize,
    halt: Option<Error>,
    turn: Option<MutexGuard<'a, ()>>,
    large_turn: &'a LargeTurn,
}

impl<'a, 'log> Engine<'a, 'log> {
    fn new(model: &'a Model, replication: u64, settings: Settings<'a, 'log>) -> Self {
        let (instances, limits) = (&model.fleet.instances, &model.limits);
        let pools = limits
            .pools
            .iter()
            .flat_map(|pool| pool.limits.clone().map(|_| Pool::new(pool.size, pool.capacity.capacity())));
        let pools: Vec<Pool> = pools.collect();
        let shared_cpus = instances.iter().zip(&limits.cpus).filter(|(_, limit)| **limit != NONE);
        let first_pool = limits.first_queue + model.queues.len() as u32;
        Self {
            model,
            replication,
            now: Time::ZERO,
            agenda: Agenda::default(),
            arrivals: arrivals::Schedule::new(model, replication),
            jobs: Slab::default(),
            frames: Slab::default(),
            ready: VecDeque::new(),
            deferred: VecDeque::new(),
            // The shortcut keeps no log.
            shortcuts: shortcut::Shortcut::all(model, settings.log.is_none()),
            timeouts: model.program.timeouts.iter().map(|&timeout| timeouts::Line::new(timeout)).collect(),
            containers: (0..instances.len())
                .map(|i| model.hierarchy_of(i).map(Container::new).unwrap_or_default())
                .collect(),
            balancer: Balancer::new(&model.routing, model.balancer.policy, instances.len()),
            queues: model.queues.iter().map(ScheduleQueue::new).collect(),
            domain: Domain::new(model.queues.len(), model.program.choices.len()),
            cpus: shared_cpus
                .filter_map(|(instance, _)| model.fleet.servers[instance.server].cores)
                .map(Cpu::new)
                .collect(),
            first_pool,
            first_cpu: first_pool + pools.len() as u32,
            pools,
            events: events::InForce::new(model, replication),
            recorder: Recorder::new(model, settings.with_series),
            watch: readings::RecoveryWatch::new(model),
            users: clients::UserClock::default(),
            log: settings.log,
            max_in_flight: settings.guard.max_in_flight as usize,
            job_alarm: MANY_JOBS.min(settings.guard.max_in_flight as usize),
            halt: None,
            turn: None,
            large_turn: settings.guard.large_turn,
        }
    }

    fn start(&mut self) -> Result<()> {
        self.schedule_events();
        self.schedule_readings();
        self.seat_users()
    }

    /// Does the next thing, and all that follows from it at once. Returns false when nothing is left.
    #[inline(always)]
    fn take_next(&mut self) -> Result<bool> {
        let (entry, arrival) = (self.agenda.peek(), self.arrivals.peek());
        if arrival < entry {
            self.now = arrival.time();
            self.arrive_from_source();
        } else if entry.kind() == Kind::Delay {
            self.agenda.take();
            self.now = entry.time();
            self.end_delay(entry.subject(), entry.order());
        } else if entry == Entry::NONE {
            return Ok(false);
        } else {
            self.agenda.take();
            self.take_less_common(entry);
        }
        if !self.ready.is_empty() || !self.deferred.is_empty() {
            self.resume_jobs();
        }
        if self.jobs.peak() > self.job_alarm {
            self.check_health()?;
        }
        Ok(true)
    }

    #[inline(never)]
    fn resume_jobs(&mut self) {
        loop {
            while let Some((job, rejected_by)) = self.ready.pop_front() {
                if rejected_by == NONE { self.take_steps(job) } else { self.reject(job, rejected_by) }
            }
            match self.deferred.pop_front_if(|_| !self.agenda.has_work_due(self.now)) {
                Some(job) => self.take_other_steps(job, true),
                None => return,
            }
        }
    }

    #[inline(never)]
    fn take_less_common(&mut self, entry: Entry) {
        assert!(entry.time() >= self.now, "time went back at {} with seed {}", self.now, self.model.plan.seed);
        self.now = entry.time();
        let (order, subject) = (entry.order(), entry.subject());
        match entry.kind() {
            Kind::Cpu => self.end_cpu_step(subject),
            Kind::Event => self.apply_event(subject as usize, order),
            Kind::Meters => self.read_meters(),
            Kind::Timer => match order {
                timer::DETECTION => self.detect_crash(subject as usize),
                timer::RETENTION => self.end_retention(subject as usize),
                timer::LOADS => self.sample_loads(),
                _ => self.poll_recovery(),
            },
            Kind::Timeout => self.time_out(subject),
            Kind::Retry => self.end_pause(subject, order),
            Kind::Delay | Kind::Arrival => unreachable!("the main loop takes these"),
        }
    }

    fn set_timer(&mut self, at: Time, timer: u32, subject: usize) {
        self.agenda.add(Entry::new(at, Kind::Timer, timer, subject as u32));
    }

    fn stop(&mut self, error: Error) {
        (self.halt, self.job_alarm) = (Some(error), 0);
    }

    #[cold]
    fn check_health(&mut self) -> Result<()> {
        if let Some(error) = self.halt.take() {
            return Err(error);
        }
        let (model, most, now) = (self.model, self.max_in_flight.min(self.jobs.peak()), self.now);
        let mut limit = "the limit of";
        if self.jobs.peak() <= self.max_in_flight {
            self.turn.get_or_insert_with(|| self.large_turn.lock().unwrap_or_else(PoisonError::into_inner));
            self.job_alarm = self.max_in_flight.min(2 * most);
            // Asking ahead turns a lack of memory into a message. One instant can add a few jobs past the alarm.
            if self.jobs.try_reserve(self.job_alarm + MANY_JOBS / 100) {
                return Ok(());
            }
            limit = "the memory for";
        }
        let held = |meter: &Meter| (meter.queue.level(), meter.busy());
        let fullest =
            self.meters().iter().map(|meter| held(meter)).zip(&model.limits.all).max_by_key(|(held, _)| *held);
        let place = match fullest {
            Some(((waiting, _), limit)) if waiting as usize > most / 1000 => {
                format!("the queue at {} is growing, with {waiting} waiting", limit.name)
            }
            _ => "they are in delays or between retries".into(),
        };
        Err(Error::unfinished(format!("over {limit} {most} requests in flight after {now}: {place}"))
            .fix("limit that queue, add capacity or lower the load")
            .or_else_try(Remedy::RaiseMaxInFlight))
    }

    /// In the order of the model's limits.
    fn meters(&mut self) -> Vec<&mut Meter> {
        all_meters(&mut self.containers, &mut self.queues, &mut self.pools, &mut self.cpus)
    }

    fn finish(mut self) -> Result<Replication> {
        if self.now == Time::HORIZON {
            return Err(Error::unfinished("the last requests would end after the limit of 36 simulated years")
                .fix("shorten the steps' times, a slow event's factor, or a retry's backoff and multiplier"));
        }
        let stuck = self.give_up_on_the_stuck();
        let meters = all_meters(&mut self.containers, &mut self.queues, &mut self.pools, &mut self.cpus);
        Ok(self.recorder.finish(&meters, stuck))
    }

    #[inline]
    fn free(&mut self, slot: u32) {
        let job = &mut self.jobs[slot];
        (job.state, job.timer) = (State::Free, 0);
        self.jobs.remove(slot);
    }
}

fn all_meters<'m>(
    containers: &'m mut [Container],
    queues: &'m mut [ScheduleQueue],
    pools: &'m mut [Pool],
    cpus: &'m mut [Cpu],
) -> Vec<&'m mut Meter> {
    let web = containers.iter_mut().flat_map(Container::meters);
    let resources = pools.iter_mut().map(|pool| &mut pool.meter).chain(cpus.iter_mut().map(|cpu| &mut cpu.meter));
    web.chain(queues.iter_mut().map(|queue| &mut queue.meter)).chain(resources).collect()
}

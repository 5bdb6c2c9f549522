//! The event loop. This folder is the only code that sees more than one subsystem: it hands each event to its
//! owner, takes jobs through their steps, and ends them.

mod actions;
mod attempts;
mod calls;
mod guard;
mod instances;
mod log;
mod resources;
mod steps;
mod stuck;

pub(crate) use guard::{Guard, LargeTurn};
pub(crate) use log::{RequestLog, RequestRow};

use super::{
    kernel::{Event, Kernel, Key, State},
    mechanism::Signal,
    subsystem::{
        Arrivals, Autoscalers, CallPolicies, Guards, Lifecycles, Pauses, Recovery, Resume, ScenarioEvents, Slowdowns,
        Users,
    },
};
use crate::{
    error::{Error, Result},
    measure::Replication,
    model::{InstanceId, Model},
    units::Time,
};
use guard::Watchdog;
use resources::Resources;

/// How to run a replication. None of this changes its figures.
pub(crate) struct Settings<'a, 'log> {
    pub with_series: bool,
    pub log: Option<RequestLog<'log>>,
    pub guard: Guard<'a>,
}

pub(super) struct World<'a, 'log> {
    pub kernel: Kernel<'a>,
    pub resources: Resources<'a>,
    pub lifecycles: Lifecycles,
    pub pauses: Pauses,
    autoscalers: Autoscalers,
    arrivals: Arrivals,
    users: Users,
    pub call_policies: CallPolicies,
    pub guards: Guards,
    scenario_events: ScenarioEvents,
    slowdowns: Slowdowns,
    recovery: Recovery,
    log: Option<RequestLog<'log>>,
    watchdog: Watchdog<'a>,
}

impl<'a, 'log> World<'a, 'log> {
    pub fn new(model: &'a Model, replication: u64, settings: Settings<'a, 'log>) -> Result<Self> {
        let mut kernel = Kernel::new(model, settings.with_series);
        let (autoscalers, absent) = Autoscalers::new(&mut kernel);
        let mut world = Self {
            autoscalers,
            pauses: Pauses::new(model),
            resources: Resources::new(&mut kernel),
            lifecycles: Lifecycles::new(model),
            arrivals: Arrivals::new(model, replication),
            users: Users::new(&mut kernel, replication, settings.guard.max_in_flight)?,
            call_policies: CallPolicies::default(),
            guards: Guards::default(),
            scenario_events: ScenarioEvents::new(&mut kernel, replication),
            slowdowns: Slowdowns::new(model),
            recovery: Recovery::new(model),
            log: settings.log,
            watchdog: Watchdog::new(settings.guard),
            kernel,
        };
        absent.into_iter().for_each(|absent| world.scale(absent));
        world.schedule_reading();
        Ok(world)
    }

    /// Handles the next event, and all that follows from it at once. Returns that event, or `None` at the end.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Option<Key>> {
        let (mut key, arrival) = (self.kernel.peek(), self.arrivals.peek());
        // Most events are arrivals and the ends of steps, so those are handled without the search in `handle`.
        if arrival < key {
            key = arrival;
            self.kernel.take_arrival(key);
            self.arrive();
        } else if let Some(Event::DelayEnds(job)) = key.event() {
            self.kernel.take_event(key);
            self.end_delay(job, key.ticket());
        } else if let Some(Event::CpuAlarm(instance)) = key.event() {
            self.kernel.take_event(key);
            self.end_cpu_step(instance);
        } else if key == Key::END {
            return Ok(None);
        } else {
            self.kernel.take_event(key);
            self.handle(key);
        }
        self.run_ready_jobs();
        if self.watchdog.must_look(&self.kernel) {
            self.watchdog.look(&mut self.kernel, &mut self.resources)?;
        }
        Ok(Some(key))
    }

    #[inline(never)]
    fn end_cpu_step(&mut self, instance: InstanceId) {
        self.resources.cpus.ring(&mut self.kernel, instance);
    }

    #[inline(never)]
    fn handle(&mut self, key: Key) {
        let (kernel, Some(event)) = (&mut self.kernel, key.event()) else { return };
        match event {
            Event::Arrival(_) | Event::DelayEnds(_) | Event::CpuAlarm(_) => unreachable!("step handles {event:?}"),
            Event::ContentionAlarm(clock) => self.resources.pools.ring(kernel, clock),
            Event::QuotaAlarm(instance) => {
                self.resources.cpus.ring_quota(kernel, instance);
                self.watchdog.check_throttled(kernel, instance);
            }
            Event::ReadMeters => {
                kernel.recorder.read(kernel.now(), &mut self.resources);
                self.schedule_reading();
            }
            Event::ScenarioEventEnds(event) => self.end_scenario_event(event),
            Event::ScenarioEventBegins(event) => self.begin_scenario_event(event),
            Event::GraceEnds(server) => self.end_grace(server),
            Event::NextBatch(event) => self.next_batch(event),
            Event::AutoscalerLooks(server) => {
                let scaling = self.autoscalers.look(kernel, server, &self.lifecycles, &mut self.resources);
                self.scale(scaling);
            }
            Event::InstancesStart(server) => {
                let scaling = self.autoscalers.start(kernel.model, server, &self.lifecycles);
                self.scale(scaling);
            }
            Event::InstanceRises(instance) => self.resources.web.rise(kernel, instance),
            Event::KeepAliveEnds(session) => self.resources.web.end_keep_alive(kernel, session),
            Event::CrashDetected(instance) => self.resources.web.detect_crash(kernel, instance),
            Event::RetentionEnds(queue) => {
                let evicted = self.resources.ctm.end_retention(kernel, queue);
                self.fail_all(evicted);
            }
            Event::DaemonRestarts(daemon) => self.signal_daemon(daemon, Signal::OutageEnds),
            Event::TimeoutLockEnds(queue) => self.resources.ctm.end_timeout_lock(kernel.now(), queue),
            Event::WatchLooks(queue) => {
                if let Some(daemon) = self.resources.ctm.look_at(kernel, queue) {
                    self.signal_daemon(daemon, Signal::CrashBegins);
                }
            }
            Event::SampleLoads => {
                let next = self.next_event();
                self.resources.ctm.sample_loads(&mut self.kernel, next);
            }
            Event::PollRecovery => self.poll_recovery(),
            Event::Deadline(timeout) => self.time_out(timeout),
            Event::SleepEnds(job) => self.end_sleep(job, key.ticket()),
        }
    }

    #[inline(always)]
    fn run_ready_jobs(&mut self) {
        loop {
            while let Some(id) = self.kernel.pop_ready() {
                if let State::Refused(failure) = self.kernel.jobs[id].state {
                    std::hint::cold_path();
                    self.abort(id, failure);
                } else if !self.pauses.hold(&mut self.kernel, id, Resume::NextStep) {
                    self.run(id);
                }
            }
            match self.kernel.pop_deferred() {
                Some(id) => self.run_steps(id, true),
                None => return,
            }
        }
    }

    /// When anything next happens.
    fn next_event(&mut self) -> Option<Time> {
        Some(self.kernel.peek().min(self.arrivals.peek())).filter(|&next| next != Key::END).map(Key::time)
    }

    fn schedule_reading(&mut self) {
        if let Some(at) = self.kernel.recorder.next_reading() {
            self.kernel.schedule(at, Event::ReadMeters);
        }
    }

    pub fn finish(mut self) -> Result<Replication> {
        if self.kernel.now() == Time::HORIZON {
            return Err(Error::unfinished("the last requests would end after the limit of 36 simulated years")
                .fix("shorten the steps' times, a slow event's factor, a pool's contention and coherency, or a retry's backoff and multiplier"));
        }
        self.give_up_waiting_clients();
        self.guards.finish(&mut self.kernel);
        let stuck = stuck::diagnose(&self.kernel, &self.resources);
        Ok(self.kernel.recorder.finish(&mut self.resources, stuck))
    }
}

//! The scenario's events: when they begin and end, and what is in force meanwhile.

use super::{
    Engine,
    agenda::{Entry, Kind},
};
use crate::{
    measure::Outcome,
    model::{Action, Model, Parameter, When},
    scenario::spec::LockMode,
    units::{Stream, Time, hash},
};
use std::mem;

/// At one instant, endings come before beginnings.
const ENDING: u32 = 0;
const BEGINNING: u32 = 1;
const GAP: u64 = hash(b"every");
const LENGTH: u64 = hash(b"for");

pub(super) struct InForce {
    /// By event: the stream of its next occurrence, and the values that a `set` replaced.
    streams: Vec<Stream>,
    replaced: Vec<Vec<(Parameter, u32)>>,
    /// The crashes in force, by instance and by daemon.
    pub instance_crashes: Vec<u32>,
    pub daemon_crashes: Vec<u32>,
    /// By instance: when the balancer learns of its present crash.
    pub detected_at: Vec<Time>,
    /// By instance: the schedule queues that it serves, and its place among the sharers of each.
    pub sharing: Vec<Vec<(usize, usize)>>,
    /// The slow events in force, and the instances that are down.
    pub slowdowns: u32,
    pub down: u32,
    pub instance_factors: Vec<Vec<f64>>,
    pub pool_factors: Vec<(u32, f64)>,
}

impl InForce {
    pub fn new(model: &Model, replication: u64) -> Self {
        let instances = model.fleet.instances.len();
        let mut sharing = vec![Vec::new(); instances];
        for (index, queue) in model.queues.iter().enumerate() {
            queue.sharers.iter().enumerate().for_each(|(place, sharer)| sharing[sharer.instance].push((index, place)));
        }
        Self {
            streams: model
                .events
                .iter()
                .map(|event| Stream::new(model.plan.seed, replication, &event.stream))
                .collect(),
            replaced: vec![Vec::new(); model.events.len()],
            instance_crashes: vec![0; instances],
            daemon_crashes: vec![0; model.fleet.daemons.len()],
            detected_at: vec![Time::NEVER; instances],
            sharing,
            slowdowns: 0,
            down: 0,
            instance_factors: vec![Vec::new(); instances],
            pool_factors: Vec::new(),
        }
    }

    #[inline]
    pub fn is_calm(&self) -> bool {
        self.slowdowns | self.down == 0
    }

    #[inline]
    pub fn is_down(&self, instance: u32) -> bool {
        self.instance_crashes[instance as usize] > 0
    }
}

/// Adds `item`, or takes one of it away.
fn toggle<T: PartialEq>(items: &mut Vec<T>, item: T, add: bool) {
    if add {
        items.push(item);
    } else if let Some(at) = items.iter().position(|known| *known == item) {
        items.remove(at);
    }
}

impl Engine<'_, '_> {
    pub(super) fn schedule_events(&mut self) {
        for (index, event) in self.model.events.iter().enumerate() {
            match event.when {
                When::At(at) => self.agenda.add(Entry::new(at, Kind::Event, BEGINNING, index as u32)),
                When::Every(_) => self.schedule_random_event(index),
            }
        }
    }

    fn schedule_random_event(&mut self, index: usize) {
        let When::Every(gap) = &self.model.events[index].when else { return };
        let at = self.now + gap.sample(self.events.streams[index].salted(GAP));
        if at <= self.model.plan.duration {
            self.agenda.add(Entry::new(at, Kind::Event, BEGINNING, index as u32));
        }
    }

    pub(super) fn apply_event(&mut self, index: usize, order: u32) {
        let (event, begins) = (&self.model.events[index], order == BEGINNING);
        if begins {
            let length = event.lasts.as_ref().map(|lasts| lasts.sample(self.events.streams[index].salted(LENGTH)));
            let end = length.map(|length| self.now + length).filter(|&end| end < Time::HORIZON);
            if let Some(end) = end {
                self.agenda.add(Entry::new(end, Kind::Event, ENDING, index as u32));
                self.note_normal_backlog(index);
            }
            self.recorder.event_began(index, self.now, end);
        } else {
            self.events.streams[index] = self.events.streams[index].nth(1);
            self.schedule_random_event(index);
            self.watch_recovery(index);
        }
        match event.action {
            Action::Crash(ref instances) if begins => self.crash(instances.clone()),
            Action::Crash(ref instances) => self.restart(instances.clone()),
            Action::CrashDaemon(daemon) => self.set_daemon_down(daemon, begins),
            Action::Slow(ref instances, factor) => {
                self.events.instance_factors[instances.clone()]
                    .iter_mut()
                    .for_each(|factors| toggle(factors, factor, begins));
            }
            Action::SlowPool(pool, factor) => toggle(&mut self.events.pool_factors, (pool as u32, factor), begins),
            Action::Lock(ref queues, mode) => self.lock(queues, mode, begins),
            Action::Set(ref values) if begins => self.events.replaced[index] = self.change(values),
            Action::Set(_) => {
                let replaced = mem::take(&mut self.events.replaced[index]);
                self.change(&replaced);
            }
        }
        if matches!(event.action, Action::Slow(..) | Action::SlowPool(..)) {
            self.events.slowdowns = if begins { self.events.slowdowns + 1 } else { self.events.slowdowns - 1 };
        }
    }

    fn lock(&mut self, queues: &[usize], mode: LockMode, begins: bool) {
        let mut evicted = Vec::new();
        for &queue in queues {
            self.queues[queue].lock(mode, begins);
            if begins && mode == LockMode::Both {
                evicted.extend(self.queues[queue].drain(self.now));
            }
            self.advance_queue(queue);
        }
        evicted.into_iter().for_each(|slot| self.turn_away(slot, Outcome::Rejected));
    }

    /// Sets all the values before anything starts, and returns those that they replace.
    fn change(&mut self, values: &[(Parameter, u32)]) -> Vec<(Parameter, u32)> {
        let replaced = values.iter().map(|&(parameter, value)| (parameter, self.turn_knob(parameter, value))).collect();
        for &(parameter, _) in values {
            match parameter {
                Parameter::Level { server, .. }
                | Parameter::MaxConnections { server }
                | Parameter::Backlog { server } => {
                    self.model.fleet.servers[server]
                        .instances
                        .clone()
                        .for_each(|instance| self.advance_container(instance as u32));
                }
                Parameter::SharerThreads { queue, .. } | Parameter::QueueCapacity { queue } => {
                    self.advance_queue(queue)
                }
                Parameter::PoolSize { pool } | Parameter::PoolCapacity { pool } => {
                    self.model.limits.pools[pool]
                        .limits
                        .clone()
                        .for_each(|limit| self.advance_pool(pool as u32, limit - self.first_pool));
                }
            }
        }
        replaced
    }

    fn turn_knob(&mut self, parameter: Parameter, value: u32) -> u32 {
        let (model, now) = (self.model, self.now);
        let instances = |server: usize| model.fleet.servers[server].instances.clone();
        let copies = |pool: usize| {
            let limits = &model.limits.pools[pool].limits;
            (limits.start - self.first_pool) as usize..(limits.end - self.first_pool) as usize
        };
        // Every instance or copy had the same value, so the last one's stands for all.
        match parameter {
            Parameter::Level { server, level, field } => self.containers[instances(server)]
                .iter_mut()
                .fold(value, |_, container| container.set(now, level, field, value)),
            Parameter::MaxConnections { server } => self.containers[instances(server)]
                .iter_mut()
                .fold(value, |_, container| container.set_max_connections(now, value)),
            Parameter::Backlog { server } => {
                self.containers[instances(server)].iter_mut().fold(value, |_, container| container.set_backlog(value))
            }
            Parameter::SharerThreads { queue, sharer } => self.queues[queue].set_threads(now, sharer, value),
            Parameter::QueueCapacity { queue } => mem::replace(&mut self.queues[queue].capacity, value),
            Parameter::PoolSize { pool } => {
                self.pools[copies(pool)].iter_mut().fold(value, |_, copy| copy.meter.set_limit(now, value))
            }
            Parameter::PoolCapacity { pool } => {
                self.pools[copies(pool)].iter_mut().fold(value, |_, copy| mem::replace(&mut copy.capacity, value))
            }
        }
    }
}

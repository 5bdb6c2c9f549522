//! Balancers, life cycles, pauses and quotas, checked from outside by what they must leave behind.

use crate::{
    engine::{
        kernel::{Job, State, Thread},
        mechanism::JobId,
        world::World,
    },
    measure::Meters,
    model::{InstanceId, Model},
    units::{IdVec, Time},
};
use std::collections::BTreeSet;

const PERIOD: u64 = 100_000_000;

/// The instance to which the balancer has given this job.
pub(super) fn loaded_by(job: &Job) -> Option<InstanceId> {
    // One that has run out of time in a pause has left its queue.
    let has_left = job.thread.is_none() && job.state == State::Paused;
    job.instance.filter(|_| !job.is_branch && !has_left && !matches!(job.thread, Some(Thread::Scheduled { .. })))
}

pub(super) struct Shadow {
    instances: IdVec<InstanceId, Seen>,
    last: Time,
}

#[derive(Default)]
struct Seen {
    /// The jobs that hold a thread, each with the time when it got that.
    running: BTreeSet<(JobId, Time)>,
    load: u32,
    is_paused: bool,
    is_up: bool,
    /// The cores in use, and the nanoseconds of one core that have been used in this period.
    cores: u64,
    used: u64,
}

impl Shadow {
    pub fn new(model: &Model) -> Self {
        Self { instances: model.fleet.instances.map(|_| Seen { is_up: true, ..Seen::default() }), last: Time::ZERO }
    }

    pub fn check(&mut self, world: &mut World) {
        let (model, now) = (world.kernel.model, world.kernel.now());
        for instance in model.fleet.instances.ids().iter() {
            let jobs = || world.kernel.jobs.iter().filter(|(_, job)| job.instance == Some(instance));
            let since = |(id, job): (JobId, &Job)| job.thread.map(|_| (id, job.thread_since));
            let running: BTreeSet<_> = jobs().filter_map(since).collect();
            let load = jobs().filter_map(|(_, job)| loaded_by(job)).count() as u32;
            let (is_paused, is_up) = (world.pauses.is_paused(instance), world.lifecycles.of(instance).is_up());
            let (seen, balancer) = (&mut self.instances[instance], world.resources.web.balancer());

            assert!(is_paused || jobs().all(|(_, job)| job.state != State::Paused), "a job is still paused");
            if is_paused && seen.is_paused && world.lifecycles.of(instance).is_running() {
                assert_eq!(running, seen.running, "a job has started or ended in a pause");
            }
            assert!(is_up || seen.is_up || load <= seen.load, "an instance that is stopped has got new work");
            let rules = balancer.rules(instance);
            assert!(rules.max_per_instance.is_none_or(|max| load <= max), "an instance has got too much at once");
            let has_room = balancer.is_in_service(instance) && rules.max_per_instance.is_some_and(|max| load < max);
            assert!(
                !has_room || !world.resources.web.has_waiter_for(&world.kernel, instance),
                "a request waits beside an open instance"
            );

            let period_start = now.0 - now.0 % PERIOD;
            let is_same_period = self.last.0 >= period_start;
            let budget =
                model.machine_of(instance).quota.map_or(u64::MAX, |cores| (cores * PERIOD as f64).round() as u64);
            let until_then = seen.used + seen.cores * (now.0.min((self.last.0 / PERIOD + 1) * PERIOD) - self.last.0);
            let used = if is_same_period { until_then } else { seen.cores * (now.0 - period_start) };
            // Each core may overrun by the nanosecond to which times are rounded.
            assert!(until_then.max(used) <= budget.saturating_add(1000), "the quota has been passed");
            let is_throttled = world.resources.cpus.is_stalled(instance) && !is_paused;
            assert!(!is_throttled || used >= budget || now.0 == period_start, "it is throttled with budget left");
            let cores = model.limits.cpus[instance].map_or(0, |cpu| world.resources.meter(cpu).busy().into());
            *seen = Seen { running, load, is_paused, is_up, cores, used };
        }
        for (id, server) in model.fleet.servers.with_ids() {
            let up = server.instances.iter().filter(|&instance| world.lifecycles.of(instance).is_up()).count();
            assert_eq!(up as u32, world.kernel.recorder.fleet.serving[id].level());
        }
        self.last = now;
    }
}

//! The cores of each instance, which all its cpu steps share equally. A spent quota or a pause stops them all.

use super::Resource;
use crate::{
    engine::{
        kernel::{Event, Kernel, State},
        mechanism::{JobId, ProcessorSharing, Quota, Speed},
    },
    measure::Meter,
    model::{Action, InstanceId, LimitId, LimitKind, Machine, Model, PartId},
    units::{IdVec, Span, Time},
};

/// `None` where a cpu step is no different from a delay.
pub(crate) struct Cpus(IdVec<InstanceId, Option<Cpu>>);

struct Cpu {
    /// `None` for one that is here only because it can be paused.
    limit: Option<LimitId>,
    /// Its slots are the cores. The steps beyond that number count as its queue, although all steps run. While it is
    /// stalled, all steps do.
    meter: Meter,
    steps: ProcessorSharing,
    quota: Option<Quota>,
    is_paused: bool,
    is_stalled: bool,
}

impl Cpu {
    fn new(limit: Option<LimitId>, cores: u32, quota: Option<f64>) -> Self {
        let (meter, steps, quota) = (Meter::new(cores), ProcessorSharing::new(), quota.map(Quota::new));
        Self { limit, meter, steps, quota, is_paused: false, is_stalled: false }
    }

    /// Call this before every change.
    #[inline(always)]
    fn settle_quota(&mut self, now: Time) {
        if let Some(quota) = &mut self.quota {
            quota.settle(now, self.meter.busy(), &mut self.meter.periods);
        }
    }

    #[inline(always)]
    fn update_speed(&mut self, now: Time) {
        let (cores, beyond) = (self.meter.limit(), self.meter.queue.level());
        let shared =
            if beyond == 0 { Speed::FULL } else { Speed::slowed_by(1.0 + f64::from(beyond) / f64::from(cores)) };
        self.steps.set_speed(now, if self.is_stalled { Speed::ZERO } else { shared });
    }

    #[inline(always)]
    fn set_alarms(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        if let Some(at) = self.steps.earlier_alarm() {
            kernel.schedule_inline(at, Event::CpuAlarm(instance));
        }
        if let Some(at) = self.quota.as_mut().and_then(|quota| quota.earlier_alarm(self.meter.busy())) {
            kernel.schedule(at, Event::QuotaAlarm(instance));
        }
    }

    #[inline(always)]
    fn count_out(&mut self, kernel: &mut Kernel) {
        let now = kernel.now();
        if self.meter.queue.level() == 0 {
            return self.meter.give_back(now);
        }
        self.meter.queue.fall(now);
        kernel.waiting.fall(now);
    }

    /// Stops all steps or lets them go on, as the quota and the pause now say.
    fn update_stall(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        self.is_stalled = self.is_paused || self.quota.as_ref().is_some_and(Quota::is_throttled);
        let (now, was_running) = (kernel.now(), self.meter.busy());
        let steps = was_running + self.meter.queue.level();
        let running = if self.is_stalled { 0 } else { steps.min(self.meter.limit()) };
        self.meter.set_busy(now, running);
        self.meter.queue.set(now, steps - running);
        kernel.waiting.set(now, kernel.waiting.level() + was_running - running);
        self.update_speed(now);
        self.set_alarms(kernel, instance);
    }
}

impl Cpus {
    pub fn new(model: &Model) -> Self {
        let limited = model.limits.cpus.with_ids().map(|(instance, &limit)| {
            Some(Cpu::new(limit, model.limits.all[limit?].max, model.machine_of(instance).quota))
        });
        let mut cpus: IdVec<InstanceId, _> = limited.collect();
        for event in &model.events {
            let Action::Pause(instances) = event.action else { continue };
            instances
                .iter()
                .for_each(|it| _ = cpus[it].get_or_insert_with(|| Cpu::new(None, Machine::ALL_CORES, None)));
        }
        Self(cpus)
    }

    /// Begins a cpu step. The job is made ready when it ends.
    #[inline(always)]
    pub fn compute(&mut self, kernel: &mut Kernel, id: JobId, demand: Span) {
        let (now, instance) = (kernel.now(), kernel.jobs[id].instance.expect("only a server has cpu steps"));
        let Some(cpu) = &mut self.0[instance] else { return kernel.delay(id, demand, PartId::CPU) };
        kernel.enter(id, State::Computing { cpu: cpu.limit, demand });
        cpu.settle_quota(now);
        cpu.steps.begin(now, id, demand);
        if cpu.meter.busy() < cpu.meter.limit() && !cpu.is_stalled {
            cpu.meter.take(now)
        } else {
            cpu.meter.queue.rise(now);
            kernel.waiting.rise(now);
        }
        cpu.update_speed(now);
        cpu.set_alarms(kernel, instance);
    }

    /// Handles `Event::CpuAlarm`. It ends one step at a time, so the event queue shows whether more work ends now.
    #[inline(always)]
    pub fn ring(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        let (now, Some(cpu)) = (kernel.now(), &mut self.0[instance]) else { return };
        cpu.settle_quota(now);
        if let Some((id, _)) = cpu.steps.ring(now) {
            cpu.count_out(kernel);
            cpu.update_speed(now);
            let State::Computing { demand, .. } = kernel.jobs[id].state else {
                unreachable!("the job is in no cpu step")
            };
            let (lost_to_sharing, job) = (kernel.account_cpu(id, cpu.limit, demand), &kernel.jobs[id]);
            job.count_start(&mut cpu.meter, lost_to_sharing);
            job.count_release(&mut cpu.meter, demand);
            kernel.make_ready(id);
        }
        cpu.set_alarms(kernel, instance);
    }

    /// Handles `Event::QuotaAlarm`.
    pub fn ring_quota(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        let (now, Some(cpu)) = (kernel.now(), &mut self.0[instance]) else { return };
        cpu.settle_quota(now);
        cpu.quota.iter_mut().for_each(|quota| quota.ring(now, cpu.meter.busy(), &mut cpu.meter.periods));
        cpu.update_stall(kernel, instance);
    }

    #[cfg(test)]
    pub fn is_stalled(&self, instance: InstanceId) -> bool {
        self.0[instance].as_ref().is_some_and(|cpu| cpu.is_stalled)
    }
}

impl Resource for Cpus {
    fn meter(&mut self, limit: LimitKind) -> &mut Meter {
        let LimitKind::Cpu { instance } = limit else { unreachable!("{limit:?} is no CPU") };
        &mut self.0[instance].as_mut().expect("the model gave the instance this limit").meter
    }

    fn instance_crashed(&mut self, kernel: &mut Kernel, instance: InstanceId) {
        let Some(cpu) = &mut self.0[instance] else { return };
        cpu.settle_quota(kernel.now());
        cpu.steps.clear();
        while cpu.meter.busy() + cpu.meter.queue.level() > 0 {
            cpu.count_out(kernel);
        }
    }

    fn set_paused(&mut self, kernel: &mut Kernel, instances: &[InstanceId], is_paused: bool) {
        for &instance in instances {
            let Some(cpu) = &mut self.0[instance] else { continue };
            cpu.settle_quota(kernel.now());
            cpu.is_paused = is_paused;
            cpu.update_stall(kernel, instance);
        }
    }
}

//! What the limits of a model are a share of, and the checks of autoscalers that need all of it.

use super::{InstanceId, Limit, LimitKind, Machine, Model, ServerId};
use crate::scenario::{Fault, spec::ScaleMetric};

/// Of all autoscalers in one replication, each counted once for each instance that it looks at.
const MAX_LOOKS: f64 = 1e9;

impl Model {
    pub fn machine_of(&self, instance: InstanceId) -> &Machine {
        &self.fleet.servers[self.fleet.instances[instance].server].machine
    }

    /// What a limit's utilization is a share of, at the start of the run.
    pub fn capacity_of(&self, limit: &Limit) -> f64 {
        let of_cpu =
            if let LimitKind::Cpu { instance } = limit.kind { self.machine_of(instance).cpu_capacity() } else { None };
        of_cpu.unwrap_or(limit.max.into())
    }

    /// False for a CPU that is measured only for its autoscaler.
    pub fn can_bind(&self, limit: &Limit) -> bool {
        !matches!(limit.kind, LimitKind::Cpu { .. })
            || limit.max != Machine::ALL_CORES
            || self.quota_of(limit).is_some()
    }

    /// Whether anything makes more threads cost more: a shared CPU, or a pool in use.
    pub fn has_resources(&self) -> bool {
        let limits = &self.limits;
        limits.cpus.iter().flatten().any(|&cpu| self.can_bind(&limits.all[cpu]))
            || limits.pools.iter().any(|pool| pool.is_used)
    }

    /// The `cpu_limit` of a limit that is a CPU.
    pub fn quota_of(&self, limit: &Limit) -> Option<f64> {
        if let LimitKind::Cpu { instance } = limit.kind { self.machine_of(instance).quota } else { None }
    }

    /// The rules that need the steps and the run. `uses_cpu` tells whether a server has a cpu step.
    pub(super) fn check_autoscalers(&self, uses_cpu: impl Fn(ServerId) -> bool) -> Result<(), Fault> {
        let mut looks = 0.0;
        for (id, server) in self.fleet.servers.with_ids() {
            let (Some(rules), path) = (server.machine.autoscale, format!("servers.{}.autoscale", server.name)) else {
                continue;
            };
            // A file of limits alone is still waiting for its requests.
            if rules.metric == ScaleMetric::Cpu && !uses_cpu(id) && self.is_visited(id) {
                let fix = r#"give its requests a cpu step or a split, or write metric = "threads""#;
                return Err(Fault::new(path, "it watches the CPU, and no step on this server uses any", fix));
            }
            looks += self.plan.duration.seconds() / rules.every.seconds() * (100.0 + f64::from(rules.max));
            if looks > MAX_LOOKS {
                let cause = "the decisions in one replication, times 100 plus max, are over the limit of a billion";
                return Err(Fault::new(path + ".every", cause, "lengthen it, or shorten run.duration"));
            }
        }
        Ok(())
    }
}

//! Every limit that is measured, and the parts into which a request's time is divided.

use super::{Fleet, Hierarchy, NONE, Program, ScheduleQueue, program::Usage};
use crate::{
    scenario::{Fault, Spec, spec::Scope},
    units::QueueSize,
};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// Each costs memory in every replication.
const MAX_LIMITS: usize = 200_000;

pub(super) fn check_count(path: &str, limits: usize) -> Result<(), Fault> {
    if limits > MAX_LIMITS {
        let cause = format!("over all instances, this passes the limit of {MAX_LIMITS} queues, beans and pools");
        return Err(Fault::new(path, cause, "simulate a part of the fleet, with its part of the load"));
    }
    Ok(())
}

/// What a request can be doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Activity {
    /// In a limit's queue, or for a CPU the time lost to sharing it.
    Wait,
    Cpu,
    Delay,
    /// Between attempts.
    Backoff,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Limits {
    /// Each container's levels and its connections; then schedule queues, pools and CPUs.
    pub all: Vec<Limit>,
    pub parts: IndexSet<(Activity, String)>,
    /// For each instance, its container's first limit.
    pub containers: Vec<u32>,
    pub first_queue: u32,
    pub pools: Vec<Pool>,
    /// For each instance, its CPU's limit, or `NONE` where no step shares one.
    pub cpus: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Limit {
    pub name: String,
    /// The part for time spent waiting here, which a server's instances have in common.
    pub part: u32,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Pool {
    pub name: String,
    pub size: u32,
    pub capacity: QueueSize,
    /// An index into `Program::timeouts`.
    pub timeout: Option<u32>,
    /// The limits of its copies: one for each instance that uses it, or one in all.
    pub limits: std::ops::Range<u32>,
    /// For each instance, the limit of its copy. Empty for a global pool.
    pub by_instance: Vec<u32>,
}

impl Limits {
    pub const DELAY: u32 = 0;
    pub const CPU: u32 = 1;
    pub const BACKOFF: u32 = 2;

    pub(super) fn new(
        fleet: &Fleet,
        hierarchies: &[Option<Hierarchy>],
        queues: &[ScheduleQueue],
    ) -> Result<Self, Fault> {
        let parts =
            [Activity::Delay, Activity::Cpu, Activity::Backoff].map(|activity| (activity, String::new())).into();
        let mut limits = Self {
            all: Vec::new(),
            parts,
            containers: Vec::new(),
            first_queue: 0,
            pools: Vec::new(),
            cpus: Vec::new(),
        };
        for instance in &fleet.instances {
            limits.containers.push(limits.all.len() as u32);
            let Some(hierarchy) = &hierarchies[instance.server] else { continue };
            let connections = hierarchy.max_connections.map(|_| "#connections");
            for suffix in hierarchy.levels.iter().map(|level| level.suffix.as_str()).chain(connections) {
                limits.add(instance.name.clone() + suffix, fleet.servers[instance.server].name.clone() + suffix);
            }
            check_count(&hierarchy.levels[0].path, limits.all.len())?;
        }
        limits.first_queue = limits.all.len() as u32;
        for queue in queues {
            limits.add(queue.name.clone(), queue.group.clone());
        }
        Ok(limits)
    }

    fn add(&mut self, name: String, group: String) -> u32 {
        let part = self.part(Activity::Wait, group);
        self.all.push(Limit { name, part });
        self.all.len() as u32 - 1
    }

    pub(super) fn part(&mut self, activity: Activity, place: String) -> u32 {
        self.parts.insert_full((activity, place)).0 as u32
    }

    /// Adds pools and CPUs on the instances whose steps use them.
    pub(super) fn add_resources(
        &mut self,
        spec: &Spec,
        fleet: &Fleet,
        usage: &Usage,
        program: &mut Program,
    ) -> Result<(), Fault> {
        let mut table_cells = 0;
        for ((name, pool), servers) in spec.pools.iter().zip(&usage.pools) {
            let path = format!("pools.{name}");
            let first = self.all.len() as u32;
            let mut by_instance = Vec::new();
            if pool.scope == Scope::Global {
                self.add(name.clone(), name.clone());
            } else if !servers.is_empty() {
                by_instance = vec![NONE; fleet.instances.len()];
                for instance in servers.iter().flat_map(|&server| fleet.servers[server].instances.clone()) {
                    by_instance[instance] =
                        self.add(format!("{name}@{}", fleet.instances[instance].name), name.clone());
                }
            }
            table_cells += by_instance.len();
            check_count(&path, self.all.len().max(table_cells / 100))?;
            let timeout = program.timeout(&path, pool.timeout, true)?;
            let limits = first..self.all.len() as u32;
            self.pools.push(Pool {
                name: name.clone(),
                size: pool.size.0,
                capacity: pool.queue,
                timeout,
                limits,
                by_instance,
            });
        }
        for instance in &fleet.instances {
            let server = &fleet.servers[instance.server];
            let is_shared = server.cores.is_some() && usage.cpus.contains(&instance.server);
            let limit = if is_shared {
                self.add(format!("cpu@{}", instance.name), format!("cpu@{}", server.name))
            } else {
                NONE
            };
            self.cpus.push(limit);
        }
        Ok(())
    }

    /// A limit's name without its instance number.
    pub fn group_of(&self, limit: usize) -> &str {
        &self.parts[self.all[limit].part as usize].1
    }

    /// Whether anything makes more threads cost more: a shared CPU, or a pool in use.
    pub fn has_resources(&self) -> bool {
        self.cpus.iter().any(|&cpu| cpu != NONE) || self.pools.iter().any(|pool| !pool.limits.is_empty())
    }
}

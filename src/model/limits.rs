//! Every limit that is measured, and the parts into which a request's time is divided.

use super::{
    Covers, Fleet, Hierarchies, InstanceId, LevelId, LimitId, PartId, PoolCopyId, PoolId, QueueId, QueuePolicy,
    ScheduleQueue, ServerId, Timeouts, fleet::check_count,
};
use crate::{
    scenario::{Fault, Spec, spec::Scope},
    units::{Id, IdRange, IdVec, QueueSize},
};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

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

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Limits {
    pub all: IdVec<LimitId, Limit>,
    /// Each part's activity and place, in the order of their ids.
    pub parts: IndexSet<(Activity, String)>,
    pub containers: IdVec<InstanceId, Option<ContainerLimits>>,
    pub queues: IdVec<QueueId, LimitId>,
    pub pools: IdVec<PoolId, Pool>,
    pub pool_copies: IdVec<PoolCopyId, LimitId>,
    /// `None` where the instance's CPU is unlimited, or no step uses it.
    pub cpus: IdVec<InstanceId, Option<LimitId>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Limit {
    pub name: String,
    pub kind: LimitKind,
    /// The threads, connections, slots or cores at the start of the run.
    pub max: u32,
    pub queue: QueuePolicy,
    /// The part for time spent waiting here, which a server's instances have in common.
    pub part: PartId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LimitKind {
    Threads {
        instance: InstanceId,
        level: LevelId,
    },
    /// `max_connections`, whose queue is the backlog.
    Connections {
        instance: InstanceId,
    },
    ScheduleQueue(QueueId),
    Pool {
        pool: PoolId,
        copy: PoolCopyId,
    },
    Cpu {
        instance: InstanceId,
    },
}

/// The limits of one instance's Web container.
#[derive(Debug, PartialEq)]
pub(crate) struct ContainerLimits {
    pub levels: IdVec<LevelId, LimitId>,
    pub connections: Option<LimitId>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Pool {
    pub name: String,
    pub size: u32,
    pub queue: QueuePolicy,
    /// One for each instance that uses it, or one in all.
    pub copies: IdRange<PoolCopyId>,
    /// `None` for a global pool.
    by_instance: Option<IdVec<InstanceId, Option<PoolCopyId>>>,
}

impl Pool {
    pub fn is_global(&self) -> bool {
        self.by_instance.is_none()
    }

    /// The copy that a step on `instance` uses.
    #[inline]
    pub fn copy_for(&self, instance: Option<InstanceId>) -> PoolCopyId {
        let Some(by_instance) = &self.by_instance else { return self.copies.first };
        instance.and_then(|instance| by_instance[instance]).expect("every instance that can run the step has a copy")
    }
}

/// The servers on which steps need a CPU, and each pool.
pub(super) struct Usage {
    pub cpus: BTreeSet<ServerId>,
    pub pools: IdVec<PoolId, BTreeSet<ServerId>>,
}

impl Limits {
    pub(super) fn new(
        fleet: &Fleet,
        hierarchies: &Hierarchies,
        queues: &IdVec<QueueId, ScheduleQueue>,
    ) -> Result<Self, Fault> {
        // In the order of the constants of `PartId`.
        let parts = [Activity::Delay, Activity::Cpu, Activity::Backoff].map(|activity| (activity, String::new()));
        let mut limits = Self { parts: parts.into(), ..Self::default() };
        for (instance, own) in fleet.instances.with_ids() {
            let Some(hierarchy) = &hierarchies[own.server] else {
                limits.containers.push(None);
                continue;
            };
            let names = |suffix: &str| [&own.name, &fleet.servers[own.server].name].map(|name| name.clone() + suffix);
            let levels = hierarchy.levels.with_ids().map(|(level, own)| {
                limits.add(names(&own.suffix), LimitKind::Threads { instance, level }, own.max, own.queue)
            });
            let levels = levels.collect();
            let backlog = QueuePolicy::with_capacity(hierarchy.backlog);
            let connections = hierarchy
                .max_connections
                .map(|max| limits.add(names("#connections"), LimitKind::Connections { instance }, max, backlog));
            limits.containers.push(Some(ContainerLimits { levels, connections }));
            check_count(&hierarchy.container().path, limits.all.len())?;
        }
        for (id, queue) in queues.with_ids() {
            let (names, policy) =
                ([queue.name.clone(), queue.group.clone()], QueuePolicy::with_capacity(queue.capacity));
            let limit = limits.add(names, LimitKind::ScheduleQueue(id), queue.threads(), policy);
            limits.queues.push(limit);
        }
        Ok(limits)
    }

    /// `group` is the name without the instance's number.
    fn add(&mut self, [name, group]: [String; 2], kind: LimitKind, max: u32, queue: QueuePolicy) -> LimitId {
        let part = self.part(Activity::Wait, group);
        self.all.push(Limit { name, kind, max, queue, part })
    }

    pub(super) fn part(&mut self, activity: Activity, place: String) -> PartId {
        PartId::new(self.parts.insert_full((activity, place)).0)
    }

    /// Adds each pool on the instances whose steps use it.
    pub(super) fn add_pools(
        &mut self,
        spec: &Spec,
        fleet: &Fleet,
        usage: &Usage,
        timeouts: &mut Timeouts,
    ) -> Result<(), Fault> {
        let mut table_cells = 0;
        for ((name, written), (pool, servers)) in spec.pools.iter().zip(usage.pools.with_ids()) {
            let (path, size, first) = (format!("pools.{name}"), written.size.0, self.pool_copies.next_id());
            let timeout = timeouts.add(&path, written.timeout, Covers::Wait)?;
            let queue = QueuePolicy { timeout, ..QueuePolicy::new(written.queue, written.queue_order) };
            let mut add_copy = |own_name: String| {
                let kind = LimitKind::Pool { pool, copy: self.pool_copies.next_id() };
                let limit = self.add([own_name, name.clone()], kind, size, queue);
                self.pool_copies.push(limit)
            };
            let by_instance = match written.scope {
                Scope::Global => {
                    add_copy(name.clone());
                    None
                }
                Scope::Instance if servers.is_empty() => Some(IdVec::default()),
                Scope::Instance => Some(fleet.instances.map(|instance| {
                    servers.contains(&instance.server).then(|| add_copy(format!("{name}@{}", instance.name)))
                })),
            };
            // A cell of `by_instance` takes about a hundredth of the memory of a limit.
            table_cells += by_instance.as_ref().map_or(0, |cells| cells.len());
            check_count(&path, self.all.len().max(table_cells / 100))?;
            let copies = IdRange::new(first, self.pool_copies.len() - first.index());
            self.pools.push(Pool { name: name.clone(), size, queue, copies, by_instance });
        }
        Ok(())
    }

    /// Adds a CPU on each instance that has `cores` and steps that use them.
    pub(super) fn add_cpus(&mut self, fleet: &Fleet, usage: &Usage) {
        for (instance, own) in fleet.instances.with_ids() {
            let server = &fleet.servers[own.server];
            let limit = server.cores.filter(|_| usage.cpus.contains(&own.server)).map(|cores| {
                let names = [&own.name, &server.name].map(|name| format!("cpu@{name}"));
                self.add(names, LimitKind::Cpu { instance }, cores, QueuePolicy::with_capacity(QueueSize(None)))
            });
            self.cpus.push(limit);
        }
    }

    /// A limit's name without its instance number.
    pub fn group_of(&self, limit: &Limit) -> &str {
        &self.parts[limit.part.index()].1
    }

    /// For a level or the connections of a Web container, the limit of the container itself. Otherwise `limit`.
    pub fn container_of(&self, limit: LimitId) -> LimitId {
        let (LimitKind::Threads { instance, .. } | LimitKind::Connections { instance }) = self.all[limit].kind else {
            return limit;
        };
        self.containers[instance].as_ref().map_or(limit, |container| container.levels[LevelId::CONTAINER])
    }

    /// The limit that is named when a request ends while it waits at `limit`. A backlog counts as its container.
    pub fn blamed_for(&self, limit: LimitId) -> LimitId {
        if matches!(self.all[limit].kind, LimitKind::Connections { .. }) { self.container_of(limit) } else { limit }
    }

    /// Whether anything makes more threads cost more: a shared CPU, or a pool in use.
    pub fn has_resources(&self) -> bool {
        self.all.iter().any(|limit| matches!(limit.kind, LimitKind::Pool { .. } | LimitKind::Cpu { .. }))
    }
}

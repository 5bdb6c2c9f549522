//! From a call's bean to the schedule queues that may take it.

use super::{Fleet, ScheduleQueue, Target};
use crate::scenario::Fault;
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Finder<'a> {
    fleet: &'a Fleet,
    queues: &'a [ScheduleQueue],
    by_bean: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Finder<'a> {
    pub fn new(fleet: &'a Fleet, queues: &'a [ScheduleQueue]) -> Self {
        let mut by_bean: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, queue) in queues.iter().enumerate() {
            queue.beans.iter().for_each(|bean| by_bean.entry(bean).or_default().push(index));
        }
        Self { fleet, queues, by_bean }
    }

    /// The target of the call at `path`, and the servers that can run it.
    pub fn find(
        &self,
        path: &str,
        bean: &str,
        server: Option<&str>,
        choices: &mut IndexSet<Vec<u32>>,
    ) -> Result<(Target, Vec<usize>), Fault> {
        let (call_path, server_path) = (format!("{path}.call"), format!("{path}.server"));
        let serving =
            self.by_bean.get(bean).ok_or_else(|| Fault::unknown(&call_path, "bean", bean, self.by_bean.keys()))?;
        let (aliased, mut bound): (Vec<usize>, Vec<usize>) =
            serving.iter().partition(|&&queue| self.queues[queue].alias);
        if let Some(name) = server {
            let named = self.fleet.instances_named(name).ok_or_else(|| {
                Fault::unknown(&server_path, "server or instance", name, self.fleet.names_with(|_| false))
            })?;
            bound.retain(|&queue| named.contains(&self.queues[queue].sharers[0].instance));
            if bound.is_empty() && aliased.is_empty() {
                let fix = "name a server that does, or leave the key out";
                return Err(Fault::new(server_path, format!("{name} does not deploy the bean {bean}"), fix));
            }
        }
        // Where only some deployments have an alias, naming one without it reaches that one.
        let by_alias = !aliased.is_empty() && (server.is_none() || bound.is_empty());
        let candidates = if by_alias { aliased } else { bound };
        let mut homes = BTreeMap::new();
        for queue in candidates.iter().map(|&index| &self.queues[index]) {
            if let Some(other) = homes.insert(if by_alias { queue.daemon } else { queue.sharers[0].instance }, queue) {
                let cause = format!("both {} and {} could serve {bean}", other.name, queue.name);
                let fix =
                    "make them one queue, with the same queue_name, beans and schedule, or rename the bean in one";
                return Err(Fault::new(call_path, cause, fix));
            }
        }
        let sharers = candidates.iter().flat_map(|&queue| &self.queues[queue].sharers);
        let servers: BTreeSet<usize> = sharers.map(|sharer| self.fleet.instances[sharer.instance].server).collect();
        let mut choice = || choices.insert_full(candidates.iter().map(|&queue| queue as u32).collect()).0 as u32;
        let target = match candidates[..] {
            [only] => Target::Queue(only as u32),
            _ if by_alias => Target::AnyDaemon(choice()),
            _ => Target::AnyInstance(choice()),
        };
        Ok((target, servers.into_iter().collect()))
    }
}

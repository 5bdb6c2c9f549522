//! The servers, queues and pools as boxes within boxes, each with how busy it was.

use super::{
    figures::{Unit, capacity, count, counted},
    pick::{leading, ranked},
};
use crate::{
    measure::{LimitStats, Summary},
    model::layout::{AppLayout, Layout, LevelLayout, ServerLayout},
    text::list,
};

/// The most boxes side by side, and the most instances named in one.
const MOST: usize = 24;

#[derive(Default)]
pub(super) struct Part {
    pub name: String,
    /// Its settings.
    pub facts: String,
    /// The mean over its instances; `None` for a part that has no limit of its own.
    pub utilization: Option<f64>,
    /// What was measured, in words.
    pub usage: String,
    pub instances: Vec<(String, f64)>,
    pub inner: Vec<Part>,
}

impl Part {
    /// The part made of the limits in `limits`, each with the name that its instance goes by.
    fn measured<'a>(
        name: &str,
        facts: String,
        limits: impl Iterator<Item = (&'a str, String)>,
        summary: &Summary,
    ) -> Self {
        let used: Vec<_> = limits.filter_map(|(label, limit)| Some((label, summary.limits.get(&limit)?))).collect();
        let each = |figure: fn(&LimitStats) -> Option<f64>| used.iter().filter_map(move |(_, stats)| figure(stats));
        let mean = |figure| each(figure).reduce(|a, b| a + b).map(|sum| sum / each(figure).count() as f64);
        let utilization = mean(|stats| stats.utilization.value);
        let mut usage = format!("{} busy", Unit::Share.value(utilization));
        if let Some(waiting @ 0.01..) = mean(|stats| stats.queue_mean.value) {
            let most = used.iter().map(|(_, stats)| stats.queue_max).max().unwrap_or(0);
            usage += &format!(" · {} waiting (peak {})", Unit::Plain.value(waiting), count(most));
        }
        if let rejected @ 1.. = used.iter().map(|(_, stats)| stats.rejected).sum() {
            usage += &format!(" · {} rejected", count(rejected));
        }
        let instances = used.iter().filter_map(|(label, stats)| Some((label.to_string(), stats.utilization.value?)));
        let instances = leading(instances, MOST, |(_, utilization)| *utilization);
        Self { name: name.into(), facts, utilization, usage, instances, inner: Vec::new() }
    }

    fn peak(&self) -> f64 {
        self.inner.iter().map(Self::peak).chain(self.utilization).fold(0.0, f64::max)
    }
}

/// The busiest of `parts`, and a box that counts the rest.
fn busiest(parts: impl Iterator<Item = Part>, most: usize, kind: &str) -> Vec<Part> {
    let parts: Vec<_> = parts.collect();
    let rest = parts.len().checked_sub(most).filter(|&rest| rest > 0);
    let rest = rest.map(|rest| Part {
        name: format!("And more {kind}"),
        facts: format!("{rest} that are less busy"),
        ..Part::default()
    });
    leading(parts, most, Part::peak).into_iter().chain(rest).collect()
}

pub(super) fn parts(layout: &Layout, summary: &Summary) -> Vec<Part> {
    let servers = layout.servers.iter().map(|server| ServerDrawing { server, summary }.whole());
    let queues = layout.schedule_queues.iter().map(|queue| {
        let (threads, members) = (counted(queue.threads as usize, "thread"), list(&queue.members, 6));
        let facts = format!("schedule queue of {}; {threads} on {members}", capacity(queue.queue));
        Part::measured(&queue.name, facts, [("", queue.name.clone())].into_iter(), summary)
    });
    let pools = layout.pools.iter().map(|pool| {
        let scope = if pool.global { "in all" } else { "on each instance" };
        let own = pool
            .servers
            .iter()
            .take(3)
            .map(|(name, own)| format!("; on {name} {}, queue {}", own.size, capacity(own.queue)));
        let facts = format!("pool of {} {scope}, queue {}{}", pool.size, capacity(pool.queue), own.collect::<String>());
        let limits = pool.limits.iter().map(|limit| (limit.rsplit('@').next().unwrap_or(limit), limit.clone()));
        Part::measured(&pool.name, facts, limits, summary)
    });
    let parts: Vec<_> =
        [busiest(servers, MOST, "servers"), busiest(queues, MOST, "queues"), busiest(pools, MOST, "pools")]
            .into_iter()
            .flatten()
            .collect();
    // A few read best in the order in which a request meets them, and many with the trouble first.
    if parts.len() > 9 { ranked(parts, usize::MAX, Part::peak) } else { parts }
}

struct ServerDrawing<'a> {
    server: &'a ServerLayout,
    summary: &'a Summary,
}

impl ServerDrawing<'_> {
    fn part(&self, name: &str, facts: String, limit: impl Fn(&str) -> String) -> Part {
        let limits = self.server.instances.iter().map(|instance| (instance.as_str(), limit(instance)));
        Part::measured(name, facts, limits, self.summary)
    }

    /// A part within the server. Only the outermost box names the instances.
    fn inner(&self, name: &str, facts: String, limit: impl Fn(&str) -> String) -> Part {
        Part { instances: Vec::new(), ..self.part(name, facts, limit) }
    }

    fn whole(&self) -> Part {
        let server = self.server;
        let instances = counted(server.instances.len(), "instance");
        let facts = server.container.map_or(instances.clone(), |level| format!("{instances}: {}", level_facts(level)));
        // The application that stands in where a container lists none would only repeat the container.
        let apps = server.apps.iter().filter(|app| server.apps.len() > 1 || app.limits.is_some());
        let cpu = server.cores.map(|n| self.inner("CPU", counted(n as usize, "core"), |at| format!("cpu@{at}")));
        let connections = server.max_connections.map(|most| {
            let facts = format!("{most}, backlog {}", capacity(server.backlog));
            self.inner("Connections", facts, |at| format!("{at}#connections"))
        });
        let inner = busiest(apps.map(|app| self.app(app)), 8, "applications")
            .into_iter()
            .chain(cpu)
            .chain(connections)
            .collect();
        Part { inner, ..self.part(&server.name, facts, str::to_owned) }
    }

    fn app(&self, app: &AppLayout) -> Part {
        let groups = app.groups.iter().map(|group| {
            self.inner(&group.name, level_facts(group.limits), |at| format!("{at}/{}/{}", app.name, group.name))
        });
        let facts = app.limits.map_or("uses the shared threads and the default queue".into(), level_facts);
        Part { inner: busiest(groups, 4, "groups"), ..self.inner(&app.name, facts, |at| format!("{at}/{}", app.name)) }
    }
}

fn level_facts(level: LevelLayout) -> String {
    let dedicated = match level.dedicated_threads {
        0 => String::new(),
        threads => format!(" ({threads} dedicated)"),
    };
    format!("{}{dedicated}, queue {}", counted(level.max_threads as usize, "thread"), capacity(level.queue))
}

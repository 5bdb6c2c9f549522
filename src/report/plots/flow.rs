//! How requests flow from the traffic through the balancer, containers and schedule queues to the pools.

use super::plot;
use crate::{
    measure::{LimitStats, Stats},
    model::layout::{BalancerLayout, Layout, LevelLayout, Node, ServerLayout},
    report::{
        alike,
        chart::{Body, Flow, FlowBox},
        figures::{Unit, capacity, count, counted},
        page::Plot,
        pick::{leading, top},
    },
    study::Run,
};
use indexmap::{IndexMap, IndexSet};

const MAX_BOXES: usize = 24;
const MAX_BALANCERS: usize = 6;
const MAX_SOURCES: usize = 4;
/// The most limits within one server's box.
const MAX_PARTS: usize = 8;

const MAX_CALLS: usize = 4;

/// A box, with the limits that it stands for.
struct Drawn {
    shape: FlowBox,
    limits: Vec<String>,
}

impl Drawn {
    fn peak(&self) -> f64 {
        let parts = self.shape.parts.iter().filter_map(|(_, utilization)| *utilization);
        parts.chain(self.shape.utilization).fold(0.0, f64::max)
    }
}

pub(in crate::report) fn diagram(run: &Run, circumstance: &str) -> Option<Plot> {
    let Run { layout, summary, .. } = run;
    let links = links(layout);
    let nodes: IndexSet<&Node> = links.iter().flat_map(|&(from, to)| [from, to]).collect();
    let mut boxes: Vec<(&Node, Drawn)> = nodes.into_iter().map(|node| (node, Drawer(run).node(node))).collect();
    boxes.iter_mut().for_each(|(node, drawn)| drawn.shape.facts.extend(Drawer(run).calls_to(node)));
    let fullest = top(&summary.limits, |(_, stats)| stats.utilization.value.unwrap_or(0.0))?.0;
    let (role, marked) = run.bottleneck.as_ref().map_or(("Busiest", fullest), |found| ("Bottleneck", &found.limit));
    for (_, drawn) in boxes.iter_mut().filter(|(_, drawn)| drawn.limits.contains(marked)) {
        (drawn.shape.mark, drawn.shape.is_alert) = (Some(format!("{role}: {marked}")), run.bottleneck.is_some());
    }
    let sources = leading(summary.traffic.iter(), MAX_SOURCES, |(_, stats)| stats.offered as f64);
    let all = boxes.len();
    boxes.retain(|(node, _)| !matches!(node, Node::Traffic(name) if sources.iter().all(|(own, _)| *own != name)));
    let own = |(node, drawn): &(&Node, Drawn)| {
        drawn.peak() + 2.0 * f64::from(matches!(node, Node::Traffic(_)) || drawn.shape.mark.is_some())
    };
    let mut ranks: IndexMap<&Node, f64> = boxes.iter().map(|it| (it.0, own(it))).collect();
    // A balancer is shown if a server behind it is.
    for &(from, to) in links.iter().filter(|(from, _)| matches!(from, Node::Balancer(_))) {
        ranks[from] = ranks[from].max(ranks[to] + f64::EPSILON * 4.0);
    }
    let shown = leading(boxes, MAX_BOXES, |(node, _)| ranks[node]);
    let mut shown: IndexMap<&Node, FlowBox> = shown.into_iter().map(|(node, drawn)| (node, drawn.shape)).collect();

    let mut arrows = Vec::new();
    for &(from, to) in &links {
        let Some((from, to)) = shown.get_index_of(from).zip(shown.get_index_of(to)) else { continue };
        if leads(&arrows, to, from) {
            // Arrows only go down.
            let back = format!("also calls {}", shown[to].title);
            shown[from].facts.push(back);
        } else {
            arrows.push((from, to));
        }
    }
    let some =
        if shown.len() < all { format!(", at the busiest {} of {all} parts", shown.len()) } else { String::new() };
    let flow = Flow { boxes: shown.into_values().collect(), arrows };
    (!flow.boxes.is_empty()).then(|| plot("flow", format!("How requests flow{circumstance}{some}"), Body::Flow(flow)))
}

/// Many balancers without a queue would crowd out the servers, so the arrows then go past them.
fn links(layout: &Layout) -> IndexSet<(&Node, &Node)> {
    let is_plain = |node: &Node| matches!(node, Node::Balancer(farm) if layout.balancers[farm].limit.is_none());
    let mut behind: IndexMap<&Node, Vec<&Node>> = IndexMap::new();
    for (from, to) in layout.links.iter().filter(|(from, _)| is_plain(from)) {
        behind.entry(from).or_default().push(to);
    }
    if behind.len() <= MAX_BALANCERS {
        behind.clear();
    }
    let direct = layout.links.iter().filter(|(from, _)| !behind.contains_key(from));
    direct
        .flat_map(|(from, to)| behind.get(to).cloned().unwrap_or(vec![to]).into_iter().map(move |to| (from, to)))
        .collect()
}

/// Whether the arrows lead from one box to another.
fn leads(arrows: &[(usize, usize)], from: usize, to: usize) -> bool {
    let mut reached = IndexSet::from([from]);
    for next in 0.. {
        let Some(&node) = reached.get_index(next) else { break };
        reached.extend(arrows.iter().filter(|(from, _)| *from == node).map(|(_, to)| *to));
    }
    reached.contains(&to)
}

struct Drawer<'a>(&'a Run);

impl Drawer<'_> {
    fn stats(&self, limits: &[String]) -> Vec<&LimitStats> {
        limits.iter().filter_map(|name| self.0.summary.limits.get(name)).collect()
    }

    /// The mean over the instances. One that was down all the time would only make the others look less busy.
    fn utilization(&self, limits: &[String]) -> Option<f64> {
        alike::joint_utilization(&self.stats(limits))
    }

    /// `limits` has one limit for each instance, and `inner` the limits within them.
    fn measured(&self, title: String, mut facts: Vec<String>, limits: Vec<String>, inner: Vec<String>) -> Drawn {
        let (utilization, shares) = (self.utilization(&limits), self.stats(&limits));
        let highest = shares.iter().filter_map(|stats| stats.utilization.value).fold(0.0, f64::max);
        if utilization.is_some_and(|mean| highest > mean + 0.05) {
            facts.push(format!("the busiest at {:.0}%", 100.0 * highest));
        }
        let limits = [limits, inner].concat();
        let sum = |figure: fn(&LimitStats) -> u64| self.stats(&limits).into_iter().map(figure).sum::<u64>();
        let lost = [(sum(|it| it.rejected), "rejected"), (sum(|it| it.timed_out), "timed out")];
        let runs = Some(self.0.summary.replications).filter(|&runs| runs > 1);
        let runs = runs.map(|runs| format!(" in {} runs", count(runs.into()))).unwrap_or_default();
        facts.extend(
            lost.into_iter().filter(|(sum, _)| *sum > 0).map(|(sum, what)| format!("{} {what}{runs}", count(sum))),
        );
        Drawn { shape: FlowBox { title, facts, utilization, ..FlowBox::default() }, limits }
    }

    fn node(&self, node: &Node) -> Drawn {
        let (Run { layout, inputs, .. }, none) = (self.0, Vec::new);
        match node {
            Node::Traffic(name) => {
                let arrivals =
                    inputs.traffic.iter().find(|[own, ..]| own == name).map(|[_, arrivals, _]| arrivals.clone());
                self.measured(format!("traffic {name}"), Vec::from_iter(arrivals), none(), none())
            }
            Node::Balancer(farm) => {
                let BalancerLayout { rules, limit, .. } = &layout.balancers[farm];
                let queue = limit.iter().map(|name| format!("queue {}", capacity(layout.sizes[name].queue)));
                let title = limit.clone().unwrap_or("balancer".into());
                self.measured(
                    title,
                    rules.iter().cloned().chain(queue).collect(),
                    Vec::from_iter(limit.clone()),
                    none(),
                )
            }
            Node::Server(index) => self.server(&layout.servers[*index]),
            Node::Outside(name) => self.measured(name.clone(), vec!["on no server".into()], none(), none()),
            Node::Queues(group) => {
                let queues: Vec<_> =
                    layout.schedule_queues.iter().filter(|it| layout.sizes[&it.name].group == *group).collect();
                let kind =
                    if queues.len() > 1 { counted(queues.len(), "schedule queue") } else { "schedule queue".into() };
                let size =
                    format!("{}, queue {}", counted(queues[0].threads as usize, "thread"), capacity(queues[0].queue));
                let dispatch: IndexSet<String> = queues.iter().map(|it| format!("{}#dispatch", it.daemon)).collect();
                let (own, dispatch) = (queues.iter().map(|it| it.name.clone()).collect(), Vec::from_iter(dispatch));
                let part = self.utilization(&dispatch).map(|share| ("dispatch threads".into(), Some(share)));
                let mut drawn = self.measured(group.clone(), vec![kind, size], own, dispatch);
                drawn.shape.parts.extend(part);
                drawn
            }
            Node::Pool(index) => {
                let pool = &layout.pools[*index];
                let sizes: IndexSet<String> =
                    pool.limits.iter().map(|name| layout.sizes[name].max.to_string()).collect();
                let (sizes, scope) =
                    (Vec::from_iter(sizes).join(" or "), if pool.global { "in all" } else { "on each instance" });
                self.measured(pool.name.clone(), vec![format!("pool of {sizes} {scope}")], pool.limits.clone(), none())
            }
        }
    }

    /// A line for each request type that steps call here, with its rate and its errors.
    fn calls_to(&self, node: &Node) -> Vec<String> {
        let Run { layout, summary, inputs, .. } = self.0;
        let seconds = (inputs.duration_s - inputs.warmup_s) * f64::from(summary.replications);
        let calls = layout.calls.iter().filter(|(own, _)| own == node).map(|(_, name)| (name, &summary.calls[name]));
        let shown =
            leading(calls, MAX_CALLS, |(_, stats)| stats.offered as f64 + 100.0 * (stats.offered - stats.ok) as f64);
        let line = |(name, stats): (&String, &Stats)| {
            let rate = Unit::PerSecond.value(Some(stats.attempts as f64 / seconds).filter(|rate| rate.is_finite()));
            format!("→ {name}: {rate}, {} errors", Unit::Share.value(stats.error_rate.value))
        };
        shown.into_iter().map(line).collect()
    }

    fn server(&self, server: &ServerLayout) -> Drawn {
        let on_each = |before: &str, after: &str| -> Vec<String> {
            server.instances.iter().map(|instance| format!("{before}{instance}{after}")).collect()
        };
        let mut parts = Vec::new();
        for (app, limits) in server.apps.iter().filter_map(|app| Some((app, app.limits?))) {
            parts.push((format!("{}: {}", app.name, threads(limits)), on_each("", &format!("/{}", app.name))));
            parts.extend(app.groups.iter().map(|group| {
                let limits = on_each("", &format!("/{}/{}", app.name, group.name));
                (format!("└ {}: {}", group.name, threads(group.limits)), limits)
            }));
        }
        let cpu = self.0.layout.sizes.get(&format!("cpu@{}", server.instances[0])).map(|size| size.max);
        let cpu = cpu
            .map(|cores| format!("CPU: {} {}", Unit::Plain.value(cores), if cores == 1.0 { "core" } else { "cores" }));
        parts.extend(cpu.map(|name| (name, on_each("cpu@", ""))));
        parts.extend(
            server.max_connections.map(|most| (counted(most as usize, "connection"), on_each("", "#connections"))),
        );
        parts.extend(
            self.0
                .layout
                .connector_threads
                .get(&server.name)
                .map(|&most| (format!("connector: {}", counted(most as usize, "thread")), on_each("", "#connector"))),
        );
        let bean_pools = self.0.layout.pools.iter().filter(|pool| pool.is_of_bean);
        parts.extend(bean_pools.map(|pool| (pool.name.clone(), on_each(&format!("{}@", pool.name), ""))));
        let shown = parts.iter().filter_map(|(name, limits)| Some((name.clone(), Some(self.utilization(limits)?))));
        let shown = leading(shown, MAX_PARTS, |(_, utilization)| utilization.unwrap_or(0.0));

        let title = match server.instances.len() {
            1 => server.name.clone(),
            _ if server.autoscale.is_some() => {
                let mean = self.0.summary.servers[&server.name].instances_mean.value;
                format!("{} × {} on average", server.name, Unit::Plain.value(mean))
            }
            instances => format!("{} × {}", server.name, Unit::Plain.value(instances as f64)),
        };
        let facts = server.container.map(|level| format!("{}, queue {}", threads(level), capacity(level.queue)));
        let inner = parts.into_iter().flat_map(|(_, limits)| limits).collect();
        let mut drawn = self.measured(title, Vec::from_iter(facts), on_each("", ""), inner);
        drawn.shape.parts = shown;
        drawn
    }
}

fn threads(level: LevelLayout) -> String {
    counted(level.max_threads as usize, "thread")
}

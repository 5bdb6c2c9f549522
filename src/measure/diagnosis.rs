//! Warnings about a result: signs that its figures would mislead if they were read alone.

use super::{
    Metric, Replication, Stuck, Summary,
    defences::Defences,
    group::{Group, MIN_REPLICATIONS_WITH_EVENTS, PooledGroup},
    interval::{Moments, Student},
    recorder::LimitSample,
    trend::Growth,
    windows::random_events,
};
use crate::{
    model::{Arrivals, LimitId, Model},
    scenario::spec::QueueOrder,
    text::list,
    warning::{Code, Warning},
};
use std::collections::BTreeSet;

/// A count of n varies by about √n, so with ten samples beyond a percentile their share is known to about 30%.
const MIN_TAIL_SAMPLES: f64 = 10.0;

/// The share of the time at a limit that may be missing from the figures. A mean is then too low by at most that.
const MAX_UNCOUNTED: f64 = 0.02;

#[derive(Clone)]
pub(super) struct Diagnosis {
    queues: Vec<QueueEvidence>,
    /// How much emptier the start was than the rest, and the rest.
    early_shortfall: Moments,
    settled_occupancy: Moments,
    pub collapsed: u32,
    pub defences: Defences,
    stuck: Stuck,
    /// By event name, the replications in which it began.
    with_event: Vec<u32>,
}

#[derive(Clone, Default)]
struct QueueEvidence {
    /// Replications that show growth by themselves.
    growing: u32,
    /// For each length of stretch: the sum of the replications, and the spread of its two steps.
    together: [(Growth, [Moments; 2]); 2],
    /// The waits of requests from the warm-up that started after it.
    uncounted: f64,
    /// The waits that are in the figures, and the time that slots were held.
    counted: f64,
}

impl QueueEvidence {
    fn add(&mut self, growths: &[Growth; 2]) {
        self.growing += u32::from(growths.iter().any(Growth::is_beyond_chance));
        for ((sum, steps), growth) in self.together.iter_mut().zip(growths) {
            sum.means.iter_mut().zip(growth.means).for_each(|(sum, mean)| *sum += mean);
            sum.at_end += growth.at_end;
            steps.iter_mut().zip(growth.steps()).for_each(|(moments, step)| moments.add(step));
        }
    }

    /// Whether the replications agree on growth that is too slow for one alone to show.
    fn grows_on_average(&self, student: &Student) -> bool {
        self.together.iter().any(|(sum, steps)| {
            let count = f64::from(steps[0].count);
            let mean = Growth { means: sum.means.map(|sum| sum / count), at_end: sum.at_end / count, traffic: 0.0 };
            mean.is_rising() && steps.iter().all(|step| step.is_positive(student))
        })
    }
}

impl Diagnosis {
    pub fn new(model: &Model) -> Self {
        Self {
            queues: vec![QueueEvidence::default(); model.limits.all.len()],
            early_shortfall: Moments::default(),
            settled_occupancy: Moments::default(),
            collapsed: 0,
            defences: Defences::default(),
            stuck: Stuck::default(),
            with_event: vec![0; model.event_names.len()],
        }
    }

    pub fn add(&mut self, Replication { trend, stuck, beginnings, limits, defences, .. }: &Replication) {
        for (evidence, LimitSample { readings: [first, last], meter }) in self.queues.iter_mut().zip(limits) {
            evidence.uncounted += meter.warmup_waited - first.warmup_waited;
            evidence.counted += meter.waited + last.busy - first.busy;
        }
        self.queues.iter_mut().zip(&trend.queues).for_each(|(evidence, growths)| evidence.add(growths));
        self.early_shortfall.add(trend.occupancy[1] - trend.occupancy[0]);
        self.settled_occupancy.add(trend.occupancy[1]);
        self.collapsed += u32::from(trend.has_collapsed);
        self.defences.add(defences);
        self.stuck.locked.extend(&stuck.locked);
        self.stuck.starved.extend(&stuck.starved);
        self.stuck.deadlocked.extend(&stuck.deadlocked);
        self.with_event.iter_mut().zip(beginnings).for_each(|(count, &began)| *count += u32::from(began > 0));
    }

    /// The expected share of time under random events that too few replications saw for their effect to be known.
    pub fn unseen_share(&self, model: &Model) -> f64 {
        let rare = model
            .event_frequencies()
            .into_iter()
            .filter(|(name, _)| self.with_event[*name] < MIN_REPLICATIONS_WITH_EVENTS);
        // An event that is expected three times is in 95% of the replications, since exp(-3) is 5%.
        rare.filter(|(_, (count, _))| *count < 3.0).fold(0.0, |sum, (_, (_, share))| sum + share)
    }

    /// Those of the scenario that this result bears out, and its own.
    pub fn warnings(&self, model: &Model, summary: &Summary, groups: &[PooledGroup]) -> Vec<Warning> {
        let is_replaced = |warning: &&Warning| {
            warning.is(Code::ConnectionLimit) || warning.is(Code::NestedPool) && !self.stuck.deadlocked.is_empty()
        };
        let written = model.warnings.iter().filter(|warning| !is_replaced(warning)).cloned();
        let unstable = self.unstable(model, summary);
        let short_warmup = self.short_warmup(model).filter(|_| unstable.is_none());
        let found = [
            unstable,
            self.uncounted_waits(model),
            self.collapse(summary),
            short_warmup,
            few_samples(model, summary),
            self.few_events(model, summary, groups),
        ];
        written
            .chain(connection_limits(model, summary))
            .chain(connector_limit(model, summary))
            .chain(self.defences.warnings(model, summary.replications))
            .chain(self.stuck(model))
            .chain(found.into_iter().flatten())
            .collect()
    }

    fn stuck(&self, model: &Model) -> impl Iterator<Item = Warning> {
        let warn = |limits: &BTreeSet<LimitId>, code: Code, message: fn(String) -> String| {
            let names: Vec<&String> = limits.iter().map(|&limit| &model.limits.all[limit].name).collect();
            (!names.is_empty()).then(|| Warning::new(code, message(list(&names, 8))))
        };
        let found = [
            warn(&self.stuck.deadlocked, Code::Deadlock, |at| {
                format!(
                    "Requests deadlocked at {at}: all that hold a thread or slot there wait for another. Enlarge one of \
                     these, give the wait a timeout, or let fewer requests in at once."
                )
            }),
            warn(&self.stuck.locked, Code::EndlessLock, |at| {
                format!("Calls wait for ever at {at}, under a lock that never ends. Give the lock's event a `for`.")
            }),
            warn(&self.stuck.starved, Code::Starved, |at| {
                format!(
                    "Requests wait for ever at {at}, because every thread is dedicated to others. Leave a shared thread."
                )
            }),
        ];
        found.into_iter().flatten()
    }

    fn unstable(&self, model: &Model, summary: &Summary) -> Option<Warning> {
        // Replications of a trace have the same bursts, so their agreement proves nothing.
        let are_independent = !model.has_trace();
        // The level is high because every queue is tested. The test for filling is looser, as it needs a second sign.
        let student = Student::new(0.99);
        // Just over capacity, a queue grows too slowly to show it at the end. But its limit is never idle.
        let is_open = model.sources.iter().all(|source| matches!(source.arrivals, Arrivals::Open { .. }));
        let is_filling = is_open && self.shortfall() > 0.25 && self.early_shortfall.is_positive(&Student::new(0.9));
        let grows = |(limit, evidence): &(&String, &QueueEvidence)| {
            let stats = &summary.limits[*limit];
            let is_swamped =
                stats.utilization.value > Some(0.99) && stats.queue_mean.value > Some(5.0) && stats.rejected == 0;
            evidence.growing > 0 || are_independent && evidence.grows_on_average(&student) || is_filling && is_swamped
        };
        let limits = model.limits.all.iter().map(|limit| &limit.name).zip(&self.queues);
        let names: Vec<&String> = limits.filter(grows).map(|(name, _)| name).collect();
        let message = format!(
            "The queue at {} is still growing at the end of the run, so latencies depend on the run's length and no SLO \
             counts as met. Add capacity at the busiest limit, lower the load, or shorten the queue.",
            list(&names, 4)
        );
        (!names.is_empty()).then(|| Warning::new(Code::Unstable, message))
    }

    /// Under `lifo`, requests from the warm-up can lie at the bottom of a busy queue for the whole run. The requests that
    /// would wait as long in their place are rejected, or start early because arrivals stop.
    fn uncounted_waits(&self, model: &Model) -> Option<Warning> {
        let names: Vec<&String> = (model.limits.all.iter().zip(&self.queues))
            .filter(|(limit, it)| limit.queue.order == QueueOrder::Lifo && it.uncounted > MAX_UNCOUNTED * it.counted)
            .map(|(limit, _)| &limit.name)
            .collect();
        let message = format!(
            "The queue at {} starts the newest request first, and is so seldom empty that its longest waits are missing \
             from the figures. Latencies are too low, and no SLO counts as met. Add capacity, shorten the queue, or \
             raise run.duration.",
            list(&names, 4)
        );
        (!names.is_empty()).then(|| Warning::new(Code::UncountedWaits, message))
    }

    fn collapse(&self, summary: &Summary) -> Option<Warning> {
        let message = format!(
            "In {} of {} replications goodput collapsed and had not recovered at the end, so averages mislead. Look at \
             the time series; a shorter queue or fewer retries often lets a system recover.",
            self.collapsed, summary.replications
        );
        (self.collapsed > 0).then(|| Warning::new(Code::Collapsed, message))
    }

    /// How much emptier the start was, as a share of the rest.
    fn shortfall(&self) -> f64 {
        self.early_shortfall.mean / self.settled_occupancy.mean
    }

    fn short_warmup(&self, model: &Model) -> Option<Warning> {
        let is_steady = |arrivals: &Arrivals| match arrivals {
            Arrivals::Open { profile, .. } => profile.is_constant(),
            Arrivals::Closed { profile, .. } => profile.is_none(),
            Arrivals::Trace { .. } => false,
        };
        let has_steady_state = model.events.is_empty()
            && model.fleet.servers.iter().all(|server| server.machine.autoscale.is_none())
            && model.sources.iter().all(|source| is_steady(&source.arrivals));
        let shortfall = self.shortfall();
        // An eighth of the run that is 10% emptier moves its averages by over 1%.
        let matters = has_steady_state && shortfall > 0.1 && self.early_shortfall.is_positive(&Student::new(0.998));
        matters.then(|| {
            let enough = model.plan.warmup.seconds() + model.plan.window().seconds() / 4.0;
            let message = format!(
                "The system was still filling after the warm-up: {:.0}% emptier at first than later, so the figures are too \
                 good. Raise run.warmup to about {}s, and run.duration with it.",
                100.0 * shortfall,
                enough.ceil()
            );
            Warning::new(Code::ShortWarmup, message)
        })
    }

    fn few_events(&self, model: &Model, summary: &Summary, groups: &[PooledGroup]) -> Option<Warning> {
        let all = summary.replications;
        let is_few = |seen: u32| seen < MIN_REPLICATIONS_WITH_EVENTS.min(all);
        let mut rare = Vec::new();
        let mut look_at = |group: usize, metric: Metric, what: String| {
            let seen = groups[group].ratio(metric).with_total;
            rare.extend((seen > 0 && is_few(seen)).then(|| format!("{what} in {seen}")));
        };
        look_at(0, Metric::RejectionRate, "rejections".into());
        if summary.total.offered - summary.total.ok > summary.total.rejected {
            look_at(0, Metric::ErrorRate, "errors".into());
        }
        for request in model.slos.iter().filter_map(|slo| slo.request).collect::<BTreeSet<_>>() {
            look_at(
                Group::of_request(model, Some(request)),
                Metric::ErrorRate,
                format!("errors of {}", model.request_names[request]),
            );
        }
        let seldom = random_events(model).into_iter().filter(|&name| is_few(self.with_event[name]));
        rare.extend(seldom.map(|name| format!("the event {} in {}", model.event_names[name], self.with_event[name])));
        let message = format!(
            "Only a few of the {all} replications had these, so their rates are rough: {}. Raise run.duration or run.replications.",
            list(&rare, 6)
        );
        (!rare.is_empty()).then(|| Warning::new(Code::FewEvents, message))
    }
}

/// A limit on connections matters only if the run came near it: here, within half.
fn connection_limits(model: &Model, summary: &Summary) -> impl Iterator<Item = Warning> {
    model.fleet.servers.iter().zip(&model.hierarchies).filter_map(|(server, hierarchy)| {
        let limits = server.instances.iter().filter_map(|it| model.limits.containers[it].as_ref()?.connections);
        let mut limits = limits.map(|limit| &model.limits.all[limit]);
        let is_near = limits.any(|limit| 2 * summary.limits[&limit.name].busy_max >= limit.max.into());
        hierarchy.as_ref().filter(|_| is_near)?.connection_limit(&server.name)
    })
}

fn connector_limit(model: &Model, summary: &Summary) -> Option<Warning> {
    let connectors = model.limits.containers.iter().flatten().filter_map(|container| container.connector);
    let names = connectors.map(|limit| &model.limits.all[limit].name);
    let full: Vec<&String> = names.filter(|name| summary.limits[*name].queue_max > 0).collect();
    let message = format!(
        "Requests waited at {}, in front of the container. That queue has no bound and knows no applications, so it defeats \
         queue sizes and dedicated threads. Raise connector_threads to max_threads plus all queues.",
        list(&full, 4)
    );
    (!full.is_empty()).then(|| Warning::new(Code::ConnectorLimit, message))
}

/// Looks at each percentile that an SLO names, and at every p99.
fn few_samples(model: &Model, summary: &Summary) -> Option<Warning> {
    let everywhere = (0..model.request_names.len()).filter(|_| model.request_names.len() > 1).map(Some).chain([None]);
    let of_slos = model.slos.iter().flat_map(|slo| slo.targets.iter().map(|&(metric, _)| (slo.request, metric)));
    let wanted: BTreeSet<(Option<usize>, Metric)> =
        everywhere.map(|request| (request, Metric::P99)).chain(of_slos).collect();
    let thin = wanted.into_iter().filter_map(|(request, metric)| {
        let name = request.map(|request| model.request_names[request].as_str());
        let ok = summary.of_request(name).ok;
        let is_thin = ok > 0 && ok as f64 * metric.share_beyond()? < MIN_TAIL_SAMPLES;
        is_thin.then(|| format!("{} of {} ({ok} ok)", metric.label(), name.unwrap_or("all requests")))
    });
    let thin: Vec<String> = thin.collect();
    let message = format!(
        "Fewer than ten samples lie beyond {}, so that percentile is rough. Raise run.duration or run.replications.",
        list(&thin, 4)
    );
    (!thin.is_empty()).then(|| Warning::new(Code::FewSamples, message))
}

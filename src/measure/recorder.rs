//! What one replication records while it runs. Its memory does not grow with the run's length.

use super::{
    Period,
    group::{Group, Tally},
    meter::{Meter, Meters, Reading},
    outcome::{Outcome, Totals},
    series::SeriesRecorder,
    trend::{SLICES, Slice, Trend},
};
use crate::{
    model::{EventId, FlowId, LimitId, Model, PartId},
    units::{Id, IdVec, Span, Time},
};
use std::collections::BTreeSet;

/// The limits at which work was left for good.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stuck {
    /// Schedule queues under a lock that never ends.
    pub locked: BTreeSet<LimitId>,
    /// Limits whose requests can never get a thread, though nothing holds one.
    pub starved: BTreeSet<LimitId>,
    /// Limits whose holders all wait in turn.
    pub deadlocked: BTreeSet<LimitId>,
}

pub(crate) struct Recorder<'a> {
    model: &'a Model,
    tallies: IdVec<FlowId, Tally>,
    /// Nanoseconds by flow, then by part.
    parts: Vec<f64>,
    part_count: usize,
    totals: Totals,
    /// Between the warm-up and the duration.
    is_measuring: bool,
    slices: Vec<Slice>,
    series: Option<SeriesRecorder>,
    recoveries: Vec<(usize, Option<Span>)>,
    /// By event name.
    beginnings: Vec<u64>,
    /// Whether a temporary event covers most of the last slice. Low goodput there is then no sign of a collapse.
    ends_in_event: bool,
}

/// One replication, reduced to what the pooled result needs.
pub(crate) struct Replication {
    /// All requests, then each request type, then each source.
    pub(super) groups: Vec<Group>,
    pub(super) parts: Vec<f64>,
    pub(super) limits: Vec<LimitSample>,
    pub(super) trend: Trend,
    pub(super) series: Option<SeriesRecorder>,
    /// Each ending's event name, and the time until its backlog was cleared.
    pub(super) recoveries: Vec<(usize, Option<Span>)>,
    pub(super) beginnings: Vec<u64>,
    pub(super) stuck: Stuck,
}

pub(super) struct LimitSample {
    /// At the warm-up and at the duration.
    pub readings: [Reading; 2],
    pub meter: Meter,
}

impl<'a> Recorder<'a> {
    pub fn new(model: &'a Model, with_series: bool) -> Self {
        let part_count = model.limits.parts.len();
        Self {
            model,
            tallies: model.flows.map(|_| Tally::default()),
            parts: vec![0.0; model.flows.len() * part_count],
            part_count,
            totals: Totals::default(),
            is_measuring: false,
            slices: Vec::new(),
            series: with_series.then(|| SeriesRecorder::new(model)),
            recoveries: Vec::new(),
            beginnings: vec![0; model.event_names.len()],
            ends_in_event: false,
        }
    }

    #[inline(always)]
    pub fn arrive(&mut self) {
        self.totals.arrived += 1;
    }

    /// Time that a counted request's client spent waiting on `part`.
    #[inline(always)]
    pub fn spend(&mut self, flow: FlowId, part: PartId, time: Span) {
        self.parts[flow.index() * self.part_count + part.index()] += time.nanos();
    }

    #[inline(always)]
    pub fn end(&mut self, flow: FlowId, is_counted: bool, outcome: Outcome, latency: Span, attempts: u16) {
        let tally = &mut self.tallies[flow];
        self.totals.outcomes[outcome as usize] += 1;
        if is_counted {
            tally.counts.outcomes[outcome as usize] += 1;
            tally.counts.attempts += u64::from(attempts);
        }
        if outcome != Outcome::Ok {
            return;
        }
        self.totals.latency += latency.nanos();
        tally.counts.goodput += u64::from(self.is_measuring);
        if let Some(series) = &mut self.series {
            series.record(latency);
        }
        if is_counted {
            tally.counts.latency += latency.nanos();
            tally.histogram.record(latency);
        }
    }

    pub fn event_began(&mut self, event: EventId, now: Time, end: Option<Time>) {
        let event = &self.model.events[event];
        self.beginnings[event.name] += 1;
        let (duration, slice) = (self.model.plan.duration.0, self.model.plan.window().0 / SLICES as u64);
        self.ends_in_event |= end.is_some_and(|end| end.0.min(duration) > now.0.max(duration - slice) + slice / 2);
        if let Some(series) = &mut self.series {
            series.add_period(|| Period {
                event: self.model.event_names[event.name].clone(),
                action: event.action.key(),
                start_s: now.seconds(),
                end_s: end.map(Time::seconds),
                random: event.is_random(),
            });
        }
    }

    /// Opens the record of an event's recovery, and returns its index.
    pub fn event_ended(&mut self, event: EventId) -> usize {
        self.recoveries.push((self.model.events[event].name, None));
        self.recoveries.len() - 1
    }

    pub fn recovered(&mut self, record: usize, after: Span) {
        self.recoveries[record].1 = Some(after);
    }

    #[cfg(test)]
    pub fn open_requests(&self) -> u64 {
        self.totals.arrived - self.totals.outcomes.iter().sum::<u64>()
    }

    fn next_slice(&self) -> Option<Time> {
        let (plan, taken) = (&self.model.plan, self.slices.len());
        (taken <= SLICES).then(|| plan.warmup + Span(plan.window().0 * taken as u64 / SLICES as u64))
    }

    /// When the meters must next be read.
    pub fn next_reading(&self) -> Option<Time> {
        self.next_slice().into_iter().chain(self.series.as_ref().and_then(SeriesRecorder::next_reading)).min()
    }

    /// Takes every reading that is due.
    pub fn read(&mut self, now: Time, meters: &mut impl Meters) {
        let limits = self.model.limits.all.ids();
        let readings: Vec<Reading> = limits.iter().map(|limit| meters.meter(limit).read(now)).collect();
        if let Some(series) = self.series.as_mut().filter(|series| series.next_reading() == Some(now)) {
            series.close_step(self.totals, &readings);
        }
        while self.next_slice() == Some(now) {
            if self.slices.is_empty() {
                limits.iter().for_each(|limit| meters.meter(limit).reset_peaks());
            }
            self.slices.push(Slice { at: now, totals: self.totals, readings: readings.clone() });
            self.is_measuring = self.slices.len() <= SLICES;
        }
    }

    pub fn finish(mut self, meters: &mut impl Meters, stuck: Stuck) -> Replication {
        let model = self.model;
        let mut tallies = vec![Tally::default(); 1 + model.request_names.len() + model.sources.len()];
        for (flow, tally) in model.flows.iter().zip(&self.tallies) {
            Group::indexes(model, flow).into_iter().for_each(|group| tallies[group].merge(tally));
        }
        let (first, last) = (&self.slices[0].readings, &self.slices[SLICES].readings);
        let limits = model.limits.all.ids().iter().map(|limit| LimitSample {
            readings: [first[limit.index()], last[limit.index()]],
            meter: meters.meter(limit).clone(),
        });
        let mut trend = Trend::of(&self.slices);
        trend.has_collapsed &= !self.ends_in_event;
        // A backlog can clear for a moment before the retries bring it back for good.
        if let Some((_, after)) = self.recoveries.last_mut().filter(|_| trend.has_collapsed) {
            *after = None;
        }
        Replication {
            groups: tallies.into_iter().map(Group::from).collect(),
            parts: self.parts,
            limits: limits.collect(),
            trend,
            series: self.series,
            recoveries: self.recoveries,
            beginnings: self.beginnings,
            stuck,
        }
    }
}

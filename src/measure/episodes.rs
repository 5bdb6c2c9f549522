//! The requests that arrive during an episode: while an event is in force, or at a peak of the traffic.

use super::{
    group::{Group, Tally},
    outcome::Ended,
};
use crate::{
    model::{CalledId, FlowId, Model},
    units::{IdVec, Span, Time},
};
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};

/// With more groups than this over all episodes, an episode tells apart only the request types that have SLOs.
const MAX_GROUPS: usize = 300;

/// Events by name, and then peaks.
pub(crate) fn episode_count(model: &Model) -> usize {
    model.event_names.len() + model.peaks.len()
}

/// The groups that each episode has figures for. The first is all requests.
pub(crate) fn episode_groups(model: &Model) -> BTreeSet<usize> {
    let (all, of_slos) = (Group::count(model), model.slos.iter().map(|slo| Group::of_request(model, slo.request)));
    (0..if all * episode_count(model) <= MAX_GROUPS { all } else { 1 }).chain(of_slos).collect()
}

pub(super) struct EpisodeRecorder<'a> {
    model: &'a Model,
    /// What is tallied apart. Each counts towards these groups.
    subjects: Vec<Vec<usize>>,
    /// `None` for what is not judged.
    subject_of_flow: IdVec<FlowId, Option<usize>>,
    subject_of_call: IdVec<CalledId, Option<usize>>,
    /// By event name, how many of its instances are in force.
    in_force: Vec<u32>,
    /// The events in force, each with its beginning.
    open: Vec<(usize, Time)>,
    /// Those that are over, with both times, in the order of their endings.
    past: Vec<(usize, Time, Time)>,
    groups: BTreeSet<usize>,
    /// By episode, then by subject. Empty for an episode without requests.
    tallies: Vec<Vec<Tally>>,
}

impl<'a> EpisodeRecorder<'a> {
    pub fn new(model: &'a Model) -> Self {
        let (groups, mut subjects) = (episode_groups(model), IndexSet::new());
        let mut subject = |own: &[usize]| {
            let own = Vec::from_iter(own.iter().copied().filter(|group| groups.contains(group)));
            (!own.is_empty()).then(|| subjects.insert_full(own).0)
        };
        let flooded = model.focus.and_then(|focus| focus.flooded);
        let subject_of_flow =
            model.flows.map(|flow| subject(&Group::indexes(model, flow)).filter(|_| Some(flow.request) != flooded));
        let subject_of_call =
            model.called.ids().iter().map(|called| subject(&[Group::of_call(model, called)])).collect();
        Self {
            model,
            subjects: subjects.into_iter().collect(),
            subject_of_flow,
            subject_of_call,
            groups,
            in_force: vec![0; model.event_names.len()],
            open: Vec::new(),
            past: Vec::new(),
            tallies: vec![Vec::new(); episode_count(model)],
        }
    }

    pub fn begin(&mut self, event: usize, now: Time) {
        self.in_force[event] += 1;
        if self.in_force[event] == 1 {
            self.open.push((event, now));
        }
    }

    pub fn end(&mut self, event: usize, now: Time) {
        self.in_force[event] -= 1;
        let over = self.open.extract_if(.., |&mut (open, _)| self.in_force[open] == 0);
        self.past.extend(over.map(|(event, from)| (event, from, now)));
    }

    #[inline(always)]
    pub fn record(&mut self, flow: FlowId, arrival: Time, ended: Ended) {
        self.tally(self.subject_of_flow[flow], arrival, ended);
    }

    /// `arrival` is that of the client's request.
    pub fn record_call(&mut self, called: CalledId, arrival: Time, ended: Ended) {
        self.tally(self.subject_of_call[called], arrival, ended);
    }

    #[inline(always)]
    fn tally(&mut self, subject: Option<usize>, arrival: Time, ended: Ended) {
        let Some(subject) = subject else { return };
        let mut record = |episode: usize| record(&mut self.tallies[episode], subject, self.subjects.len(), ended);
        self.open.iter().filter(|&&(_, from)| from <= arrival).for_each(|&(event, _)| record(event));
        let past = self.past.iter().rev().take_while(|&&(.., until)| arrival < until);
        past.filter(|&&(_, from, _)| from <= arrival).for_each(|&(event, ..)| record(event));
        let peaks = (self.in_force.len()..).zip(&self.model.peaks);
        peaks.filter(|(_, peak)| (peak.from..peak.until).contains(&arrival)).for_each(|(episode, _)| record(episode));
    }

    /// For each episode, each of `episode_groups`.
    pub fn finish(self) -> Vec<BTreeMap<usize, Group>> {
        let (model, groups, mut lengths) = (self.model, self.groups, vec![0; self.tallies.len()]);
        let open = self.open.iter().map(|&(event, from)| (event, from, Time::NEVER));
        let peaks = (self.in_force.len()..).zip(&model.peaks).map(|(episode, peak)| (episode, peak.from, peak.until));
        for (episode, from, until) in self.past.iter().copied().chain(open).chain(peaks) {
            lengths[episode] += until.min(model.plan.duration).0.saturating_sub(from.max(model.plan.warmup).0);
        }
        let of_episode = |(tallies, length): (Vec<Tally>, u64)| {
            let mut sums: BTreeMap<usize, Tally> = groups.iter().map(|&group| (group, Tally::default())).collect();
            for (own, tally) in self.subjects.iter().zip(tallies) {
                for &group in own {
                    sums.entry(group).and_modify(|sum| sum.merge(&tally));
                }
            }
            sums.into_iter().map(|(group, tally)| (group, Group::by_arrival(tally, Span(length)))).collect()
        };
        self.tallies.into_iter().zip(lengths).map(of_episode).collect()
    }
}

#[inline(never)]
fn record(tallies: &mut Vec<Tally>, subject: usize, subjects: usize, ended: Ended) {
    if tallies.is_empty() {
        tallies.resize(subjects, Tally::default());
    }
    tallies[subject].record(ended);
}

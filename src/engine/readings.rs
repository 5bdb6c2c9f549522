//! Things that are looked at from time to time: the meters, the daemons' loads, and recovery after an event.

use super::{
    Engine,
    agenda::{
        Entry, Kind,
        timer::{LOADS, RECOVERY},
    },
    all_meters,
};
use crate::{
    model::Model,
    units::{Span, Time},
};

/// Follows the backlog after events end. It is polled, so that requests pay nothing for it.
pub(super) struct RecoveryWatch {
    /// Clients between attempts, who are part of the backlog.
    pub backing_off: u32,
    /// By event: the backlog before it began.
    normal: Vec<f64>,
    /// The recorder's index, the time of the ending, and the backlog to get back to.
    open: Vec<(usize, Time, f64)>,
    next_poll: Time,
}

impl RecoveryWatch {
    pub fn new(model: &Model) -> Self {
        Self { backing_off: 0, normal: vec![0.0; model.events.len()], open: Vec::new(), next_poll: Time::NEVER }
    }
}

impl Engine<'_, '_> {
    pub(super) fn schedule_readings(&mut self) {
        self.schedule_meters();
        if self.model.program.spans_daemons() && self.model.load_interval > Span::ZERO {
            self.set_timer(Time::ZERO, LOADS, 0);
        }
    }

    fn schedule_meters(&mut self) {
        if let Some(at) = self.recorder.next_reading() {
            self.agenda.add(Entry::new(at, Kind::Meters, 0, 0));
        }
    }

    pub(super) fn read_meters(&mut self) {
        let mut meters = all_meters(&mut self.containers, &mut self.queues, &mut self.pools, &mut self.cpus);
        self.recorder.read(self.now, &mut meters);
        self.schedule_meters();
    }

    pub(super) fn sample_loads(&mut self) {
        self.domain.sample(&self.queues);
        let (next, interval) = (self.agenda.peek().min(self.arrivals.peek()), self.model.load_interval);
        if next != Entry::NONE {
            // Until the next thing happens, further samples would all be the same.
            let last_before = Time(next.time().0.saturating_sub(1) / interval.0 * interval.0);
            self.set_timer(last_before.max(self.now + interval), LOADS, 0);
        }
    }

    /// Those who wait now, and the mean number who have waited in queues so far.
    fn backlog(&mut self) -> (f64, f64) {
        let (now, backing_off) = (self.now, self.watch.backing_off);
        let meters = self.meters();
        let waiting: f64 = meters.iter().map(|meter| f64::from(meter.queue.level())).sum();
        let area: f64 = meters.iter().map(|meter| meter.queue.area(now)).sum();
        (waiting + f64::from(backing_off), area / Span(now.0.max(1)).nanos())
    }

    pub(super) fn note_normal_backlog(&mut self, event: usize) {
        let (now, mean) = self.backlog();
        self.watch.normal[event] = now.max(mean);
    }

    pub(super) fn watch_recovery(&mut self, event: usize) {
        // Once arrivals have stopped, anything recovers.
        if self.now < self.model.plan.duration {
            self.watch.open.push((self.recorder.event_ended(event), self.now, self.watch.normal[event]));
            self.watch.next_poll = self.now;
            self.set_timer(self.now, RECOVERY, 0);
        }
    }

    pub(super) fn poll_recovery(&mut self) {
        if self.watch.next_poll != self.now {
            return;
        }
        let (waiting, _) = self.backlog();
        for (record, ended, _) in self.watch.open.extract_if(.., |(.., normal)| waiting <= *normal) {
            self.recorder.recovered(record, self.now - ended);
        }
        // Each look is 1% later than the one before, which is the precision of the result.
        let next =
            self.watch.open.last().map(|&(_, ended, _)| self.now + Span(((self.now - ended).0 / 100).max(1_000_000)));
        let next = next.filter(|&next| next <= self.model.plan.duration);
        self.watch.next_poll = next.unwrap_or(Time::NEVER);
        next.into_iter().for_each(|next| self.set_timer(next, RECOVERY, 0));
    }
}

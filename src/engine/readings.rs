//! Things that are looked at from time to time: the meters, the daemons' loads, and recovery after an event.

use super::{
    Engine,
    agenda::{Entry, Kind},
    all_meters,
};
use crate::{
    model::Model,
    units::{Span, Time},
};

const METERS: u32 = 0;
const LOADS: u32 = 1;
const RECOVERY: u32 = 2;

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
        self.read_at(self.recorder.next_reading(), METERS);
        let is_sampled = self.model.program.spans_daemons() && self.model.load_interval > Span::ZERO;
        self.read_at(is_sampled.then_some(Time::ZERO), LOADS);
    }

    fn read_at(&mut self, time: Option<Time>, what: u32) {
        time.into_iter().for_each(|time| self.agenda.add(Entry::new(time, Kind::Reading, what, 0)));
    }

    pub(super) fn take_reading(&mut self, what: u32) {
        match what {
            METERS => {
                self.recorder.read(
                    self.now,
                    &mut all_meters(&mut self.containers, &mut self.queues, &mut self.pools, &mut self.cpus),
                );
                self.read_at(self.recorder.next_reading(), METERS);
            }
            LOADS => {
                self.domain.sample(&self.queues);
                // Until the next thing happens, further samples would all be the same.
                let (next, interval) = (self.agenda.peek().min(self.arrivals.peek()), self.model.load_interval);
                let last_before = Time(next.time().0.saturating_sub(1) / interval.0 * interval.0);
                self.read_at((next != Entry::NONE).then(|| last_before.max(self.now + interval)), LOADS);
            }
            _ => self.poll_recovery(),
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
            self.read_at(Some(self.now), RECOVERY);
        }
    }

    fn poll_recovery(&mut self) {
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
        self.read_at(next, RECOVERY);
    }
}

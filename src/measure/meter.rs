//! The counters of one limit. Mechanisms keep their busy and waiting counts here, so the two cannot differ.

use crate::{
    model::LimitId,
    units::{Span, Time},
};

/// Whatever holds the meters of all limits.
pub(crate) trait Meters {
    fn meter(&mut self, limit: LimitId) -> &mut Meter;
}

/// A level, and its integral over time.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Gauge {
    level: u32,
    max: u32,
    /// The times of all falls less those of all rises, so that a change is one addition.
    moment: i128,
}

impl Gauge {
    #[inline(always)]
    pub fn level(&self) -> u32 {
        self.level
    }

    #[inline(always)]
    pub fn rise(&mut self, now: Time) {
        self.level += 1;
        self.max = self.max.max(self.level);
        self.moment -= i128::from(now.0);
    }

    #[inline(always)]
    pub fn fall(&mut self, now: Time) {
        self.level -= 1;
        self.moment += i128::from(now.0);
    }

    pub fn set(&mut self, now: Time, level: u32) {
        self.moment += (i128::from(self.level) - i128::from(level)) * i128::from(now.0);
        (self.level, self.max) = (level, self.max.max(level));
    }

    /// The highest level since this was last called.
    pub(super) fn take_peak(&mut self) -> u32 {
        std::mem::replace(&mut self.max, self.level)
    }

    /// The integral from time 0, in nanoseconds.
    pub fn area(&self, now: Time) -> f64 {
        (self.moment + i128::from(self.level) * i128::from(now.0)) as f64
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Meter {
    busy: Gauge,
    pub queue: Gauge,
    limit: u32,
    /// The limit, or zero while its instance does not exist.
    nominal: u32,
    is_absent: bool,
    /// The larger of `nominal` and the busy count.
    capacity: Gauge,
    /// These cover counted requests only.
    pub(super) started: u64,
    pub(super) waited: f64,
    pub(super) rejected: u64,
    pub(super) timed_out: u64,
    pub(super) dropped: u64,
    pub(super) wasted: f64,
    /// By the requests of the warm-up that have started.
    pub(super) warmup_waited: f64,
    /// Of a CPU with a quota.
    pub periods: Periods,
}

/// Linux's `nr_periods` and `nr_throttled`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Periods {
    pub with_work: u64,
    pub throttled: u64,
}

/// A meter's integrals at one instant.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Reading {
    pub busy: f64,
    pub queue: f64,
    pub capacity: f64,
    pub waiting: u32,
    pub started: u64,
    pub waited: f64,
    pub warmup_waited: f64,
    pub periods: Periods,
}

impl Meter {
    pub fn new(limit: u32) -> Self {
        let mut meter = Self::default();
        meter.set_limit(Time::ZERO, limit);
        meter
    }

    #[inline(always)]
    pub fn busy(&self) -> u32 {
        self.busy.level
    }

    #[inline(always)]
    pub fn limit(&self) -> u32 {
        self.limit
    }

    #[inline(always)]
    pub fn take(&mut self, now: Time) {
        self.busy.rise(now);
        if self.busy.level > self.nominal {
            self.capacity.rise(now);
        }
    }

    #[inline(always)]
    pub fn give_back(&mut self, now: Time) {
        if self.busy.level > self.nominal {
            self.capacity.fall(now);
        }
        self.busy.fall(now);
    }

    /// Returns the limit that it had.
    pub fn set_limit(&mut self, now: Time, limit: u32) -> u32 {
        self.nominal = if self.is_absent { 0 } else { limit };
        self.capacity.set(now, self.nominal.max(self.busy.level));
        std::mem::replace(&mut self.limit, limit)
    }

    /// An instance that does not exist counts towards no capacity.
    pub fn set_absent(&mut self, now: Time, is_absent: bool) {
        self.is_absent = is_absent;
        self.set_limit(now, self.limit);
    }

    pub fn set_busy(&mut self, now: Time, busy: u32) {
        self.busy.set(now, busy);
        self.capacity.set(now, self.nominal.max(busy));
    }

    /// The integral of the busy count from time 0, in nanoseconds.
    pub fn busy_area(&self, now: Time) -> f64 {
        self.busy.area(now)
    }

    #[inline(always)]
    pub fn count_start(&mut self, wait: Span) {
        self.started += 1;
        self.waited += wait.nanos();
    }

    #[inline(always)]
    pub fn count_warmup_start(&mut self, wait: Span) {
        self.warmup_waited += wait.nanos();
    }

    pub fn count_rejection(&mut self) {
        self.rejected += 1;
    }

    pub fn count_timeout(&mut self) {
        self.timed_out += 1;
    }

    pub fn count_drop(&mut self) {
        self.dropped += 1;
    }

    pub fn count_waste(&mut self, held: Span) {
        self.wasted += held.nanos();
    }

    pub(super) fn read(&self, now: Time) -> Reading {
        let (busy, queue, capacity) = (self.busy.area(now), self.queue.area(now), self.capacity.area(now));
        Reading {
            busy,
            queue,
            capacity,
            waiting: self.queue.level,
            started: self.started,
            waited: self.waited,
            warmup_waited: self.warmup_waited,
            periods: self.periods,
        }
    }

    /// Forgets the peaks of the warm-up.
    pub(super) fn reset_peaks(&mut self) {
        (self.busy.max, self.queue.max) = (self.busy.level, self.queue.level);
    }

    pub(super) fn peaks(&self) -> (u32, u32) {
        (self.busy.max, self.queue.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_follows_busy_threads_above_a_lowered_limit() {
        let mut meter = Meter::new(4);
        (0..3).for_each(|_| meter.take(Time(10)));
        meter.set_limit(Time(20), 1);
        [30, 40, 50].into_iter().for_each(|at| meter.give_back(Time(at)));
        let reading = meter.read(Time(60));
        assert_eq!(reading.busy, 3.0 * 20.0 + 2.0 * 10.0 + 10.0);
        assert_eq!(reading.capacity, 4.0 * 20.0 + 3.0 * 10.0 + 2.0 * 10.0 + 20.0);
    }
}

//! Steps that all advance at one speed, which may change at any time.
//!
//! One clock of work done stands for all the steps, and a step ends when that clock reaches its mark. So no change
//! touches more than one step.

use super::JobId;
use crate::{
    engine::collections::{Heap, heap::EMPTY},
    units::{Id, Span, Time},
};

/// How fast each step advances. It is kept as the time for one unit of work, so standing still is infinity.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Speed(f64);

impl Speed {
    pub const ZERO: Self = Self(f64::INFINITY);
    pub const FULL: Self = Self(1.0);

    /// Every step takes `factor` times as long as it would alone.
    #[inline]
    pub fn slowed_by(factor: f64) -> Self {
        Self(factor)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StepNumber(u32);

pub(crate) struct ProcessorSharing {
    speed: Speed,
    /// Nanoseconds of work that a step would have had since there last were none, as of `updated`.
    work_done: f64,
    updated: Time,
    /// Each step's mark, then its number, then its job. The bits of positive floats sort as the floats do.
    steps: Heap,
    steps_begun: u32,
    /// When its owner will next look for a step that has ended.
    alarm: Time,
}

impl ProcessorSharing {
    /// Nothing advances until the speed is set.
    pub fn new() -> Self {
        let (updated, alarm) = (Time::ZERO, Time::NEVER);
        Self { speed: Speed::ZERO, work_done: 0.0, updated, steps: Heap::default(), steps_begun: 0, alarm }
    }

    #[inline(always)]
    fn catch_up(&mut self, now: Time) {
        if self.steps.top() == EMPTY {
            // Starting again from zero keeps the marks precise in a long run.
            self.work_done = 0.0;
        } else if now > self.updated {
            self.work_done += (now - self.updated).nanos() / self.speed.0;
        }
        self.updated = now;
    }

    #[inline(always)]
    pub fn set_speed(&mut self, now: Time, speed: Speed) {
        if speed != self.speed {
            self.catch_up(now);
            self.speed = speed;
        }
    }

    /// A step cannot be taken back. Its owner tells by the number whether the job still waits for it when it ends.
    #[inline(always)]
    pub fn begin(&mut self, now: Time, job: JobId, demand: Span) -> StepNumber {
        self.catch_up(now);
        self.steps_begun = self.steps_begun.wrapping_add(1);
        let mark = self.work_done + demand.nanos();
        self.steps.push(u128::from(mark.to_bits()) << 64 | u128::from(self.steps_begun) << 32 | job.index() as u128);
        StepNumber(self.steps_begun)
    }

    /// When the next step ends, if nothing changes.
    #[inline(always)]
    fn next_end(&self) -> Time {
        let top = self.steps.top();
        if top == EMPTY || self.speed == Speed::ZERO {
            return Time::NEVER;
        }
        self.updated + Span::from_nanos((f64::from_bits((top >> 64) as u64) - self.work_done) * self.speed.0)
    }

    /// Call this after every change. It returns the time for a new alarm, if the one that is set would be too late.
    /// An alarm that has become too early stays, and finds nothing when it rings.
    #[inline(always)]
    pub fn earlier_alarm(&mut self) -> Option<Time> {
        let end = self.next_end();
        (end < self.alarm).then(|| {
            self.alarm = end;
            end
        })
    }

    /// An alarm rings. This takes out at most one job whose step has ended.
    #[inline(always)]
    pub fn ring(&mut self, now: Time) -> Option<(JobId, StepNumber)> {
        if self.alarm != now {
            return None;
        }
        self.alarm = Time::NEVER;
        if self.next_end() > now {
            return None;
        }
        self.catch_up(now);
        let top = self.steps.top();
        self.steps.pop();
        Some((JobId::new(top as u32 as usize), StepNumber((top >> 32) as u32)))
    }

    /// Forgets every step.
    pub fn clear(&mut self) {
        self.steps = Heap::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_follow_each_change_of_speed_and_stand_still_at_zero() {
        let (mut shared, [a, b]) = (ProcessorSharing::new(), [0, 1].map(JobId::new));
        let of_a = shared.begin(Time(0), a, Span(500));
        shared.set_speed(Time(0), Speed::slowed_by(1.0));
        assert_eq!(shared.earlier_alarm(), Some(Time(500)));

        // From 100 both run at half speed, so b has its 150 at 400, when a has 250 left.
        let of_b = shared.begin(Time(100), b, Span(150));
        shared.set_speed(Time(100), Speed::slowed_by(2.0));
        assert_eq!(shared.earlier_alarm(), Some(Time(400)));
        assert_eq!((shared.ring(Time(400)), shared.earlier_alarm()), (Some((b, of_b)), Some(Time(900))));
        assert_eq!(shared.ring(Time(500)), None);

        // At 600, a has 150 left, and nothing moves until 2000.
        shared.set_speed(Time(600), Speed::ZERO);
        assert_eq!((shared.ring(Time(900)), shared.earlier_alarm()), (None, None));
        shared.set_speed(Time(2000), Speed::slowed_by(1.0));
        assert_eq!((shared.earlier_alarm(), shared.ring(Time(2150))), (Some(Time(2150)), Some((a, of_a))));
    }
}

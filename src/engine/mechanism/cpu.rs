//! Cores that all running steps share equally.
//!
//! Every step advances at the same speed, so one clock of work done stands for all of them, and a step
//! ends when that clock reaches its mark. No change touches more than one step.

use crate::{
    engine::heap::{EMPTY, Heap},
    measure::Meter,
    units::{Span, Time},
};

pub(crate) struct Cpu {
    /// Its limit is the cores. Steps beyond them count as its queue.
    pub meter: Meter,
    /// Nanoseconds of work that a step would have had since the CPU was last idle, as of `updated`.
    work_done: f64,
    updated: Time,
    /// Each step's mark, then its ticket, then its job. The bits of positive floats sort as they do.
    steps: Heap,
    /// When the agenda will next look at it.
    pub alarm: Time,
}

impl Cpu {
    pub fn new(cores: u32) -> Self {
        Self {
            meter: Meter::new(cores),
            work_done: 0.0,
            updated: Time::ZERO,
            steps: Heap::default(),
            alarm: Time::NEVER,
        }
    }

    /// How many times longer than alone each step takes.
    #[inline]
    fn stretch(&self) -> f64 {
        1.0 + f64::from(self.meter.queue.level()) / f64::from(self.meter.limit())
    }

    #[inline]
    fn catch_up(&mut self, now: Time) {
        self.work_done =
            if self.meter.busy() == 0 { 0.0 } else { self.work_done + (now - self.updated).nanos() / self.stretch() };
        self.updated = now;
    }

    #[inline]
    pub fn begin(&mut self, now: Time, job: u32, ticket: u32, demand: Span) {
        self.catch_up(now);
        let mark = self.work_done + demand.nanos();
        self.steps.push(u128::from(mark.to_bits()) << 64 | u128::from(ticket) << 32 | u128::from(job));
        if self.meter.busy() < self.meter.limit() { self.meter.take(now) } else { self.meter.queue.rise(now) }
    }

    /// When the next step ends, if nothing changes.
    #[inline]
    pub fn next_end(&self) -> Time {
        match self.steps.top() {
            EMPTY => Time::NEVER,
            top => {
                self.updated + Span::from_nanos((f64::from_bits((top >> 64) as u64) - self.work_done) * self.stretch())
            }
        }
    }

    /// Takes out a job whose step has ended by `now`.
    #[inline]
    pub fn pop_ended(&mut self, now: Time) -> Option<u32> {
        if self.next_end() > now {
            return None;
        }
        self.catch_up(now);
        let job = self.steps.top() as u32;
        self.steps.pop();
        if self.meter.queue.level() > 0 {
            self.meter.queue.fall(now)
        } else {
            self.meter.give_back(now)
        }
        Some(job)
    }

    /// Forgets every step, in a crash.
    pub fn clear(&mut self, now: Time) {
        self.steps = Heap::default();
        self.meter.queue.set(now, 0);
        (0..self.meter.busy()).for_each(|_| self.meter.give_back(now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_steps_on_two_cores_run_at_two_thirds() {
        let mut cpu = Cpu::new(2);
        cpu.begin(Time(0), 1, 1, Span(500));
        cpu.begin(Time(0), 2, 3, Span(900));
        cpu.begin(Time(100), 3, 5, Span(200));
        // The third needs 300 for its 200, and so costs the others 100 each.
        let ends = std::iter::from_fn(|| {
            let end = cpu.next_end();
            (end != Time::NEVER).then(|| (cpu.pop_ended(Time(end.0 - 1)), cpu.pop_ended(end), end.0))
        });
        assert_eq!(ends.collect::<Vec<_>>(), [(None, Some(3), 400), (None, Some(1), 600), (None, Some(2), 1000)]);
    }
}

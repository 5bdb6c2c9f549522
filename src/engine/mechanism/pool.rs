//! A pool of slots, first come first served, whose queue a job may leave early.

use crate::{measure::Meter, model::NONE, units::Time};
use std::collections::VecDeque;

pub(crate) struct Pool {
    /// Its limit is the pool's size.
    pub meter: Meter,
    pub capacity: u32,
    /// `NONE` where a job has left, but never at the front.
    line: VecDeque<u32>,
    front_number: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grant {
    Taken,
    /// With this number, by which it can leave.
    Queued(u32),
    Rejected,
}

impl Pool {
    pub fn new(size: u32, capacity: u32) -> Self {
        Self { meter: Meter::new(size), capacity, line: VecDeque::new(), front_number: 0 }
    }

    #[inline]
    pub fn acquire(&mut self, now: Time, job: u32) -> Grant {
        if self.meter.busy() < self.meter.limit() {
            self.meter.take(now);
            Grant::Taken
        } else if self.meter.queue.level() < self.capacity {
            self.line.push_back(job);
            self.meter.queue.rise(now);
            Grant::Queued(self.front_number.wrapping_add(self.line.len() as u32 - 1))
        } else {
            Grant::Rejected
        }
    }

    /// Gives a free slot to the first in line.
    #[inline]
    pub fn advance(&mut self, now: Time) -> Option<u32> {
        let job = *self.line.front().filter(|_| self.meter.busy() < self.meter.limit())?;
        self.leave(now, self.front_number);
        self.meter.take(now);
        Some(job)
    }

    pub fn leave(&mut self, now: Time, number: u32) {
        self.line[number.wrapping_sub(self.front_number) as usize] = NONE;
        self.meter.queue.fall(now);
        while self.line.pop_front_if(|job| *job == NONE).is_some() {
            self.front_number = self.front_number.wrapping_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_who_leaves_frees_a_place_and_is_passed_over() {
        let mut pool = Pool::new(1, 3);
        let grants = [10, 11, 12, 13, 14].map(|job| pool.acquire(Time(0), job));
        assert_eq!(grants, [Grant::Taken, Grant::Queued(0), Grant::Queued(1), Grant::Queued(2), Grant::Rejected]);
        pool.leave(Time(1), 1);
        assert_eq!((pool.acquire(Time(1), 15), pool.advance(Time(1))), (Grant::Queued(3), None));
        let next = [2, 3, 4, 5].map(|now| {
            pool.meter.give_back(Time(now));
            pool.advance(Time(now))
        });
        assert_eq!(next, [Some(11), Some(13), Some(15), None]);
    }
}

//! A CTM schedule queue and the threads of its sharers.

use crate::{engine::min_tree::MinTree, measure::Meter, model, scenario::spec::LockMode, units::Time};
use std::{collections::VecDeque, mem};

pub(crate) struct ScheduleQueue {
    /// Its limit is the threads of all sharers, up or not.
    pub meter: Meter,
    pub capacity: u32,
    /// By priority, and a bit for each that is not empty.
    waiting: [VecDeque<u32>; 8],
    occupied: u8,
    sharers: Vec<Sharer>,
    /// The busy share of each sharer that is up and has a free thread.
    shares: MinTree,
    live_threads: u64,
    /// With no sharer up, when `retain` runs out.
    retained_until: Option<Time>,
    has_expired: bool,
    pub is_daemon_down: bool,
    entrance_locks: u32,
    exit_locks: u32,
}

struct Sharer {
    threads: u32,
    busy: u32,
    is_up: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    /// On this sharer.
    Started(u32),
    Queued,
    Rejected,
    Failed,
}

impl ScheduleQueue {
    pub fn new(shape: &model::ScheduleQueue) -> Self {
        let sharers: Vec<Sharer> =
            shape.sharers.iter().map(|sharer| Sharer { threads: sharer.threads, busy: 0, is_up: true }).collect();
        let mut queue = Self {
            meter: Meter::default(),
            capacity: shape.capacity.capacity(),
            waiting: Default::default(),
            occupied: 0,
            shares: MinTree::new(sharers.len()),
            sharers,
            live_threads: 0,
            retained_until: None,
            has_expired: false,
            is_daemon_down: false,
            entrance_locks: 0,
            exit_locks: 0,
        };
        queue.recount(Time::ZERO);
        queue
    }

    #[inline]
    pub fn offer(&mut self, now: Time, job: u32, priority: u8) -> Offer {
        if self.is_down() {
            return Offer::Failed;
        }
        if self.entrance_locks > 0 {
            return Offer::Rejected;
        }
        if let Some(sharer) = self.take_thread(now) {
            return Offer::Started(sharer);
        }
        if self.meter.queue.level() >= self.capacity {
            return Offer::Rejected;
        }
        self.waiting[usize::from(priority)].push_back(job);
        self.occupied |= 1 << priority;
        self.meter.queue.rise(now);
        Offer::Queued
    }

    #[inline]
    fn take_thread(&mut self, now: Time) -> Option<u32> {
        let sharer = self.shares.least_from(0).filter(|_| self.exit_locks == 0)?;
        self.sharers[sharer].busy += 1;
        self.rank(sharer);
        self.meter.take(now);
        Some(sharer as u32)
    }

    /// Call `advance` afterwards.
    #[inline]
    pub fn release(&mut self, now: Time, sharer: u32) {
        self.sharers[sharer as usize].busy -= 1;
        self.rank(sharer as usize);
        self.meter.give_back(now);
    }

    #[inline]
    fn rank(&mut self, sharer: usize) {
        let Sharer { threads, busy, is_up } = self.sharers[sharer];
        // With at most a million threads, 42 bits keep different fractions apart.
        let share = if is_up && busy < threads { (u64::from(busy) << 42) / u64::from(threads) } else { MinTree::OUT };
        self.shares.set(sharer, share);
    }

    /// Starts the most urgent and oldest call, if one can start: the job and its sharer.
    #[inline]
    pub fn advance(&mut self, now: Time) -> Option<(u32, u32)> {
        if self.occupied == 0 {
            return None;
        }
        let sharer = self.take_thread(now)?;
        let priority = self.occupied.trailing_zeros();
        let line = &mut self.waiting[priority as usize];
        let job = line.pop_front()?;
        self.occupied &= !(u8::from(line.is_empty()) << priority);
        self.meter.queue.fall(now);
        Some((job, sharer))
    }

    /// Takes out every waiting call.
    pub fn drain(&mut self, now: Time) -> Vec<u32> {
        self.occupied = 0;
        self.meter.queue.set(now, 0);
        self.waiting.iter_mut().flat_map(|line| line.drain(..)).collect()
    }

    /// Returns whether this was the last sharer, whose calls are then kept `until` that time.
    pub fn sharer_crashed(&mut self, sharer: usize, until: Time) -> bool {
        self.sharers[sharer].is_up = false;
        self.live_threads -= u64::from(self.sharers[sharer].threads);
        self.rank(sharer);
        self.retained_until = (self.live_threads == 0).then_some(until);
        self.retained_until.is_some()
    }

    pub fn sharer_returned(&mut self, sharer: usize) {
        self.sharers[sharer].is_up = true;
        self.live_threads += u64::from(self.sharers[sharer].threads);
        self.rank(sharer);
        (self.retained_until, self.has_expired) = (None, false);
    }

    /// The calls that fail because `retain` runs out now: none if a sharer has returned since.
    pub fn expire(&mut self, now: Time) -> Vec<u32> {
        if self.retained_until != Some(now) {
            return Vec::new();
        }
        self.has_expired = true;
        self.drain(now)
    }

    pub fn lock(&mut self, mode: LockMode, is_locked: bool) {
        let change = |locks: &mut u32| *locks = if is_locked { *locks + 1 } else { *locks - 1 };
        if mode != LockMode::Exit {
            change(&mut self.entrance_locks);
        }
        if mode != LockMode::Entrance {
            change(&mut self.exit_locks);
        }
    }

    /// Returns the count that it replaces.
    pub fn set_threads(&mut self, now: Time, sharer: usize, threads: u32) -> u32 {
        let old = mem::replace(&mut self.sharers[sharer].threads, threads);
        self.rank(sharer);
        self.recount(now);
        old
    }

    fn recount(&mut self, now: Time) {
        self.live_threads =
            self.sharers.iter().filter(|sharer| sharer.is_up).map(|sharer| u64::from(sharer.threads)).sum();
        self.meter.set_limit(now, self.sharers.iter().fold(0, |sum, sharer| sharer.threads.saturating_add(sum)));
    }

    /// Whether new calls fail.
    #[inline]
    pub fn is_down(&self) -> bool {
        self.is_daemon_down || self.has_expired
    }

    pub fn is_up_and_unlocked(&self) -> bool {
        !self.is_daemon_down && self.live_threads > 0 && self.entrance_locks == 0 && self.exit_locks == 0
    }

    pub fn is_exit_locked(&self) -> bool {
        self.exit_locks > 0
    }

    /// Whether a new call would start or wait.
    pub fn accepts(&self) -> bool {
        let can_start = || self.exit_locks == 0 && self.shares.least_from(0).is_some();
        !self.is_down() && self.entrance_locks == 0 && (self.meter.queue.level() < self.capacity || can_start())
    }

    /// Waiting and running calls for each thread that is up.
    pub fn load(&self) -> f64 {
        let threads = if self.live_threads > 0 { self.live_threads as f64 } else { self.meter.limit().into() };
        f64::from(self.meter.queue.level() + self.meter.busy()) / threads
    }

    #[cfg(test)]
    pub fn threads_of(&self, sharer: usize) -> u32 {
        self.sharers[sharer].threads
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Model, scenario::Scenario};

    /// Shared by one instance with one thread and one with three.
    fn queue() -> ScheduleQueue {
        let server = |name, threads| {
            format!("servers.{name}.ejb_apps.x = {{ beans = ['B'], threads = {threads}, queue = 3, alias = true }}\n")
        };
        ScheduleQueue::new(
            &Model::build(&Scenario::parse(&(server("a", 1) + &server("b", 3))).unwrap()).unwrap().queues[0],
        )
    }

    #[test]
    fn calls_go_to_the_lowest_busy_share_then_wait_by_priority() {
        use Offer::*;
        let mut queue = queue();
        let offers: Vec<Offer> =
            (0..).zip([3, 3, 3, 3, 5, 0, 0, 0]).map(|(job, p)| queue.offer(Time(0), job, p)).collect();
        assert_eq!(offers, [Started(0), Started(1), Started(1), Started(1), Queued, Queued, Queued, Rejected]);
        let next = [1, 0, 1].map(|sharer| {
            queue.release(Time(1), sharer);
            queue.advance(Time(1))
        });
        assert_eq!(next, [Some((5, 1)), Some((6, 0)), Some((4, 1))]);
    }

    #[test]
    fn an_earlier_crash_does_not_end_a_later_retention() {
        let mut queue = queue();
        assert_eq!([0, 1].map(|sharer| queue.sharer_crashed(sharer, Time(6))), [false, true]);
        queue.sharer_returned(0);
        assert!(queue.sharer_crashed(0, Time(9)));
        assert_eq!(queue.offer(Time(4), 7, 0), Offer::Queued);
        assert_eq!([6, 9].map(|now| queue.expire(Time(now))), [vec![], vec![7]]);
        assert_eq!(queue.offer(Time(9), 8, 0), Offer::Failed);
    }
}

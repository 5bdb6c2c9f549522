//! A CTM schedule queue and the threads of its sharers.

use super::{Admission, JobId, Sight, Station};
use crate::{
    engine::collections::MinTree,
    model::{Model, QueueId, SharerId},
    scenario::spec::LockMode,
    units::{Id, IdVec, Time},
};
use std::mem;

const PRIORITIES: usize = 8;

pub(crate) struct ScheduleQueue {
    /// Its slots are the threads of all sharers that exist, up or not.
    pub station: Station<JobId, PRIORITIES>,
    sharers: IdVec<SharerId, Sharer>,
    /// The busy share of each sharer that is up and has a free thread.
    shares: MinTree,
    live_threads: u64,
    service: Service,
    pub is_daemon_down: bool,
    entrance_locks: u32,
    exit_locks: u32,
    /// The calls that have left the queue, to start or to fail.
    departures: u64,
}

struct Sharer {
    threads: u32,
    busy: u32,
    is_up: bool,
    is_paused: bool,
    /// False while its autoscaler has no such instance.
    exists: bool,
}

/// Whether any sharer is up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    Served,
    /// The last sharer has crashed, and the queue keeps its calls for the daemon's `retain`.
    Retaining {
        until: Time,
    },
    Expired,
}

impl ScheduleQueue {
    pub fn new(model: &Model, id: QueueId) -> Self {
        let sharers = model.queues[id].sharers.map(|sharer| Sharer {
            threads: sharer.threads,
            busy: 0,
            is_up: true,
            is_paused: false,
            exists: true,
        });
        let mut queue = Self {
            station: Station::new(&model.limits, model.limits.queues[id]),
            shares: MinTree::new(sharers.len()),
            sharers,
            live_threads: 0,
            service: Service::Served,
            is_daemon_down: false,
            entrance_locks: 0,
            exit_locks: 0,
            departures: 0,
        };
        queue.recount(Time::ZERO);
        queue
    }

    /// `None` if the queue is down. The daemon may have no thread left with which to `dispatch` it.
    #[inline(always)]
    pub fn admit(&mut self, now: Time, job: JobId, priority: u8, dispatch: bool) -> Option<Admission<SharerId>> {
        (!self.is_down()).then(|| {
            if self.entrance_locks > 0 {
                return Admission::Rejected(self.station.limit);
            }
            let sharer = if dispatch { self.take_thread(now) } else { None };
            sharer.map_or_else(|| self.station.enqueue(now, job, priority), Admission::Started)
        })
    }

    #[inline(always)]
    fn take_thread(&mut self, now: Time) -> Option<SharerId> {
        let sharer = SharerId::new(self.shares.least_from(0).filter(|_| self.exit_locks == 0)?);
        self.sharers[sharer].busy += 1;
        self.rank(sharer);
        self.station.meter.take(now);
        Some(sharer)
    }

    /// Call `start_next` afterwards.
    #[inline(always)]
    pub fn release(&mut self, now: Time, sharer: SharerId) {
        self.sharers[sharer].busy -= 1;
        self.rank(sharer);
        self.station.meter.give_back(now);
    }

    #[inline(always)]
    fn rank(&mut self, sharer: SharerId) {
        let Sharer { threads, busy, is_up, is_paused, .. } = self.sharers[sharer];
        // Equal fractions give equal floats, whose bits sort as they do. Dividing whole numbers is slower.
        let is_free = is_up && !is_paused && busy < threads;
        let share = if is_free { (f64::from(busy) / f64::from(threads)).to_bits() } else { MinTree::OUT };
        self.shares.set(sharer.index(), share);
    }

    /// Starts the next call in the queue, if a sharer can take it.
    #[inline(always)]
    pub fn start_next(&mut self, now: Time) -> Option<(JobId, SharerId)> {
        if self.station.waiting() == 0 {
            return None;
        }
        let sharer = self.take_thread(now)?;
        Some((self.dequeue(now)?, sharer))
    }

    /// The call that `start_next` would start.
    pub fn next_to_start(&self) -> Option<JobId> {
        self.station.peek().filter(|_| self.has_free_thread())
    }

    fn has_free_thread(&self) -> bool {
        self.exit_locks == 0 && self.shares.least_from(0).is_some()
    }

    #[inline(always)]
    fn dequeue(&mut self, now: Time) -> Option<JobId> {
        self.station.dequeue(now).inspect(|_| self.departures += 1)
    }

    pub fn sight(&self) -> Sight {
        Sight { waiting: self.station.waiting(), capacity: self.station.capacity, departures: self.departures }
    }

    /// Takes out every waiting call.
    pub fn drain(&mut self, now: Time) -> Vec<JobId> {
        std::iter::from_fn(|| self.dequeue(now)).collect()
    }

    /// It has crashed, or has been stopped. Returns whether this was the last sharer. The queue then keeps its calls `until` that time.
    pub fn sharer_crashed(&mut self, sharer: SharerId, until: Time) -> bool {
        if !mem::take(&mut self.sharers[sharer].is_up) {
            return false;
        }
        self.live_threads -= u64::from(self.sharers[sharer].threads);
        self.rank(sharer);
        if self.live_threads == 0 {
            self.service = Service::Retaining { until };
        }
        self.live_threads == 0
    }

    pub fn sharer_returned(&mut self, sharer: SharerId) {
        self.sharers[sharer].is_up = true;
        self.live_threads += u64::from(self.sharers[sharer].threads);
        self.rank(sharer);
        self.service = Service::Served;
    }

    /// Call `start_next` after a pause.
    pub fn set_paused(&mut self, sharer: SharerId, is_paused: bool) {
        self.sharers[sharer].is_paused = is_paused;
        self.rank(sharer);
    }

    pub fn set_exists(&mut self, now: Time, sharer: SharerId, exists: bool) {
        self.sharers[sharer].exists = exists;
        self.recount(now);
    }

    /// Takes out the calls that fail because `retain` runs out now. There are none if a sharer has returned since.
    pub fn expire(&mut self, now: Time) -> Vec<JobId> {
        if self.service != (Service::Retaining { until: now }) {
            return Vec::new();
        }
        self.service = Service::Expired;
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
    pub fn set_threads(&mut self, now: Time, sharer: SharerId, threads: u32) -> u32 {
        let old = mem::replace(&mut self.sharers[sharer].threads, threads);
        self.rank(sharer);
        self.recount(now);
        old
    }

    fn recount(&mut self, now: Time) {
        self.live_threads =
            self.sharers.iter().filter(|sharer| sharer.is_up).map(|sharer| u64::from(sharer.threads)).sum();
        let threads = self
            .sharers
            .iter()
            .filter(|sharer| sharer.exists)
            .fold(0, |sum, sharer| sharer.threads.saturating_add(sum));
        self.station.meter.set_limit(now, threads);
    }

    /// Whether new calls fail.
    #[inline]
    pub fn is_down(&self) -> bool {
        self.is_daemon_down || self.service == Service::Expired
    }

    pub fn is_up_and_unlocked(&self) -> bool {
        !self.is_daemon_down && self.live_threads > 0 && self.entrance_locks == 0 && self.exit_locks == 0
    }

    pub fn is_exit_locked(&self) -> bool {
        self.exit_locks > 0
    }

    /// Whether a new call would start or wait.
    pub fn accepts(&self, dispatch: bool) -> bool {
        !self.is_down()
            && self.entrance_locks == 0
            && (!self.station.is_queue_full() || dispatch && self.has_free_thread())
    }

    /// Waiting and running calls for each thread that is up.
    pub fn load(&self) -> f64 {
        let meter = &self.station.meter;
        let threads = if self.live_threads > 0 { self.live_threads as f64 } else { meter.limit().into() };
        f64::from(self.station.waiting() + meter.busy()) / threads
    }

    #[cfg(test)]
    pub fn is_entrance_locked(&self) -> bool {
        self.entrance_locks > 0
    }

    #[cfg(test)]
    pub fn threads_of(&self, sharer: SharerId) -> u32 {
        self.sharers[sharer].threads
    }
}

#[cfg(test)]
mod tests {
    use super::{Admission::*, *};
    use crate::engine::mechanism::model;

    const ONE_THREAD: SharerId = SharerId::at(0);
    const THREE_THREADS: SharerId = SharerId::at(1);

    fn queue() -> ScheduleQueue {
        let server = |name, threads| {
            format!("servers.{name}.ejb_apps.x = {{ beans = ['B'], threads = {threads}, queue = 3, alias = true }}\n")
        };
        ScheduleQueue::new(&model(&(server("a", 1) + &server("b", 3))), QueueId::at(0))
    }

    #[test]
    fn calls_go_to_the_lowest_busy_share_then_wait_by_priority() {
        let mut queue = queue();
        let priorities = [3, 3, 3, 3, 5, 0, 0, 0].into_iter().enumerate();
        let seen: Vec<_> =
            priorities.filter_map(|(job, priority)| queue.admit(Time(0), JobId::at(job), priority, true)).collect();
        assert_eq!(seen[..4], [ONE_THREAD, THREE_THREADS, THREE_THREADS, THREE_THREADS].map(Started));
        assert!(matches!(seen[4..], [Queued(..), Queued(..), Queued(..), Rejected(_)]), "{seen:?}");
        for (sharer, job) in [(THREE_THREADS, 5), (ONE_THREAD, 6), (THREE_THREADS, 4)] {
            queue.release(Time(1), sharer);
            assert_eq!(queue.start_next(Time(1)), Some((JobId::at(job), sharer)));
        }
    }

    #[test]
    fn an_earlier_crash_does_not_end_a_later_retention() {
        let (mut queue, job) = (queue(), JobId::at(7));
        assert_eq!([ONE_THREAD, THREE_THREADS].map(|sharer| queue.sharer_crashed(sharer, Time(6))), [false, true]);
        queue.sharer_returned(ONE_THREAD);
        assert!(queue.sharer_crashed(ONE_THREAD, Time(9)));
        assert!(matches!(queue.admit(Time(4), job, 0, true), Some(Queued(..))));
        assert_eq!([6, 9].map(|now| queue.expire(Time(now))), [vec![], vec![job]]);
        assert_eq!(queue.admit(Time(9), job, 0, true), None);
    }
}

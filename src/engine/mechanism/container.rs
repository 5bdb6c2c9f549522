//! One instance's Web container: threads at three levels, pending queues and connections.

use super::{Admission, JobId, Position, Station};
use crate::{
    measure::Meter,
    model::{InstanceId, LevelId, Model},
    scenario::LimitField,
    units::{IdVec, Time},
};
use std::mem;

/// The default is for an instance without a container. It has no levels, and gets no requests.
#[derive(Default)]
pub(crate) struct Container {
    /// The container's own level comes first, and a parent before its children.
    levels: IdVec<LevelId, Level>,
    /// In all pending queues.
    waiting: u32,
    waits_begun: u64,
    /// `max_connections`. Its queue is the backlog, where each job waits with the level that it is for.
    connections: Option<Box<Station<(JobId, LevelId)>>>,
}

struct Level {
    /// Its slots are the level's maximum, and its busy count includes the levels below.
    station: Station<Waiter>,
    /// Running here, plus for each level below the larger of its `used` and its dedicated threads.
    used: u32,
    dedicated: u32,
    parent: Option<LevelId>,
}

#[derive(Clone, Copy)]
struct Waiter {
    /// Rises with each wait in the container, so that the longest wait is known even within one instant.
    number: u64,
    job: JobId,
}

/// A job that moved because something came free, with its level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Started(JobId, LevelId),
    /// It came in from the backlog, and then met with this.
    LetIn(JobId, LevelId, Admission),
}

impl Container {
    pub fn new(model: &Model, instance: InstanceId) -> Self {
        let Some((hierarchy, limits)) = model.hierarchy_of(instance).zip(model.limits.containers[instance].as_ref())
        else {
            return Self::default();
        };
        let levels = hierarchy.levels.iter().zip(&limits.levels).map(|(level, &limit)| Level {
            station: Station::new(&model.limits, limit),
            used: 0,
            dedicated: level.dedicated,
            parent: level.parent,
        });
        let connections = limits.connections.map(|limit| Box::new(Station::new(&model.limits, limit)));
        let mut container = Self { levels: levels.collect(), connections, ..Self::default() };
        container.recount();
        container
    }

    /// A full backlog counts as a rejection by the container itself.
    #[inline(always)]
    pub fn admit(&mut self, now: Time, job: JobId, level: LevelId) -> Admission {
        match &mut self.connections {
            Some(connections) if !connections.has_free_slot() => match connections.enqueue(now, (job, level), 0) {
                Admission::Rejected(_) => Admission::Rejected(self.levels[LevelId::CONTAINER].station.limit),
                queued => queued,
            },
            _ => self.let_in(now, job, level),
        }
    }

    #[inline(always)]
    fn let_in(&mut self, now: Time, job: JobId, level: LevelId) -> Admission {
        let admission = if self.can_start(level) {
            self.take_thread(now, level);
            Admission::Started(())
        } else {
            let admission = self.levels[level].station.enqueue(now, Waiter { number: self.waits_begun, job }, 0);
            if let Admission::Rejected(_) = admission {
                return admission;
            }
            self.waits_begun += 1;
            self.waiting += 1;
            admission
        };
        if let Some(connections) = &mut self.connections {
            connections.meter.take(now);
        }
        admission
    }

    /// Below its dedicated count, a level's new thread leaves `used` unchanged further up.
    #[inline(always)]
    fn can_start(&self, mut level: LevelId) -> bool {
        loop {
            let own = &self.levels[level];
            match own.parent {
                _ if own.used >= own.station.meter.limit() => return false,
                Some(parent) if own.used >= own.dedicated => level = parent,
                _ => return true,
            }
        }
    }

    #[inline(always)]
    fn take_thread(&mut self, now: Time, mut level: LevelId) {
        let mut raises_used = true;
        loop {
            let own = &mut self.levels[level];
            own.station.meter.take(now);
            own.used += u32::from(raises_used);
            let Some(parent) = own.parent else { return };
            raises_used &= own.used > own.dedicated;
            level = parent;
        }
    }

    /// Frees a thread and its connection. Call `next_move` afterwards.
    #[inline(always)]
    pub fn release(&mut self, now: Time, mut level: LevelId) {
        if let Some(connections) = &mut self.connections {
            connections.meter.give_back(now);
        }
        let mut lowers_used = true;
        loop {
            let own = &mut self.levels[level];
            own.station.meter.give_back(now);
            own.used -= u32::from(lowers_used);
            let Some(parent) = own.parent else { return };
            lowers_used &= own.used >= own.dedicated;
            level = parent;
        }
    }

    /// The next job that can move: one from a pending queue that can start, and only then one from the backlog.
    #[inline(always)]
    pub fn next_move(&mut self, now: Time) -> Option<Move> {
        if let Some(level) = self.next_to_start() {
            let Waiter { job, .. } = self.levels[level].station.dequeue(now)?;
            self.waiting -= 1;
            self.take_thread(now, level);
            return Some(Move::Started(job, level));
        }
        let (job, level) = self.connections.as_mut().filter(|connections| connections.has_free_slot())?.dequeue(now)?;
        Some(Move::LetIn(job, level, self.let_in(now, job, level)))
    }

    /// Of the levels that may start a job, the one whose next job has waited longest.
    #[inline(always)]
    fn next_to_start(&self) -> Option<LevelId> {
        if self.waiting == 0 {
            return None;
        }
        if self.levels.len() == 1 {
            return self.can_start(LevelId::CONTAINER).then_some(LevelId::CONTAINER);
        }
        let next = self.levels.with_ids().filter_map(|(id, level)| Some((level.station.peek()?.number, id)));
        next.filter(|&(_, level)| self.can_start(level)).min().map(|(_, level)| level)
    }

    /// Takes a job out of a pending queue, and frees its connection. Call `next_move` afterwards.
    pub fn leave_queue(&mut self, now: Time, level: LevelId, position: Position) {
        self.levels[level].station.remove(now, position);
        self.waiting -= 1;
        if let Some(connections) = &mut self.connections {
            connections.meter.give_back(now);
        }
    }

    /// Running, waiting and in the backlog.
    pub fn connection_count(&self) -> u32 {
        let in_backlog = self.connections.as_ref().map_or(0, |connections| connections.waiting());
        self.levels[LevelId::CONTAINER].station.meter.busy() + self.waiting + in_backlog
    }

    /// Returns the value that it replaces. Call `next_move` after the last change.
    pub fn set(&mut self, now: Time, level: LevelId, field: LimitField, value: u32) -> u32 {
        let own = &mut self.levels[level];
        let old = match field {
            LimitField::Max => own.station.meter.set_limit(now, value),
            LimitField::Dedicated => mem::replace(&mut own.dedicated, value),
            LimitField::Capacity => mem::replace(&mut own.station.capacity, value),
        };
        self.recount();
        old
    }

    fn recount(&mut self) {
        self.levels.iter_mut().for_each(|level| level.used = level.station.meter.busy());
        for id in self.levels.ids().iter().rev() {
            let Level { used, dedicated, parent: Some(parent), ref station } = self.levels[id] else { continue };
            let held_back = used.max(dedicated) - station.meter.busy();
            self.levels[parent].used = self.levels[parent].used.saturating_add(held_back);
        }
    }

    /// Whether a request at `level` would wait even in an idle container.
    pub fn starves(&self, level: LevelId) -> bool {
        let own = &self.levels[level];
        let below = self.levels.iter().filter(|below| below.parent == Some(level));
        let held_back: u64 = below.map(|below| u64::from(below.dedicated)).sum();
        match own.parent {
            Some(parent) => held_back >= own.dedicated.into() && self.starves(parent),
            None => held_back >= own.station.meter.limit().into(),
        }
    }

    #[inline(always)]
    pub fn meter(&mut self, level: LevelId) -> &mut Meter {
        &mut self.levels[level].station.meter
    }

    /// The station of `max_connections`, if there is such a limit.
    #[inline(always)]
    pub fn connections(&mut self) -> Option<&mut Station<(JobId, LevelId)>> {
        self.connections.as_deref_mut()
    }

    /// Each level's maximum, dedicated threads and queue capacity, as they stand.
    #[cfg(test)]
    pub fn settings(&self) -> IdVec<LevelId, [u32; 3]> {
        self.levels.map(|level| [level.station.meter.limit(), level.dedicated, level.station.capacity])
    }
}

#[cfg(test)]
mod tests {
    use super::{Admission::*, *};
    use crate::{engine::mechanism::model, model::LimitId, units::Id};

    const BLOG: LevelId = LevelId::CONTAINER;
    const SHOP: LevelId = LevelId::at(1);
    const PDF: LevelId = LevelId::at(2);

    fn container(more: &str) -> Container {
        let text = format!(
            r#"[servers.web]
            max_threads = 8
            default_queue = 5
            apps.blog = {{}}
            apps.shop = {{ max_threads = 7, dedicated_threads = 3, queue = 5, groups.pdf = {{ patterns = ["*.pdf"], max_threads = 3, dedicated_threads = 2, queue = 1 }} }}
            {more}"#
        );
        Container::new(&model(&text), InstanceId::at(0))
    }

    /// Admits jobs from 100 times the level on until one does not start, and returns how many did.
    fn fill(container: &mut Container, level: LevelId) -> usize {
        (100 * level.index()..)
            .take_while(|&job| container.admit(Time(0), JobId::at(job), level) == Started(()))
            .count()
    }

    fn moves(container: &mut Container, now: u64) -> Vec<Move> {
        std::iter::from_fn(|| container.next_move(Time(now))).collect()
    }

    #[test]
    fn each_level_runs_its_dedicated_threads_and_the_shared_ones() {
        assert_eq!([BLOG, PDF, SHOP].map(|level| fill(&mut container(""), level)), [5, 3, 5]);
        let mut all = container("");
        assert_eq!([BLOG, SHOP, PDF].map(|level| fill(&mut all, level)), [5, 1, 2]);
        assert_eq!(all.admit(Time(0), JobId::at(999), PDF), Rejected(LimitId::at(2)));
    }

    #[test]
    fn a_freed_thread_goes_to_the_longest_waiting_that_may_use_it() {
        let mut all = container("");
        assert_eq!([BLOG, SHOP, PDF].map(|level| fill(&mut all, level)), [5, 1, 2]);
        all.release(Time(1), PDF);
        assert_eq!(moves(&mut all, 1), [Move::Started(JobId::at(202), PDF)]);
        all.release(Time(2), BLOG);
        assert_eq!(moves(&mut all, 2), [Move::Started(JobId::at(5), BLOG)]);
    }

    #[test]
    fn the_connection_limit_can_keep_dedicated_threads_idle() {
        let mut limited = container("max_connections = 6\nbacklog = 1");
        assert_eq!(fill(&mut limited, BLOG), 5);
        let [first, second] = [50, 51].map(|job| limited.admit(Time(0), JobId::at(job), PDF));
        assert!(matches!(first, Queued(limit, _) if limit == LimitId::at(3)) && second == Rejected(LimitId::at(0)));
        limited.release(Time(1), BLOG);
        assert_eq!(
            moves(&mut limited, 1),
            [Move::Started(JobId::at(5), BLOG), Move::LetIn(JobId::at(50), PDF, Started(()))]
        );
    }

    #[test]
    fn a_job_that_leaves_its_queue_frees_its_connection() {
        let mut limited = container("max_connections = 7\nbacklog = 1");
        assert_eq!(fill(&mut limited, BLOG), 5);
        let Queued(_, position) = limited.admit(Time(0), JobId::at(6), BLOG) else { panic!("it should wait") };
        limited.admit(Time(0), JobId::at(50), PDF);
        assert_eq!((moves(&mut limited, 0), limited.connection_count()), (vec![], 8));
        limited.leave_queue(Time(1), BLOG, position);
        assert_eq!(moves(&mut limited, 1), [Move::LetIn(JobId::at(50), PDF, Started(()))]);
    }
}

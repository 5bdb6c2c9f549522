//! One instance's Web container: threads at three levels, pending queues and connections.

use crate::{
    measure::Meter,
    model::{Hierarchy, LevelField},
    units::Time,
};
use std::{collections::VecDeque, mem};

#[derive(Clone, Default)]
pub(crate) struct Container {
    /// The container's own level comes first, and a parent before its children.
    levels: Vec<Level>,
    /// In all pending queues.
    waiting: u32,
    /// Numbers the waits, so that the longest is known even within one instant.
    waits_begun: u64,
    gate: Option<Box<Gate>>,
}

#[derive(Clone)]
struct Level {
    /// Its limit is the level's maximum, and its busy count includes the levels below.
    meter: Meter,
    /// Running here, plus for each level below the larger of its `used` and its dedicated threads.
    used: u32,
    dedicated: u32,
    parent: u32,
    capacity: u32,
    queue: VecDeque<(u64, u32)>,
}

/// `max_connections`, and the backlog outside it.
#[derive(Clone)]
struct Gate {
    meter: Meter,
    capacity: u32,
    backlog: VecDeque<(u32, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Started,
    Queued,
    Backlogged,
    /// At this level; the connection limit counts as the container's.
    Rejected(u32),
}

/// A job that moved because something came free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Started(u32),
    LetIn(u32, Admission),
}

impl Container {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        let levels = hierarchy.levels.iter().map(|level| Level {
            meter: Meter::new(level.max),
            used: 0,
            dedicated: level.dedicated,
            parent: level.parent as u32,
            capacity: level.queue.capacity(),
            queue: VecDeque::new(),
        });
        let gate = hierarchy.max_connections.map(|most| {
            Box::new(Gate { meter: Meter::new(most), capacity: hierarchy.backlog.capacity(), backlog: VecDeque::new() })
        });
        let mut container = Self { levels: levels.collect(), waiting: 0, waits_begun: 0, gate };
        container.recount();
        container
    }

    #[inline(always)]
    pub fn admit(&mut self, now: Time, job: u32, level: u32) -> Admission {
        match &mut self.gate {
            Some(gate) if gate.meter.busy() >= gate.meter.limit() => {
                if gate.meter.queue.level() >= gate.capacity {
                    return Admission::Rejected(0);
                }
                gate.backlog.push_back((job, level));
                gate.meter.queue.rise(now);
                Admission::Backlogged
            }
            _ => self.let_in(now, job, level),
        }
    }

    #[inline(always)]
    fn let_in(&mut self, now: Time, job: u32, level: u32) -> Admission {
        let admission = if self.can_start(level) {
            self.take_thread(now, level);
            Admission::Started
        } else {
            let own = &mut self.levels[level as usize];
            if own.meter.queue.level() >= own.capacity {
                return Admission::Rejected(level);
            }
            own.queue.push_back((self.waits_begun, job));
            own.meter.queue.rise(now);
            self.waits_begun += 1;
            self.waiting += 1;
            Admission::Queued
        };
        if let Some(gate) = &mut self.gate {
            gate.meter.take(now);
        }
        admission
    }

    /// Below its dedicated count, a level's new thread leaves `used` unchanged further up.
    #[inline(always)]
    fn can_start(&self, mut level: u32) -> bool {
        loop {
            let own = &self.levels[level as usize];
            if own.used >= own.meter.limit() {
                return false;
            }
            if level == 0 || own.used < own.dedicated {
                return true;
            }
            level = own.parent;
        }
    }

    #[inline(always)]
    fn take_thread(&mut self, now: Time, mut level: u32) {
        let mut raises_used = true;
        loop {
            let own = &mut self.levels[level as usize];
            own.meter.take(now);
            own.used += u32::from(raises_used);
            if level == 0 {
                return;
            }
            raises_used &= own.used > own.dedicated;
            level = own.parent;
        }
    }

    /// Frees a thread and its connection. Call `advance` afterwards.
    #[inline(always)]
    pub fn release(&mut self, now: Time, mut level: u32) {
        if let Some(gate) = &mut self.gate {
            gate.meter.give_back(now);
        }
        let mut lowers_used = true;
        loop {
            let own = &mut self.levels[level as usize];
            own.meter.give_back(now);
            own.used -= u32::from(lowers_used);
            if level == 0 {
                return;
            }
            lowers_used &= own.used >= own.dedicated;
            level = own.parent;
        }
    }

    /// The next job that can move: the longest-waiting that can start, and only then one from the backlog.
    #[inline(always)]
    pub fn advance(&mut self, now: Time) -> Option<Move> {
        if let Some(level) = self.longest_waiting() {
            let own = &mut self.levels[level as usize];
            let (_, job) = own.queue.pop_front()?;
            own.meter.queue.fall(now);
            self.waiting -= 1;
            self.take_thread(now, level);
            return Some(Move::Started(job));
        }
        let gate = self.gate.as_mut().filter(|gate| gate.meter.busy() < gate.meter.limit())?;
        let (job, level) = gate.backlog.pop_front()?;
        gate.meter.queue.fall(now);
        Some(Move::LetIn(job, self.let_in(now, job, level)))
    }

    #[inline(always)]
    fn longest_waiting(&self) -> Option<u32> {
        if self.waiting == 0 {
            return None;
        }
        if self.levels.len() == 1 {
            return self.can_start(0).then_some(0);
        }
        let fronts = (0..).zip(&self.levels).filter_map(|(index, level)| Some((level.queue.front()?.0, index)));
        fronts.filter(|&(_, level)| self.can_start(level)).min().map(|(_, level)| level)
    }

    /// Running, waiting and in the backlog.
    pub fn connections(&self) -> u32 {
        self.levels[0].meter.busy() + self.waiting + self.gate.as_ref().map_or(0, |gate| gate.meter.queue.level())
    }

    /// Forgets every waiting job, in a crash.
    pub fn clear_queues(&mut self, now: Time) {
        for level in &mut self.levels {
            level.queue.clear();
            level.meter.queue.set(now, 0);
        }
        let waiting = mem::take(&mut self.waiting);
        if let Some(gate) = &mut self.gate {
            (0..waiting).for_each(|_| gate.meter.give_back(now));
            gate.backlog.clear();
            gate.meter.queue.set(now, 0);
        }
    }

    /// Returns the value that it replaces. Call `advance` after the last change.
    pub fn set(&mut self, now: Time, level: usize, field: LevelField, value: u32) -> u32 {
        let own = &mut self.levels[level];
        let old = match field {
            LevelField::Max => own.meter.set_limit(now, value),
            LevelField::Dedicated => mem::replace(&mut own.dedicated, value),
            LevelField::Capacity => mem::replace(&mut own.capacity, value),
        };
        self.recount();
        old
    }

    pub fn set_max_connections(&mut self, now: Time, value: u32) -> u32 {
        self.gate.as_mut().map_or(value, |gate| gate.meter.set_limit(now, value))
    }

    pub fn set_backlog(&mut self, value: u32) -> u32 {
        self.gate.as_mut().map_or(value, |gate| mem::replace(&mut gate.capacity, value))
    }

    fn recount(&mut self) {
        self.levels.iter_mut().for_each(|level| level.used = level.meter.busy());
        for index in (1..self.levels.len()).rev() {
            let Level { used, dedicated, parent, ref meter, .. } = self.levels[index];
            let held_back = used.max(dedicated) - meter.busy();
            self.levels[parent as usize].used = self.levels[parent as usize].used.saturating_add(held_back);
        }
    }

    /// Whether a request at `level` would wait even in an idle container.
    pub fn starves(&self, mut level: u32) -> bool {
        let held_back = |level: u32| {
            self.levels[1..]
                .iter()
                .filter(|below| below.parent == level)
                .map(|below| u64::from(below.dedicated))
                .sum::<u64>()
        };
        while level != 0 && held_back(level) >= self.levels[level as usize].dedicated.into() {
            level = self.levels[level as usize].parent;
        }
        level == 0 && held_back(0) >= self.levels[0].meter.limit().into()
    }

    #[inline(always)]
    pub fn meter(&mut self, level: u32) -> &mut Meter {
        &mut self.levels[level as usize].meter
    }

    /// Visits the meters of `level` and of the levels above it.
    pub fn each_meter_up(&mut self, mut level: u32, visit: impl Fn(&mut Meter)) {
        while level != 0 {
            visit(self.meter(level));
            level = self.levels[level as usize].parent;
        }
        visit(self.meter(0));
    }

    #[inline(always)]
    pub fn gate_meter(&mut self) -> Option<&mut Meter> {
        self.gate.as_mut().map(|gate| &mut gate.meter)
    }

    /// The gate's place among the container's meters.
    pub fn gate_index(&self) -> u32 {
        self.levels.len() as u32
    }

    pub fn meters(&mut self) -> impl Iterator<Item = &mut Meter> {
        self.levels.iter_mut().map(|level| &mut level.meter).chain(self.gate.as_mut().map(|gate| &mut gate.meter))
    }

    /// Each level's maximum, dedicated threads, parent and places, as they stand.
    #[cfg(test)]
    pub fn settings(&self) -> Vec<[u32; 4]> {
        self.levels.iter().map(|level| [level.meter.limit(), level.dedicated, level.parent, level.capacity]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Model, scenario::Scenario};

    const BLOG: u32 = 0;
    const SHOP: u32 = 1;
    const PDF: u32 = 2;

    fn container(more: &str) -> Container {
        let text = format!(
            r#"[servers.web]
            max_threads = 8
            default_queue = 5
            apps.blog = {{}}
            apps.shop = {{ max_threads = 7, dedicated_threads = 3, queue = 5, groups.pdf = {{ patterns = ["*.pdf"], max_threads = 3, dedicated_threads = 2, queue = 1 }} }}
            {more}"#
        );
        Container::new(Model::build(&Scenario::parse(&text).unwrap()).unwrap().hierarchy_of(0).unwrap())
    }

    /// Admits jobs until one does not start, and returns how many did.
    fn fill(container: &mut Container, level: u32) -> usize {
        (100 * level..).take_while(|&job| container.admit(Time(0), job, level) == Admission::Started).count()
    }

    #[test]
    fn each_level_runs_its_dedicated_threads_and_the_shared_ones() {
        assert_eq!([BLOG, PDF, SHOP].map(|level| fill(&mut container(""), level)), [5, 3, 5]);
        let mut all = container("");
        assert_eq!([BLOG, SHOP, PDF].map(|level| fill(&mut all, level)), [5, 1, 2]);
        assert_eq!(all.admit(Time(0), 999, PDF), Admission::Rejected(PDF));
    }

    #[test]
    fn a_freed_thread_goes_to_the_longest_waiting_that_may_use_it() {
        let mut all = container("");
        assert_eq!([BLOG, SHOP, PDF].map(|level| fill(&mut all, level)), [5, 1, 2]);
        all.release(Time(1), PDF);
        assert_eq!((all.advance(Time(1)), all.advance(Time(1))), (Some(Move::Started(202)), None));
        all.release(Time(2), BLOG);
        assert_eq!((all.advance(Time(2)), all.advance(Time(2))), (Some(Move::Started(5)), None));
    }

    #[test]
    fn the_connection_limit_can_keep_dedicated_threads_idle() {
        let mut gated = container("max_connections = 6\nbacklog = 1");
        assert_eq!(fill(&mut gated, BLOG), 5);
        assert_eq!([50, 51].map(|job| gated.admit(Time(0), job, PDF)), [Admission::Backlogged, Admission::Rejected(0)]);
        gated.release(Time(1), BLOG);
        let moves: Vec<Move> = std::iter::from_fn(|| gated.advance(Time(1))).collect();
        assert_eq!(moves, [Move::Started(5), Move::LetIn(50, Admission::Started)]);
    }
}

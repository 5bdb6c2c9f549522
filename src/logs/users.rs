//! The virtual users of a load test: whether they are a closed set, and how many were active when.

use super::{MILLISECOND, SECOND};
use std::{collections::BTreeMap, ops::Range};

/// More threads than this are one for each arrival.
const MAX_USERS: usize = 100_000;
const MAX_SECONDS: usize = 200_000;
/// Users who send fewer requests each are arrivals themselves.
const MIN_REQUESTS_OF_A_USER: u64 = 5;
/// A user who joins this soon after another has left takes that one's place.
const AT_ONCE: i64 = 10 * MILLISECOND;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Change {
    Joined,
    Left,
    /// This many were active in the last second.
    Active(u32),
    /// This many were prepared. A test at a fixed rate keeps some in reserve.
    Prepared(u32),
    /// An arrival at a fixed rate found no user.
    Dropped,
}

/// What one file has told of its users so far.
#[derive(Debug, Default)]
pub(super) struct Users {
    /// By thread, where requests name theirs.
    lives: BTreeMap<u64, Life>,
    /// Requests that were sent while the same thread waited for another.
    overlaps: u64,
    /// From the start of a thread's request to that of its next, and the durations of the first of each two.
    intervals: Spread,
    durations: Spread,
    /// How often the count of active users was told, how often it turned, and the sign of its last change.
    counts: u64,
    turns: u64,
    trend: i64,
    population: Population,
    active: i64,
    peak: i64,
    prepared: i64,
    joined: u64,
    /// Those who joined in another's place, and so brought the number back to its peak.
    replaced: u64,
    last_left: i64,
    last_time: i64,
    is_open: bool,
}

#[derive(Debug, Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

#[derive(Debug)]
struct Life {
    all: Range<i64>,
    latest: Range<i64>,
    busy: i64,
    requests: i64,
}

/// For each second in which the number of users changes: by how much, and the microseconds that this takes from that second.
#[derive(Debug, Default)]
pub(crate) struct Population(BTreeMap<i64, (i64, f64)>);

impl Spread {
    fn add(&mut self, micros: i64) {
        let step = micros as f64 - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (micros as f64 - self.mean);
    }

    fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }
}

impl Users {
    /// `user` was waiting for an answer during `time`.
    pub fn add_request(&mut self, user: u64, time: Range<i64>) {
        self.is_open |= self.lives.len() >= MAX_USERS;
        if self.is_open {
            return;
        }
        let life = self.lives.entry(user).or_insert(Life { all: time.clone(), latest: 0..0, busy: 0, requests: 0 });
        self.overlaps += u64::from(time.end.min(life.latest.end) - time.start.max(life.latest.start) > 2 * MILLISECOND);
        if life.requests > 0 {
            self.intervals.add(time.start - life.latest.start);
            self.durations.add(life.latest.end - life.latest.start);
        }
        life.all = life.all.start.min(time.start)..life.all.end.max(time.end);
        (life.busy, life.requests) = (life.busy.saturating_add(time.end - time.start), life.requests + 1);
        life.latest = time;
    }

    pub fn change(&mut self, at: i64, change: Change) {
        let (from, by) = match change {
            Change::Joined => (at, 1),
            Change::Left => (at, -self.active.min(1)),
            Change::Active(count) => (at - SECOND, i64::from(count) - self.active),
            Change::Prepared(count) => return self.prepared = self.prepared.max(count.into()),
            Change::Dropped => return self.is_open = true,
        };
        if let Change::Active(_) = change {
            (self.counts, self.turns) = (self.counts + 1, self.turns + u64::from(by.signum() * self.trend < 0));
            self.trend = if by == 0 { self.trend } else { by.signum() };
        }
        self.is_open |= self.population.0.len() >= MAX_SECONDS;
        if by != 0 && !self.is_open {
            self.population.change(from, by);
        }
        (self.active, self.last_time) = (self.active + by, self.last_time.max(at));
        if change == Change::Joined {
            self.joined += 1;
            self.replaced += u64::from(self.active == self.peak && at - self.last_left <= AT_ONCE);
        } else if change == Change::Left {
            self.last_left = at;
        }
        if self.active > self.peak {
            (self.peak, self.replaced) = (self.active, 0);
        }
    }

    /// `None` unless the users who sent these requests were a closed set. The last request ended at `end`.
    pub fn finish(mut self, requests: u64, end: i64) -> Option<Population> {
        for life in self.lives.values() {
            // A thread also thinks before its first request, and after its last.
            let think = (life.all.end - life.all.start - life.busy).max(0) / (life.requests - 1).max(1);
            self.population.change(life.all.start - think, 1);
            self.population.change(life.all.end + think, -1);
        }
        self.population.change(self.last_time.max(end) + SECOND, -self.active);
        let peak = self.population.stretches().map(|(_, users)| users).fold(0.0, f64::max).round() as u64;
        let all = self.joined.max(self.lives.len() as u64).max(peak);
        let do_stay = all <= 2 * peak && requests >= MIN_REQUESTS_OF_A_USER * all;
        let are_replaced = self.replaced > 0 && 2 * self.replaced >= self.joined;
        // A timer that holds a rate makes up for slow answers. Closed users' intervals vary at least as their answers do.
        let is_paced = self.durations.deviation() > 2.0 * self.intervals.deviation() + MILLISECOND as f64;
        // At a fixed rate, the number of busy users goes up and down all the time.
        let does_waver = self.turns > 4 && 10 * self.turns > self.counts;
        // The count of once a second can miss the tip of a ramp.
        let has_reserve = 10 * self.prepared > 11 * self.peak;
        let is_open = self.is_open || is_paced || does_waver || has_reserve || 100 * self.overlaps > requests;
        (peak > 0 && !is_open && (do_stay || are_replaced)).then_some(self.population)
    }
}

impl Population {
    fn change(&mut self, at: i64, by: i64) {
        let (change, missed) = self.0.entry(at.div_euclid(SECOND)).or_default();
        (*change, *missed) = (*change + by, *missed + by as f64 * at.rem_euclid(SECOND) as f64);
    }

    pub fn add(&mut self, other: &Self) {
        for (&second, (by, more)) in &other.0 {
            let (change, missed) = self.0.entry(second).or_default();
            (*change, *missed) = (*change + by, *missed + more);
        }
    }

    /// Stretches of time in microseconds, each with its mean number of users.
    pub fn stretches(&self) -> impl Iterator<Item = (Range<i64>, f64)> {
        let (mut active, mut free_from) = (0, None);
        self.0
            .iter()
            .flat_map(move |(&second, &(change, missed))| {
                let start = second * SECOND;
                let before = (free_from.replace(start + SECOND).unwrap_or(start)..start, active as f64);
                active += change;
                [before, (start..start + SECOND, active as f64 - missed / SECOND as f64)]
            })
            .filter(|(time, _)| !time.is_empty())
    }
}

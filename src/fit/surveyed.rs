//! What the survey keeps of each file.

use super::clues::Clues;
use crate::logs::{Account, DAY, Entry, LogFile, SECOND};
use std::ops::{Range, RangeInclusive};

pub(super) struct Surveyed {
    pub file: LogFile,
    pub account: Account,
    pub extent: Option<Extent>,
    pub clues: Clues,
    /// Where its requests are in the spool.
    pub spooled: Range<u64>,
}

impl Surveyed {
    /// From the first to the last, if it has any request that is used.
    pub fn stamps(&self) -> Option<RangeInclusive<i64>> {
        self.extent.filter(|_| self.account.used > 0).map(|extent| extent.first_stamp..=extent.last_stamp)
    }
}

/// The time that some requests cover.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extent {
    pub first_stamp: i64,
    pub last_stamp: i64,
    pub first_arrival: i64,
    pub last_arrival: i64,
    first_end: i64,
    /// The requests, and the sum of the binary logarithms of their durations.
    pub count: u64,
    doublings: u64,
}

impl Extent {
    pub fn of(entry: &Entry) -> Self {
        let (stamp, arrival) = (entry.stamp, entry.arrival());
        Self {
            first_stamp: stamp,
            last_stamp: stamp,
            first_arrival: arrival,
            last_arrival: arrival,
            first_end: arrival + entry.duration,
            count: 1,
            doublings: entry.duration.max(1).ilog2().into(),
        }
    }

    /// A line is written when its request ends. So a log begins about one usual duration before its first end, however
    /// long ago some slow requests arrived. The usual duration is a few times the geometric mean.
    fn earliest(self) -> i64 {
        self.first_end - SECOND - (4 << (self.doublings / self.count))
    }

    /// The stamps of the time that it covers.
    pub fn covered(self) -> RangeInclusive<i64> {
        self.first_stamp.max(self.earliest()).min(self.last_stamp)..=self.last_stamp
    }

    /// Of the arrivals, from one whole second to another.
    pub fn period(self) -> Range<i64> {
        let start = self.first_arrival.max(self.earliest()).div_euclid(SECOND) * SECOND;
        start..(self.last_arrival.clamp(start, self.last_stamp + DAY / 2).div_euclid(SECOND) + 1) * SECOND
    }

    pub fn with(self, other: Self) -> Self {
        Self {
            first_stamp: self.first_stamp.min(other.first_stamp),
            last_stamp: self.last_stamp.max(other.last_stamp),
            first_arrival: self.first_arrival.min(other.first_arrival),
            last_arrival: self.last_arrival.max(other.last_arrival),
            first_end: self.first_end.min(other.first_end),
            count: self.count + other.count,
            doublings: self.doublings + other.doublings,
        }
    }
}

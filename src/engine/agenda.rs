//! What happens next, in the order that the rules give to one instant.

use super::heap::{EMPTY, Heap};
use crate::units::Time;

/// At one instant, entries are taken in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A job's delay is over.
    Delay,
    /// A CPU may have finished a step.
    Cpu,
    /// The meters are read, so that what an event does falls after the reading.
    Meters,
    /// An event ends or begins.
    Event,
    /// A crash is detected or `retain` runs out; then loads and backlogs are sampled.
    Timer,
    Timeout,
    /// A job's backoff or think time is over.
    Retry,
    Arrival,
}

/// The order of entries of the kind `Timer`.
pub(super) mod timer {
    pub const DETECTION: u32 = 0;
    pub const RETENTION: u32 = 1;
    pub const LOADS: u32 = 2;
    pub const RECOVERY: u32 = 3;
}

/// A time, a kind, an order among equals and a subject, packed so that one comparison sorts them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(pub u128);

impl Entry {
    pub const NONE: Self = Self(EMPTY);

    #[inline(always)]
    pub fn new(time: Time, kind: Kind, order: u32, subject: u32) -> Self {
        Self(u128::from(time.0 << 3 | kind as u64) << 64 | u128::from(u64::from(order) << 32 | u64::from(subject)))
    }

    #[inline(always)]
    pub fn time(self) -> Time {
        Time((self.0 >> 67) as u64)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        use Kind::*;
        [Delay, Cpu, Meters, Event, Timer, Timeout, Retry, Arrival][(self.0 >> 64) as usize & 7]
    }

    #[inline(always)]
    pub fn order(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn subject(self) -> u32 {
        self.0 as u32
    }
}

/// Nothing is ever cancelled. An entry carries a ticket or a time that its subject must still hold.
#[derive(Default)]
pub(super) struct Agenda {
    heap: Heap,
    /// The top was taken. Most entries lead to another, which then takes its place in one pass.
    is_top_taken: bool,
    tickets: u32,
}

impl Agenda {
    #[inline(always)]
    pub fn add(&mut self, entry: Entry) {
        if std::mem::take(&mut self.is_top_taken) { self.heap.replace_top(entry.0) } else { self.heap.push(entry.0) }
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Entry {
        if std::mem::take(&mut self.is_top_taken) {
            self.heap.pop();
        }
        Entry(self.heap.top())
    }

    /// Removes the entry that `peek` just gave.
    #[inline(always)]
    pub fn take(&mut self) {
        self.is_top_taken = true;
    }

    /// Whether a delay or a cpu step is still to end at `now`.
    #[inline(always)]
    pub fn has_work_due(&self, now: Time) -> bool {
        let end_of_work = Entry::new(now, Kind::Meters, 0, 0).0;
        if self.is_top_taken {
            self.heap.runners_up().iter().any(|&key| key < end_of_work)
        } else {
            self.heap.top() < end_of_work
        }
    }

    /// A number that rises with each call, and is never zero.
    #[inline(always)]
    pub fn ticket(&mut self) -> u32 {
        self.tickets = self.tickets.wrapping_add(2);
        self.tickets | 1
    }
}

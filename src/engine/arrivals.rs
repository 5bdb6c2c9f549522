//! The next arrival of each open source and trace. These stay off the agenda, which keeps it small.

use super::{
    agenda::{Entry, Kind},
    heap::Heap,
};
use crate::{
    model::{Arrivals, Model, Source, replayed},
    units::{Stream, Time, hash},
};

const GAP: u64 = hash(b"gap");
pub(super) const MIX: u64 = hash(b"mix");

pub(super) struct Schedule {
    due: Heap,
    cursors: Vec<Cursor>,
}

struct Cursor {
    /// The stream of the request that is due.
    key: Stream,
    /// The sum of the gaps so far, each of mean 1.
    count: f64,
    /// The profile's stretch, or the trace's row.
    position: usize,
}

pub(super) struct Arrival {
    pub flow: u32,
    pub key: Stream,
    /// The trace's row, where that gives the service time.
    pub row: Option<u32>,
}

pub(super) fn stream_of(model: &Model, replication: u64, source: &Source) -> Stream {
    Stream::new(model.plan.seed, replication, &format!("traffic.{}", source.name))
}

impl Cursor {
    #[inline(always)]
    fn due(&mut self, model: &Model, source: &Source) -> Time {
        match &source.arrivals {
            Arrivals::Open { gaps, profile } => {
                self.count += gaps.draw(self.key.salted(GAP));
                profile.time_of(self.count, &mut self.position)
            }
            Arrivals::Trace { trace, .. } => {
                trace.rows.get(self.position).map_or(Time::NEVER, |row| Time::ZERO + replayed(row.at, model.plan.load))
            }
            Arrivals::Closed { .. } => Time::NEVER,
        }
    }
}

impl Schedule {
    pub fn new(model: &Model, replication: u64) -> Self {
        let mut schedule = Self { due: Heap::default(), cursors: Vec::new() };
        for (index, source) in (0..).zip(&model.sources) {
            let mut cursor = Cursor { key: stream_of(model, replication, source), count: 0.0, position: 0 };
            let due = cursor.due(model, source);
            if due <= model.plan.duration {
                schedule.due.push(Entry::new(due, Kind::Arrival, 0, index).0);
            }
            schedule.cursors.push(cursor);
        }
        schedule
    }

    #[inline(always)]
    pub fn peek(&self) -> Entry {
        Entry(self.due.top())
    }

    #[inline(always)]
    pub fn take(&mut self, model: &Model) -> Arrival {
        let (now, index) = (self.peek().time(), self.peek().subject());
        let (source, cursor) = (&model.sources[index as usize], &mut self.cursors[index as usize]);
        let key = cursor.key;
        let arrival = if let Arrivals::Trace { trace, flows } = &source.arrivals {
            let row = &trace.rows[cursor.position];
            let flow = row.request.map_or_else(|| source.pick(key.salted(MIX)), |request| flows[request as usize]);
            cursor.position += 1;
            Arrival { flow, key, row: row.service.map(|_| cursor.position as u32 - 1) }
        } else {
            Arrival { flow: source.pick(key.salted(MIX)), key, row: None }
        };
        cursor.key = key.nth(1);
        // Rounding at the edge of a profile's stretch must not turn the clock back.
        match cursor.due(model, source).max(now) {
            due if due <= model.plan.duration => self.due.replace_top(Entry::new(due, Kind::Arrival, 0, index).0),
            _ => self.due.pop(),
        }
        arrival
    }
}

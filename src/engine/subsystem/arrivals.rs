//! The next arrival of each open source and trace. These stay out of the kernel's event queue, which keeps it small.

use crate::{
    engine::kernel::{Event, EventQueue, Key, Request, RowId, Ticket},
    model::{self, Model, Source, SourceId, replayed},
    units::{Id, IdVec, Stream, Time, hash},
};

const GAP: u64 = hash(b"gap");

pub(crate) struct Arrivals {
    due: EventQueue,
    cursors: IdVec<SourceId, Cursor>,
}

struct Cursor {
    /// The stream of the request that is due.
    key: Stream,
    /// The sum of the gaps so far, each of mean 1.
    count: f64,
    /// The profile's stretch, or the trace's row.
    position: usize,
}

impl Cursor {
    #[inline(always)]
    fn next_time(&mut self, model: &Model, source: &Source) -> Time {
        match &source.arrivals {
            model::Arrivals::Open { gaps, profile } => {
                self.count += gaps.draw(self.key.salted(GAP));
                profile.time_of(self.count, &mut self.position)
            }
            model::Arrivals::Trace { trace, .. } => {
                trace.rows.get(self.position).map_or(Time::NEVER, |row| Time::ZERO + replayed(row.at, model.plan.load))
            }
            model::Arrivals::Closed { .. } => Time::NEVER,
        }
    }
}

impl Arrivals {
    pub fn new(model: &Model, replication: u64) -> Self {
        let cursor =
            |source: &Source| Cursor { key: source.stream(model.plan.seed, replication), count: 0.0, position: 0 };
        let mut arrivals = Self { due: EventQueue::default(), cursors: model.sources.map(cursor) };
        model.sources.ids().iter().for_each(|source| arrivals.schedule(model, source, Time::ZERO));
        arrivals
    }

    #[inline(always)]
    fn schedule(&mut self, model: &Model, source: SourceId, now: Time) {
        // Rounding at the edge of a profile's stretch must not turn the clock back.
        let at = self.cursors[source].next_time(model, &model.sources[source]).max(now);
        if at <= model.plan.duration {
            self.due.push(Key::new(at, Event::Arrival(source), Ticket::NONE));
        }
    }

    /// The next arrival, or `Key::END`.
    #[inline(always)]
    pub fn peek(&mut self) -> Key {
        self.due.peek()
    }

    /// Handles `Event::Arrival`. Returns the request, and its own random stream.
    #[inline(always)]
    pub fn take(&mut self, model: &Model, id: SourceId, now: Time) -> (Request, Stream) {
        let (source, cursor) = (&model.sources[id], &mut self.cursors[id]);
        let key = cursor.key;
        let (flow, row) = if let model::Arrivals::Trace { trace, flows } = &source.arrivals {
            let (row, row_id) = (&trace.rows[cursor.position], RowId::new(cursor.position));
            cursor.position += 1;
            (
                row.request.map_or_else(|| source.pick(key), |request| flows[request as usize]),
                row.service.map(|_| row_id),
            )
        } else {
            (source.pick(key), None)
        };
        cursor.key = key.nth(1);
        self.due.pop();
        self.schedule(model, id, now);
        (Request { flow, row, arrival: now }, key)
    }
}

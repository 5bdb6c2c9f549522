//! Measures how long the backlog takes to clear after an event ends. It polls, so that requests pay nothing for it.

use crate::{
    engine::kernel::{Event, Kernel},
    model::{EventId, Model},
    units::{IdVec, Span, Time},
};

const MIN_POLL_GAP: Span = Span(1_000_000);

/// The jobs that wait, over the whole system.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    /// In queues and between a client's attempts.
    pub now: f64,
    /// In queues, on average since time 0.
    pub mean: f64,
}

pub(crate) struct Recovery {
    /// The backlog before each event began.
    normal: IdVec<EventId, f64>,
    open: Vec<Watch>,
    next_poll: Option<Time>,
}

/// One ending that the system has not yet recovered from.
struct Watch {
    /// The recorder's index.
    record: usize,
    ended: Time,
    normal: f64,
}

impl Recovery {
    pub fn new(model: &Model) -> Self {
        Self { normal: model.events.map(|_| 0.0), open: Vec::new(), next_poll: None }
    }

    pub fn event_began(&mut self, event: EventId, before: Backlog) {
        self.normal[event] = before.now.max(before.mean);
    }

    pub fn event_ended(&mut self, kernel: &mut Kernel, event: EventId) {
        // After the duration nothing arrives, so any backlog clears and the time would mean nothing.
        if kernel.now() < kernel.model.plan.duration {
            let record = kernel.recorder.event_ended(event);
            self.open.push(Watch { record, ended: kernel.now(), normal: self.normal[event] });
            self.schedule_poll(kernel, Some(kernel.now()));
        }
    }

    /// Whether `Event::PollRecovery` still applies.
    pub fn is_poll_due(&self, now: Time) -> bool {
        self.next_poll == Some(now)
    }

    pub fn poll(&mut self, kernel: &mut Kernel, backlog: Backlog) {
        let now = kernel.now();
        for watch in self.open.extract_if(.., |watch| backlog.now <= watch.normal) {
            kernel.recorder.recovered(watch.record, now - watch.ended);
        }
        // Each poll is 1% later than the one before, which is the precision of the result.
        let next = self.open.last().map(|latest| now + Span((now - latest.ended).0 / 100).max(MIN_POLL_GAP));
        self.schedule_poll(kernel, next.filter(|&next| next <= kernel.model.plan.duration));
    }

    fn schedule_poll(&mut self, kernel: &mut Kernel, at: Option<Time>) {
        self.next_poll = at;
        at.into_iter().for_each(|at| kernel.schedule(at, Event::PollRecovery));
    }
}

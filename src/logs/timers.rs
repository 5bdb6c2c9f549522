//! HAProxy's timers. A request passes `Th Ti TR Tw Tc Tr Td` in this order, and the server works during the last two.

use super::{
    entry::{Doubt, Entry, Fate, Skip},
    stamp::Marks,
    unit::Unit,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Timer {
    Handshake,
    Idle,
    Receiving,
    Queued,
    Connecting,
    Responding,
    Data,
    /// `Tq`: the first three.
    Request,
    /// `Ta`: from `Receiving` on.
    Active,
    /// `Tu`: all but `Idle`.
    User,
    /// `Tt`: all.
    Total,
}

#[derive(Default)]
pub(super) struct Timers {
    /// By `Timer`. A phase that never ended has -1.
    micros: [Option<i64>; 11],
    is_early: bool,
}

impl Timer {
    /// From an alias, or from the sample fetch that gives the same.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "Th" | "[fc.timer.handshake]" => Self::Handshake,
            "Ti" | "[req.timer.idle]" => Self::Idle,
            "TR" | "[req.timer.hdr]" => Self::Receiving,
            "Tw" | "[req.timer.queue]" => Self::Queued,
            "Tc" | "[bc.timer.connect]" => Self::Connecting,
            "Tr" | "[res.timer.hdr]" => Self::Responding,
            "Td" | "[res.timer.data]" => Self::Data,
            "Tq" | "[req.timer.tq]" => Self::Request,
            "Ta" | "[txn.timer.total]" => Self::Active,
            "Tu" | "[txn.timer.user]" => Self::User,
            "Tt" | "[fc.timer.total]" => Self::Total,
            _ => return None,
        })
    }

    pub fn covers_the_work(self) -> bool {
        matches!(self, Self::Responding | Self::Active | Self::User | Self::Total)
    }
}

impl Timers {
    /// Reads `timer` from the start of `text`, and gives its length.
    pub fn take(&mut self, timer: Timer, text: &[u8]) -> Option<usize> {
        // `option logasap` puts a plus before a total that is not final.
        let sign = usize::from(text.starts_with(b"+"));
        let (micros, length) =
            if text.starts_with(b"-1") { (-1, 2) } else { Unit::Milliseconds.read(&text[sign..])? };
        self.micros[timer as usize] = Some(micros);
        self.is_early |= sign > 0;
        Some(sign + length)
    }

    pub fn apply(&self, marks: Marks, entry: &mut Entry) {
        let or_zero = |timer| self.get(timer).unwrap_or(0);
        let (handshake, idle) = (or_zero(Timer::Handshake), self.get(Timer::Idle));
        let left_over = || Some((self.get(Timer::Request)? - handshake - idle?).max(0));
        let receiving = self.get(Timer::Receiving).or_else(left_over).unwrap_or(0);
        let request = self.get(Timer::Request).or(idle.map(|idle| handshake + idle + receiving));
        let waiting = or_zero(Timer::Queued) + or_zero(Timer::Connecting);
        let less = |total, before: i64| Some(self.get(total)? - before - waiting);
        let work = (self.get(Timer::Responding).zip(self.get(Timer::Data)).map(|(head, data)| head + data))
            .or_else(|| less(Timer::Total, self.get(Timer::Request)?))
            .or_else(|| less(Timer::Active, receiving))
            .or_else(|| less(Timer::Total, request?))
            .or_else(|| less(Timer::User, handshake + receiving))
            .or(self.get(Timer::Responding));
        let with_idle_time = less(Timer::Total, handshake + receiving).filter(|_| work.is_none());
        entry.doubt = with_idle_time.map(|_| Doubt::HoldsIdleTime).or(self.is_early.then_some(Doubt::LoggedEarly));
        // Without the idle time of a kept connection, `Total` is the last resort.
        let work = work.or(with_idle_time);
        entry.duration = work.unwrap_or(0).max(0);
        entry.lag = -request.filter(|_| marks == Marks::Accept).unwrap_or(receiving);

        let never_ended = |timer: Timer| self.micros[timer as usize] == Some(-1);
        let is_kept = [Timer::Receiving, Timer::Request, Timer::Queued, Timer::Connecting].into_iter().any(never_ended);
        if !is_kept && !never_ended(Timer::Responding) && work.is_some() {
            return;
        }
        if is_kept || work.is_none() || (200..400).contains(&entry.status) {
            entry.no_work = Some(Skip::AnsweredByProxy);
        } else if entry.status > 0 {
            entry.suffer(Fate::CutShort);
        }
        // The pattern has no status, which would tell a timeout from a refusal.
        if entry.status == 0 && entry.fate == Fate::Served {
            entry.suffer(Fate::Rejected);
        }
    }

    fn get(&self, timer: Timer) -> Option<i64> {
        self.micros[timer as usize].filter(|micros| *micros >= 0)
    }
}

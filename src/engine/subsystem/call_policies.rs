//! Timeouts and retries. Clients and steps follow the same rules, so every attempt of either passes through here.

use crate::{
    engine::{
        kernel::{Ending, Kernel, Sender, State},
        mechanism::JobId,
    },
    model::CallPolicy,
    scenario::spec::Retry,
    units::{Span, Stream, hash},
};

const JITTER: u64 = hash(b"jitter");

/// One attempt of a client's request, or of a step's call.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub policy: &'a CallPolicy,
    pub sender: Sender,
    /// From 1.
    pub number: u16,
    /// The stream of the request or the call, from which each attempt's own is forked.
    pub key: Stream,
}

impl Attempt<'_> {
    #[inline]
    pub fn draws(&self) -> Stream {
        self.key.fork(self.number.into())
    }
}

#[derive(Default)]
pub(crate) struct CallPolicies {
    clients_in_backoff: u32,
}

impl CallPolicies {
    /// `worker` is the job that does the attempt's work.
    #[inline(always)]
    pub fn begin(&mut self, kernel: &mut Kernel, attempt: Attempt, worker: JobId) {
        if let Some(timeout) = attempt.policy.timeout {
            kernel.set_deadline(worker, timeout);
        }
    }

    /// Returns whether the job `sender` will try again. It then sleeps until `Event::SleepEnds`.
    #[inline(always)]
    pub fn end(&mut self, kernel: &mut Kernel, attempt: Attempt, sender: JobId, ending: Ending) -> bool {
        ending.is_err() && self.back_off(kernel, attempt, sender)
    }

    #[inline(never)]
    fn back_off(&mut self, kernel: &mut Kernel, attempt: Attempt, id: JobId) -> bool {
        let Attempt { policy, sender, number, .. } = attempt;
        let Some(retry) = policy.retry.filter(|retry| u32::from(number) < retry.attempts.0) else { return false };
        self.clients_in_backoff += u32::from(sender == Sender::Client);
        kernel.sleep(id, backoff(retry, number, attempt.draws()), |ticket| State::Backoff {
            ticket,
            sender,
            attempt: number,
        });
        true
    }

    pub fn end_backoff(&mut self, kernel: &mut Kernel, id: JobId, sender: Sender) {
        kernel.account(id);
        kernel.jobs[id].state = State::Ready;
        self.clients_in_backoff -= u32::from(sender == Sender::Client);
    }

    pub fn clients_in_backoff(&self) -> u32 {
        self.clients_in_backoff
    }
}

/// The wait after attempt `number`.
fn backoff(retry: Retry, number: u16, draws: Stream) -> Span {
    // The cap keeps the product finite, so that a backoff of zero stays zero.
    let growth = retry.multiplier.map_or(1.0, |multiplier| multiplier.0).powi(i32::from(number) - 1).min(1e30);
    let share = if retry.jitter { draws.salted(JITTER).unit() } else { 1.0 };
    Span::from_nanos(retry.backoff.nanos() * growth * share)
}

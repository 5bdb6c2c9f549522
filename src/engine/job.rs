//! The record of a request, or of one call that it made, and the slab that holds them.

use crate::{
    model::{Model, NONE},
    units::{Span, Stream, Time},
};
use std::ops::{Index, IndexMut};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Free,
    /// Taking steps at this instant, or about to.
    Ready,
    Delaying,
    Computing,
    InBacklog,
    InWebQueue,
    InScheduleQueue,
    InPoolQueue,
    /// Waiting for its callee.
    Calling,
    /// Between two attempts of a call.
    CallBackoff,
    ClientBackoff,
    /// A closed user between requests.
    Thinking,
    /// On an instance that is crashing at this instant.
    Doomed,
}

/// The thread that a job holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Thread {
    #[default]
    None,
    Web,
    Scheduled,
}

/// A client and its request are one job. Only a timeout parts them.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Job {
    pub state: State,
    pub thread: Thread,
    /// Whether the client waits on this very job.
    pub is_client: bool,
    /// Whether its request arrived after the warm-up.
    pub is_counted: bool,
    /// Whether the client, or a caller on the way to it, has left.
    pub is_wasted: bool,
    /// Whether a trace's row replaces its steps.
    pub replays: bool,
    /// Whether it may end by the shortcut.
    pub is_plain: bool,
    pub attempts: u16,
    pub call_attempts: u16,
    pub flow: u32,
    /// Its row in a trace.
    pub row: u32,
    /// The next instruction; while it calls, the call.
    pub next: u32,
    /// Where it runs, or waits for a Web thread.
    pub instance: u32,
    /// Its level in the container, or its schedule queue.
    pub place: u32,
    /// The sharer whose thread it holds.
    pub sharer: u32,
    /// The instance that served the latest attempt.
    pub served_by: u32,
    pub caller: u32,
    pub callee: u32,
    /// Its innermost loop or pool slot.
    pub frame: u32,
    /// Names its present delay, backoff or wait for a pool.
    pub ticket: u32,
    /// Names its attempt's timeout; zero without one.
    pub timer: u32,
    /// Its number in a pool's queue.
    pub number: u32,
    /// What its time has counted towards, `since` then.
    pub part: u32,
    pub since: Time,
    pub arrival: Time,
    /// When it took its thread.
    pub started: Time,
    /// Of its present cpu step, or of a plain request's delay.
    pub demand: Span,
    /// The request's own stream, and that of its present attempt and repetition.
    pub key: Stream,
    pub draws: Stream,
}

impl Job {
    #[inline(always)]
    pub fn client(flow: u32, key: Stream, now: Time, model: &Model) -> Self {
        Self { is_client: true, is_counted: now >= model.plan.warmup, ..Self::new(flow, key, now) }
    }

    #[inline(always)]
    pub fn new(flow: u32, key: Stream, now: Time) -> Self {
        let [instance, served_by, caller, callee, frame] = [NONE; 5];
        let (state, since, arrival, draws) = (State::Ready, now, now, key);
        Self { state, flow, instance, served_by, caller, callee, frame, since, arrival, key, draws, ..Self::default() }
    }
}

/// A loop under way, or a pool slot that is held.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Frame {
    pub outer: u32,
    /// `NONE` for a loop.
    pub pool: u32,
    /// The repetitions left, or the copy of the pool.
    pub value: u32,
    pub since: Time,
}

/// Records by index, reused so that a request allocates nothing.
#[derive(Default)]
pub(super) struct Slab<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T> Slab<T> {
    /// The slot that `insert` will give.
    #[inline(always)]
    pub fn next_slot(&self) -> u32 {
        self.free.last().copied().unwrap_or(self.items.len() as u32)
    }

    #[inline(always)]
    pub fn insert(&mut self, item: T) -> u32 {
        match self.free.pop() {
            Some(slot) => {
                self.items[slot as usize] = item;
                slot
            }
            None => {
                self.items.push(item);
                self.items.len() as u32 - 1
            }
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32) {
        self.free.push(slot);
    }

    /// Makes room for `count` in all, if there is the memory.
    pub fn try_reserve(&mut self, count: usize) -> bool {
        self.items.try_reserve_exact(count.saturating_sub(self.items.len())).is_ok()
    }

    /// The most that it has held at once.
    #[inline(always)]
    pub fn peak(&self) -> usize {
        self.items.len()
    }

    /// Every slot, free ones included.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.items)
    }
}

impl Slab<Job> {
    /// The jobs that pass `test`, oldest request first.
    pub fn select(&self, test: impl Fn(&Job) -> bool) -> Vec<u32> {
        let mut slots: Vec<u32> =
            self.iter().filter(|(_, job)| job.state != State::Free && test(job)).map(|(slot, _)| slot).collect();
        slots.sort_by_key(|&slot| self[slot].arrival);
        slots
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, slot: u32) -> &T {
        &self.items[slot as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.items[slot as usize]
    }
}

//! What is left when the agenda is empty, and why it can never move.

use super::{
    Culprit, Engine,
    job::{State, Thread},
};
use crate::{
    measure::{Outcome, Stuck},
    model::NONE,
};
use std::collections::BTreeSet;

impl Engine<'_, '_> {
    pub(super) fn give_up_on_the_stuck(&mut self) -> Stuck {
        let mut stuck = Stuck::default();
        // From a limit to one that some holder of it waits for. A container's levels count as one limit.
        let mut waits = BTreeSet::new();
        for slot in self.jobs.select(|_| true) {
            let (job, place) = (self.jobs[slot], self.whereabouts(slot));
            if job.is_client {
                self.record(slot, Outcome::Unfinished, place);
            }
            let Culprit::Limit(limit) = place else { continue };
            match job.state {
                State::Calling => {}
                State::InScheduleQueue if self.queues[job.place as usize].is_exit_locked() => {
                    _ = stuck.locked.insert(limit)
                }
                State::InWebQueue if self.containers[job.instance as usize].starves(job.place) => {
                    _ = stuck.starved.insert(limit)
                }
                State::InWebQueue => waits.extend(self.held_for(slot).map(|held| (held, limit - job.place))),
                _ => waits.extend(self.held_for(slot).map(|held| (held, limit))),
            }
        }
        stuck.deadlocked = on_cycles(waits);
        stuck
    }

    /// The limits at which a job and its callers hold something.
    fn held_for(&self, slot: u32) -> impl Iterator<Item = u32> {
        let limits = &self.model.limits;
        let chain =
            std::iter::successors(Some(slot), |&slot| Some(self.jobs[slot].caller).filter(|&caller| caller != NONE));
        chain.flat_map(move |slot| {
            let job = &self.jobs[slot];
            let thread = match job.thread {
                Thread::None => None,
                Thread::Web => Some(limits.containers[job.instance as usize]),
                Thread::Scheduled => Some(limits.first_queue + job.place),
            };
            self.frames_of(slot)
                .filter(|frame| frame.pool != NONE)
                .map(|frame| self.first_pool + frame.value)
                .chain(thread)
        })
    }
}

/// Strips the limits that only lead into a cycle, or out of one.
fn on_cycles(mut waits: BTreeSet<(u32, u32)>) -> BTreeSet<u32> {
    loop {
        let (held, awaited): (BTreeSet<u32>, BTreeSet<u32>) = waits.iter().copied().unzip();
        if held == awaited {
            return held;
        }
        waits.retain(|(from, to)| awaited.contains(from) && held.contains(to));
    }
}

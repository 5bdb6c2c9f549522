//! The choice between aliased queues on several daemons.

use super::ScheduleQueue;
use crate::{
    model::{ChoiceId, Model, Program, QueueId},
    units::IdVec,
};

type Queues = IdVec<QueueId, ScheduleQueue>;

pub(crate) struct Domain<'a> {
    program: &'a Program,
    /// As of the last sample.
    loads: IdVec<QueueId, f64>,
    /// The candidate whose turn it is on a tie.
    turns: IdVec<ChoiceId, usize>,
}

impl<'a> Domain<'a> {
    pub fn new(model: &'a Model) -> Self {
        let program = &model.program;
        Self { program, loads: model.queues.map(|_| 0.0), turns: program.choices.iter().map(|_| 0).collect() }
    }

    pub fn sample(&mut self, queues: &Queues) {
        self.loads.iter_mut().zip(queues).for_each(|(load, queue)| *load = queue.load());
    }

    /// `local` is preferred while it has room. Otherwise the queue with the lowest load at the last sample is.
    pub fn pick(&mut self, choice: ChoiceId, local: Option<QueueId>, queues: &Queues) -> QueueId {
        if let Some(local) = local.filter(|&queue| queues[queue].is_up_and_unlocked() && queues[queue].accepts()) {
            return local;
        }
        let candidates = self.program.candidates(choice);
        // If no queue is up and unlocked, one that holds the call beats one that rejects it, and that beats a dead one.
        let rank = |index: &usize| {
            let queue = &queues[candidates[*index]];
            let trouble =
                if queue.is_up_and_unlocked() { 0 } else { 1 + u8::from(!queue.accepts()) + u8::from(queue.is_down()) };
            (trouble, self.loads[candidates[*index]].to_bits())
        };
        let turn = self.turns[choice];
        let picked = (turn..candidates.len()).chain(0..turn).min_by_key(rank).unwrap_or(0);
        self.turns[choice] = picked + 1;
        candidates[picked]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        engine::mechanism::{JobId, model},
        scenario::spec::LockMode,
        units::Time,
    };

    const CHOICE: ChoiceId = ChoiceId::at(0);
    const A: QueueId = QueueId::at(0);
    const B: QueueId = QueueId::at(1);
    const C: QueueId = QueueId::at(2);

    /// Three daemons with 1, 1 and 4 threads, each with one waiting place.
    fn three() -> (Model, Queues) {
        let server = |(name, threads)| {
            format!(
                "servers.{name} = {{ daemon = 'of_{name}', ejb_apps.x = {{ beans = ['B'], threads = {threads}, queue = 1, alias = true }} }}\n"
            )
        };
        let model =
            model(&([("a", 1), ("b", 1), ("c", 4)].map(server).concat() + "requests.r.steps = [{ call = 'B' }]"));
        let queues = model.queues.ids().iter().map(|queue| ScheduleQueue::new(&model, queue)).collect();
        (model, queues)
    }

    fn add_calls(queue: &mut ScheduleQueue, count: usize) {
        (0..count).for_each(|job| _ = queue.admit(Time(0), JobId::at(job), 0));
    }

    #[test]
    fn the_fewest_calls_per_thread_at_the_last_sample_win_and_ties_go_in_turn() {
        let (model, mut queues) = three();
        let mut domain = Domain::new(&model);
        [(A, 1), (B, 1), (C, 3)].into_iter().for_each(|(queue, calls)| add_calls(&mut queues[queue], calls));
        assert_eq!([0; 4].map(|_| domain.pick(CHOICE, None, &queues)), [A, B, C, A]);
        domain.sample(&queues);
        assert_eq!([0; 2].map(|_| domain.pick(CHOICE, None, &queues)), [C, C]);
    }

    #[test]
    fn a_call_stays_local_until_that_queue_is_full_or_locked() {
        let (model, mut queues) = three();
        let mut domain = Domain::new(&model);
        add_calls(&mut queues[A], 1);
        domain.sample(&queues);
        assert_eq!(domain.pick(CHOICE, Some(A), &queues), A);
        add_calls(&mut queues[A], 1);
        assert_eq!(domain.pick(CHOICE, Some(A), &queues), B);
        queues[B].lock(LockMode::Exit, true);
        assert_eq!(domain.pick(CHOICE, Some(B), &queues), C);
    }

    #[test]
    fn with_no_healthy_queue_waiting_beats_rejection_which_beats_failure() {
        let (model, mut queues) = three();
        let mut domain = Domain::new(&model);
        queues[A].is_daemon_down = true;
        queues[B].lock(LockMode::Entrance, true);
        queues[C].lock(LockMode::Exit, true);
        assert_eq!([0; 2].map(|_| domain.pick(CHOICE, Some(A), &queues)), [C, C]);
        queues[C].is_daemon_down = true;
        assert_eq!([0; 2].map(|_| domain.pick(CHOICE, Some(A), &queues)), [B, B]);
    }
}

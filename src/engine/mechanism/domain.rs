//! The choice between aliased queues on several daemons.

use super::ScheduleQueue;

pub(crate) struct Domain {
    /// By queue, as of the last sample.
    loads: Vec<f64>,
    /// By set of choices: the one whose turn it is on a tie.
    turns: Vec<usize>,
}

impl Domain {
    pub fn new(queues: usize, choices: usize) -> Self {
        Self { loads: vec![0.0; queues], turns: vec![0; choices] }
    }

    pub fn sample(&mut self, queues: &[ScheduleQueue]) {
        self.loads.iter_mut().zip(queues).for_each(|(load, queue)| *load = queue.load());
    }

    /// Picks among `candidates`, the set of choices numbered `choice`. `local` is preferred while it has room.
    pub fn pick(&mut self, choice: usize, candidates: &[u32], local: Option<u32>, queues: &[ScheduleQueue]) -> u32 {
        if let Some(local) =
            local.filter(|&queue| queues[queue as usize].is_up_and_unlocked() && queues[queue as usize].accepts())
        {
            return local;
        }
        // With none up and unlocked, a call is better off waiting than rejected, and rejected than failed.
        let rank = |index: &usize| {
            let queue = &queues[candidates[*index] as usize];
            let trouble =
                if queue.is_up_and_unlocked() { 0 } else { 1 + u8::from(!queue.accepts()) + u8::from(queue.is_down()) };
            (trouble, self.loads[candidates[*index] as usize].to_bits())
        };
        let turn = self.turns[choice];
        let picked = (turn..candidates.len()).chain(0..turn).min_by_key(rank).unwrap_or(0);
        self.turns[choice] = picked + 1;
        candidates[picked]
    }
}

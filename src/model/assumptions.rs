//! The rules that the vendor's manuals leave open, and whether a model relies on each.

use super::{Action, Model};
use crate::scenario::spec::QueueOrder;

impl Model {
    pub(super) fn assumptions(&self) -> Vec<String> {
        let has_levels = self.hierarchies.iter().flatten().any(|hierarchy| hierarchy.levels.len() > 1);
        let mut levels = self.hierarchies.iter().flatten().flat_map(|hierarchy| &hierarchy.levels);
        let has_lifo = levels.any(|level| level.queue.order == QueueOrder::Lifo);
        let any_event = |test: fn(&Action) -> bool| self.events.iter().any(|event| test(&event.action));
        let rules = [
            (
                has_levels,
                "A Web request waits in one queue only: its group's, else its application's, else the default queue.",
            ),
            (
                has_levels && !has_lifo,
                "When a Web thread is free, the request that has waited longest and may use it starts.",
            ),
            (
                has_levels && has_lifo,
                "Of the queues that may use a free Web thread, the one whose next request arrived first gets it.",
            ),
            (
                self.queues.iter().any(|queue| queue.sharers.len() > 1),
                "A call goes to the live sharer with the lowest share of busy threads, the first by name on a tie.",
            ),
            (
                self.queues.iter().any(|queue| queue.sharers.iter().any(|sharer| sharer.capacity != queue.capacity)),
                "Where sharers give different queue lengths, the first by name wins.",
            ),
            (
                any_event(|action| matches!(action, Action::CrashDaemon(_))),
                "When a daemon crashes, its waiting calls fail, and its running calls keep their threads while their callers see a failure.",
            ),
            (
                self.program.spans_daemons(),
                "Between daemons, a call goes to the queue with the fewest calls per thread at the last sample, ties in turn.",
            ),
            (any_event(|action| matches!(action, Action::Set(_))), "Shortening a queue at run time evicts nobody."),
        ];
        rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule.into()).collect()
    }
}

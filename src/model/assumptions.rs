//! The rules that the vendor's manuals leave open, and whether a model relies on each.

use super::{Action, Model};
use crate::scenario::spec::{self, DomainPolicy, QueueOrder};

impl Model {
    pub(super) fn assumptions(&self) -> Vec<String> {
        let has_levels = self.hierarchies.iter().flatten().any(|hierarchy| hierarchy.levels.len() > 1);
        let mut levels = self.hierarchies.iter().flatten().flat_map(|hierarchy| &hierarchy.levels);
        let has_lifo = levels.any(|level| level.queue.order == QueueOrder::Lifo);
        let any_event = |test: fn(&Action) -> bool| self.events.iter().any(|event| test(&event.action));
        let any_daemon =
            |test: fn(&spec::Daemon) -> bool| self.fleet.daemons.iter().any(|daemon| test(&daemon.settings));
        let is_local = self.domain_policy == DomainPolicy::Local;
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
                any_event(|action| matches!(action, Action::CrashDaemon(_))) || any_daemon(|it| it.watch.is_some()),
                "When a daemon crashes, its waiting calls fail, and its running calls keep their threads while their callers see a failure.",
            ),
            (
                self.program.spans_daemons() && is_local,
                "A call stays on its home daemon unless that queue is down, locked or full. It then goes to the one with the fewest calls per thread that has room.",
            ),
            (
                any_daemon(|it| it.dispatch_threads.is_some()),
                "A call holds a dispatch thread until it ends, and waits for one in its schedule queue.",
            ),
            (
                any_daemon(|it| it.timeout_lock.is_some()),
                "The timeout lock counts the callers' timeouts, of waiting and running calls, in a sliding interval.",
            ),
            (
                self.hierarchies.iter().flatten().any(|hierarchy| hierarchy.connector_threads.is_some()),
                "A Web request holds a thread of the connector while it waits in a pending queue.",
            ),
            (
                self.program.spans_daemons() && !is_local,
                "Between daemons, a call goes to the queue with the fewest calls per thread at the last sample, ties in turn.",
            ),
            (
                !self.queues.is_empty() && any_event(|action| matches!(action, Action::Pause(_))),
                "A paused sharer takes no calls, so they go to the others or wait in the schedule queue.",
            ),
            (
                self.program.picks_instances(),
                "Without an alias, a caller picks one of a bean's instances at random, even one that is down.",
            ),
            (any_event(|action| matches!(action, Action::Set(_))), "Shortening a queue at run time evicts nobody."),
        ];
        rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule.into()).collect()
    }
}

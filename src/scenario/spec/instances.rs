//! The keys that say how requests reach a server's instances, and how instances come and go.

use crate::units::{Count, Margin, Positive, QueueSize, Span};
use schemars::JsonSchema;
use serde::Deserialize;

/// How Web requests are spread over instances.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Balancer {
    /// How the next instance is picked. Default "round_robin".
    pub policy: Option<BalancerPolicy>,
    /// How long the balancer keeps sending to a crashed instance. Default "0s".
    pub detect: Option<Span>,
    /// Whether a request that finds its instance down goes to another. Default false.
    pub redispatch: Option<bool>,
    /// How long after its return an instance is used again. Default "0s".
    pub rise: Option<Span>,
    /// A returned or new instance's share grows from a tenth to full over this time. Default "0s".
    pub slow_start: Option<Span>,
    /// The most requests that an instance gets at once. The rest wait in the balancer. Default "unlimited".
    pub max_per_instance: Option<QueueSize>,
    /// With max_per_instance: waiting places in the balancer, for all instances together. Default "unlimited".
    pub queue: Option<QueueSize>,
    /// The longest wait in that queue. Default none.
    pub queue_timeout: Option<Span>,
}

impl Balancer {
    /// With the settings of `common` where it has none.
    pub fn or(self, common: Self) -> Self {
        Self {
            policy: self.policy.or(common.policy),
            detect: self.detect.or(common.detect),
            redispatch: self.redispatch.or(common.redispatch),
            rise: self.rise.or(common.rise),
            slow_start: self.slow_start.or(common.slow_start),
            max_per_instance: self.max_per_instance.or(common.max_per_instance),
            queue: self.queue.or(common.queue),
            queue_timeout: self.queue_timeout.or(common.queue_timeout),
        }
    }
}

/// How the balancer picks an instance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BalancerPolicy {
    #[default]
    RoundRobin,
    Random,
    LeastConnections,
    /// The emptier of two instances that are drawn at random.
    TwoChoices,
    /// A closed user stays with one instance. Other requests go at random.
    Sticky,
}

impl BalancerPolicy {
    /// Whether it leaves nothing to chance.
    pub fn is_in_turn(self) -> bool {
        matches!(self, Self::RoundRobin | Self::LeastConnections)
    }
}

/// What happens to a request that finds the backlog full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BacklogOverflow {
    Reject,
    /// As on Linux, the client tries again after 1, 2, 4, 8, 16 and 32 s.
    Retry,
}

/// How slow an instance is after it starts.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ColdStart {
    /// At first, cpu and delay steps take this many times as long.
    pub factor: Positive<1_000_000>,
    /// Over this time the factor falls in a line to 1.
    #[serde(rename = "for")]
    pub lasts: Span,
}

/// Kubernetes' horizontal autoscaler. The server's count is where it begins.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Autoscale {
    /// The fewest instances. Default 1.
    #[serde(default)]
    pub min: Count<1, 10_000>,
    /// The most instances.
    pub max: Count<1, 10_000>,
    /// The use that it aims at. Default "80%".
    pub target: Option<Margin>,
    /// What is in use. Default "cpu".
    #[serde(default)]
    pub metric: ScaleMetric,
    /// From the decision until a new instance serves. Default "0s".
    #[serde(default)]
    pub startup: Span,
    /// The time between two decisions. Default "15s".
    pub every: Option<Span>,
    /// It scales down only to the highest count that it wanted within this time. Default "5m".
    pub stabilize: Option<Span>,
}

/// What an autoscaler watches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScaleMetric {
    /// Cores in use, as a share of cpu_request, else of cpu_limit, else of cores.
    #[default]
    Cpu,
    /// Busy threads, as a share of max_threads.
    Threads,
}

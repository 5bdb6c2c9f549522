//! Warnings, which go with a result and do not stop it.

use serde::{Deserialize, Serialize};

/// Something to know before trusting a result.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A fixed name for programs to match, such as `unstable`.
    pub code: String,
    /// What was found, and the next step.
    pub message: String,
}

impl Code {
    /// Under these, an answer is no finding about the real system.
    pub const BEYOND_EVIDENCE: [Self; 2] = [Self::Extrapolated, Self::PartlyExtrapolated];
    /// These say that `run.duration` cuts something off, which a stress does not heed.
    pub const OF_THE_DURATION: [Self; 3] = [Self::NeverHappens, Self::TraceTruncated, Self::TraceInWarmup];
    /// These name a part of the system that stopped serving.
    pub const OF_A_STANDSTILL: [Self; 5] =
        [Self::Deadlock, Self::EndlessLock, Self::Starved, Self::DaemonAborted, Self::QueueLocked];
    pub const AGAINST_EVIDENCE: [Self; 3] = [Self::PoorFit, Self::ModelDiffers, Self::DiffersElsewhere];
}

impl Warning {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code: code.name().into(), message: message.into() }
    }

    pub(crate) fn is(&self, code: Code) -> bool {
        self.code == code.name()
    }

    pub(crate) fn is_one_of(&self, codes: &[Code]) -> bool {
        codes.iter().any(|&code| self.is(code))
    }

    /// Whether it keeps a good result from being a finding about the real system.
    pub(crate) fn undermines(&self) -> bool {
        self.is_one_of(&Code::BEYOND_EVIDENCE) || self.is_one_of(&Code::AGAINST_EVIDENCE)
    }

    /// As a scenario records it.
    pub(crate) fn to_table(&self) -> toml::Table {
        toml::Table::from_iter(
            [("code", &self.code), ("message", &self.message)].map(|(key, text)| (key.into(), text.as_str().into())),
        )
    }

    /// The same warning, with words in front that say which result it is about.
    pub(crate) fn in_context(&self, context: &str) -> Self {
        Self { code: self.code.clone(), message: format!("{context}: {}", self.message) }
    }
}

macro_rules! codes {
    ($($code:ident = $name:literal,)*) => {
        /// The warnings that this version gives. `Warning::code` is text, since a stored result may hold others.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Code {
            $($code,)*
        }

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$code,)*];

            /// Programs match these names, so they never change.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$code => $name,)*
                }
            }
        }
    };
}

codes! {
    // The scenario as written.
    NewTable = "new_table",
    NoTraffic = "no_traffic",
    NoEffect = "no_effect",
    LimitsIgnored = "limits_ignored",
    MaxAboveParent = "max_above_parent",
    NoSharedThreads = "no_shared_threads",
    ConnectionLimit = "connection_limit",
    NotShared = "not_shared",
    QueueLength = "queue_length",
    TraceInWarmup = "trace_in_warmup",
    TraceTruncated = "trace_truncated",
    UnusedResource = "unused_resource",
    NoCores = "no_cores",
    NeverHappens = "never_happens",
    NestedPool = "nested_pool",
    Herding = "herding",

    // The result of a run.
    Unstable = "unstable",
    UncountedWaits = "uncounted_waits",
    Collapsed = "collapsed",
    ShortWarmup = "short_warmup",
    UnsettledStart = "unsettled_start",
    FewSamples = "few_samples",
    FewEvents = "few_events",
    Imprecise = "imprecise",
    Deadlock = "deadlock",
    EndlessLock = "endless_lock",
    Starved = "starved",
    Diluted = "diluted",
    ConnectorLimit = "connector_limit",
    DaemonAborted = "daemon_aborted",
    QueueLocked = "queue_locked",

    // Sweeps and searches.
    InvalidPoint = "invalid_point",
    NoResources = "no_resources",
    AtRangeEnd = "at_range_end",
    FixedByVariant = "fixed_by_variant",
    SearchStopped = "search_stopped",
    NearCollapse = "near_collapse",
    Brittle = "brittle",
    Degraded = "degraded",

    // The scenario against its measurements.
    Extrapolated = "extrapolated",
    PartlyExtrapolated = "partly_extrapolated",
    ModelDiffers = "model_differs",
    DiffersElsewhere = "differs_elsewhere",
    UncheckedMeasurement = "unchecked_measurement",
    Unidentified = "unidentified",
    UnknownDemand = "unknown_demand",
    PoorFit = "poor_fit",

    // Fitting a log.
    BusyExceedsTime = "busy_exceeds_time",
    SaturatedLog = "saturated_log",
    IncludesWaiting = "includes_waiting",
    MissingLogs = "missing_logs",
    LoggedFailures = "logged_failures",
    BurstyArrivals = "bursty_arrivals",
    UnlikelyUnit = "unlikely_unit",
    CoarseDurations = "coarse_durations",
    FewRequests = "few_requests",
    UnreadableLines = "unreadable_lines",
    DoubtfulLines = "doubtful_lines",
    DamagedFile = "damaged_file",
    UnservedUrls = "unserved_urls",
    AssumedServer = "assumed_server",
    BaseSlowsRequests = "base_slows_requests",
    OtherTraffic = "other_traffic",
    ShortRun = "short_run",
    DuplicateLines = "duplicate_lines",
    OtherHosts = "other_hosts",
    ClosedUsers = "closed_users",
    LocalTime = "local_time",

    // Fitting traces.
    IncompleteTraces = "incomplete_traces",
    SampledTraces = "sampled_traces",
    TooManyTraces = "too_many_traces",
    SimplifiedCalls = "simplified_calls",
    UnknownLimits = "unknown_limits",

    // Server configuration.
    UnconfirmedDefault = "unconfirmed_default",
    UnknownProfile = "unknown_profile",
    SeveralConnectors = "several_connectors",
    VirtualThreads = "virtual_threads",
    NotTomcat = "not_tomcat",
    PartialAlias = "partial_alias",
    NotExpressible = "not_expressible",
    UnreadLimit = "unread_limit",
    DeadKey = "dead_key",
    Approximated = "approximated",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_code() {
        let manual = [
            include_str!("../docs/model.md"),
            include_str!("../docs/logs.md"),
            include_str!("../docs/traces.md"),
            include_str!("../docs/measurements.md"),
            include_str!("../docs/configuration.md"),
        ];
        for name in Code::ALL.iter().map(|code| format!("`{}`", code.name())) {
            assert!(manual.iter().any(|page| page.contains(&name)), "{name}");
        }
    }
}
